//! Commits the uncommitted files of the user's checkout, without writing to its repository.

use std::path::Path;
use std::sync::Arc;

use sa_os::command::CommandSpec;
use sa_sandbox_core::CommandConfinement;

use crate::command::GitContext;
use crate::error::Result;
use crate::git_directory::find_git_directory;
use crate::id::CommitId;
use crate::pack::{ObjectRange, PackedCommit, TemporaryObjects};
use crate::repository::Repository;
use crate::snapshot::{HiddenChanges, Snapshot, SnapshotSource};

/// Creates commits in a temporary object directory, and packs one of them.
pub struct CheckoutSnapshotter {
    objects: TemporaryObjects,
}

impl CheckoutSnapshotter {
    /// `repository` is that of the checkout at `root`. `confinement` is required if an agent could write both.
    pub fn new(
        root: &Path,
        repository: &Repository,
        confinement: Option<Arc<CommandConfinement>>,
    ) -> Result<Self> {
        let context = GitContext::new(root).with_confinement(confinement);
        Ok(Self { objects: TemporaryObjects::new(&context, repository.get_path())? })
    }

    /// Commits the checkout's files on top of `head`.
    pub fn create_snapshot(&self, head: CommitId, message: &str) -> Result<Snapshot> {
        let context = &self.objects.context;
        let git_directory = match find_git_directory(context.get_directory()) {
            Some(git_directory) => git_directory,
            // `core.worktree` can place the root anywhere.
            None => context.read_text("rev-parse", &["--absolute-git-dir"])?.into(),
        };
        let source = SnapshotSource {
            context,
            git_directory: &git_directory,
            head: Some(head),
            hidden_changes: HiddenChanges::Exclude,
            forced_paths: &[],
        };
        Snapshot::new(source, message, &mut |command: &CommandSpec| command.capture_output())
    }

    /// Creates a commit without files or parents, as the base in a repository that has no commit yet.
    pub fn create_empty_commit(&self, message: &str) -> Result<CommitId> {
        let context = &self.objects.context;
        let empty_tree = context.read_text("mktree", &[])?;
        context.create_commit(&empty_tree, [], message)
    }

    /// Packs what `commit` adds to `existing_base`, a commit in the user's repository.
    pub fn pack_commit(
        self,
        commit: &CommitId,
        existing_base: Option<&CommitId>,
    ) -> Result<PackedCommit> {
        let range =
            ObjectRange { included_commits: &[commit], excluded_commits: existing_base.as_slice() };
        PackedCommit::new(self.objects, commit, range)
    }
}
