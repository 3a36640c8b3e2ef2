//! Finds what a worktree starts from: a commit of the user's repository, and a snapshot of the files beyond it.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use sa_cli::{Error, Result, print_diagnostic};
use sa_git::{
    Checkout, CheckoutSnapshotter, CommitId, GitError, PackedCommit, Repository, RunRepository,
    format_run_ref, parse_run_ref,
};
use sa_sandbox_core::{CommandConfinement, SandboxPolicy, is_supported};
use sa_store::{RunFile, RunId, Store, WorktreeRecord};

use crate::resolve::error::ResolveError;

const SNAPSHOT_MESSAGE: &str = "Uncommitted work at launch";
const EMPTY_BASE_MESSAGE: &str = "Empty base for a repository without commits";

#[derive(Clone)]
pub struct WorktreeBase {
    /// A commit id, or the ref of a run.
    pub revision: String,
    /// The files to start from, if they are not those of `revision`.
    pub snapshot: Option<Rc<PackedCommit>>,
    /// The run that must end before `revision` is final.
    pub pending_run_id: Option<RunId>,
    /// The run whose work `revision` is, whether it has ended or not.
    pub run_id: Option<RunId>,
}

impl WorktreeBase {
    pub fn from_commit(commit: impl Into<String>) -> Self {
        Self { revision: commit.into(), snapshot: None, pending_run_id: None, run_id: None }
    }

    pub fn from_pending_run(run_id: RunId) -> Self {
        let base = Self::from_commit(format_run_ref(run_id)).with_run(Some(run_id));
        Self { pending_run_id: Some(run_id), ..base }
    }

    fn with_run(self, run_id: Option<RunId>) -> Self {
        Self { run_id, ..self }
    }

    fn with_snapshot(self, snapshot: Option<PackedCommit>) -> Self {
        Self { snapshot: snapshot.map(Rc::new), ..self }
    }
}

/// The checkout that a launch copies.
pub struct SourceCheckout {
    pub root: PathBuf,
    /// Receives the run's ref. It outlives `own_repository` if the checkout is the worktree of another run.
    pub repository: Repository,
    own_repository: Repository,
    /// The base of the run whose worktree this checkout is.
    enclosing_base: Option<CommitId>,
    confinement: Option<Arc<CommandConfinement>>,
}

impl SourceCheckout {
    pub fn find_checkout(store: &Store, working_directory: &Path) -> Result<Self> {
        let checkout = Checkout::new(working_directory);
        let root = checkout.find_root().map_err(Error::new_usage)?;
        let own_repository = checkout.find_repository().map_err(Error::new_usage)?;

        let enclosing_worktree = find_enclosing_worktree(store, &root);
        let repository_path = enclosing_worktree
            .as_ref()
            .map_or(own_repository.get_path(), |worktree| &worktree.repository);
        Ok(Self {
            root,
            repository: Repository::new(repository_path),
            enclosing_base: enclosing_worktree
                .map(|worktree| CommitId::from_stored(&worktree.base)),
            own_repository,
            confinement: None,
        })
    }

    /// Lets the filters that a snapshot runs read only what `caller_policy` can, because that caller may have
    /// written them.
    pub fn confine_git(&mut self, caller_policy: &SandboxPolicy) -> Result<()> {
        if is_supported() {
            let mut policy = caller_policy.clone().into_read_only();
            policy.add_lfs_store(self.repository.get_path());
            policy.add_default_paths();
            self.confinement = Some(Arc::new(CommandConfinement::from_policy(policy)?));
        }
        Ok(())
    }

    /// Returns the checkout in its current state.
    pub fn snapshot_files(&self) -> Result<WorktreeBase> {
        self.create_snapshot().map_err(Error::new_usage)
    }

    fn create_snapshot(&self) -> Result<WorktreeBase, GitError> {
        let head = Checkout::new(&self.root).resolve_commit("HEAD");
        let snapshotter =
            CheckoutSnapshotter::new(&self.root, &self.own_repository, self.confinement.clone())?;
        let base = match &head {
            Some(head) => head.clone(),
            None => snapshotter.create_empty_commit(EMPTY_BASE_MESSAGE)?,
        };

        let snapshot = snapshotter.create_snapshot(base.clone(), SNAPSHOT_MESSAGE)?;
        if let Some(error) = &snapshot.add_error {
            print_diagnostic(format!("the worktree lacks some uncommitted work: {error}"));
        }
        if head.is_none() {
            let packed = snapshotter.pack_commit(&snapshot.commit, None)?;
            return Ok(WorktreeBase::from_commit(base).with_snapshot(Some(packed)));
        }
        self.build_base(snapshotter, &base, &snapshot.commit)
    }

    /// Returns the base with the files of `commit`, which is `head` or its child.
    fn build_base(
        &self,
        snapshotter: CheckoutSnapshotter,
        head: &CommitId,
        commit: &CommitId,
    ) -> Result<WorktreeBase, GitError> {
        let public_base = match &self.enclosing_base {
            Some(enclosing_base) if !self.repository.has_commit(head)? => enclosing_base,
            _ => head,
        };
        let base = WorktreeBase::from_commit(public_base.clone());
        if commit == public_base {
            return Ok(base);
        }
        Ok(base.with_snapshot(Some(snapshotter.pack_commit(commit, Some(public_base))?)))
    }

    /// Interprets `reference` as a git revision, or else as a run.
    pub fn find_base(&self, store: &Store, reference: &str) -> Result<WorktreeBase> {
        if let Some(commit) = Checkout::new(&self.root).resolve_commit(reference) {
            let snapshotter = CheckoutSnapshotter::new(
                &self.root,
                &self.own_repository,
                self.confinement.clone(),
            );
            let base =
                snapshotter.and_then(|snapshotter| self.build_base(snapshotter, &commit, &commit));
            let run_id = parse_run_ref(reference).and_then(|id| id.parse().ok());
            return Ok(base.map_err(Error::new_usage)?.with_run(run_id));
        }
        let Ok(run) = store.find_run(reference) else {
            return Err(ResolveError::UnknownBase { base: reference.to_owned() }.into());
        };

        let run_id = run.get_id();
        let record = run.read_record()?;
        if record.state.is_live() {
            return Ok(WorktreeBase::from_pending_run(run_id));
        }
        // The ref exists from the start of the run, so only the record shows that it has the run's work.
        let git_ref = record.worktree.and_then(|worktree| worktree.git_ref);
        let Some(commit) = git_ref.and_then(|git_ref| self.repository.resolve_commit(&git_ref))
        else {
            return Err(ResolveError::BaseRunWithoutRef { run_id }.into());
        };
        let run_repository = RunRepository::new(&run.get_file_path(RunFile::Repository));
        let snapshot = run_repository.pack_result(&commit).map_err(Error::new_usage)?;
        Ok(WorktreeBase::from_commit(commit).with_snapshot(snapshot).with_run(Some(run_id)))
    }
}

/// Returns the worktree of the run in `store` whose root is `root`.
fn find_enclosing_worktree(store: &Store, root: &Path) -> Option<Box<WorktreeRecord>> {
    let run_id = match store.get_trees().find_owner(root) {
        Some(owner_id) => owner_id,
        None => root.parent()?.file_name()?.to_str()?.parse().ok()?,
    };
    let run = store.get_run(run_id);
    if run.get_file_path(RunFile::Worktree).canonicalize().ok()? != root {
        return None;
    }
    run.read_record().ok()?.worktree
}
