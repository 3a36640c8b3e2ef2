//! The directories of a worktree, and the git contexts that operate on them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sa_sandbox_core::CommandConfinement;

use crate::command::{GitContext, split_fields};
use crate::error::Result;
use crate::git_directory::find_git_directory;
use crate::id::CommitId;
use crate::repository::Repository;
use crate::run_repository::RunRepository;
use crate::snapshot::{FilterCommandRunner, HiddenChanges, Snapshot, SnapshotSource};

/// Keeps the paths of one command below the limit on the size of arguments.
const MAX_PATHS_PER_COMMAND: usize = 256;

/// The worktree of one run.
pub struct Worktree {
    pub(super) root: PathBuf,
    pub(super) run_repository: RunRepository,
    /// The user's repository.
    pub(super) repository: Repository,
    confinement: Option<Arc<CommandConfinement>>,
}

impl Worktree {
    /// `root` and the directory of `run_repository` must be in the same store.
    pub fn new(root: &Path, run_repository: RunRepository, repository: Repository) -> Self {
        // The run's repository has a copy of the user's config.
        let repository = repository.with_hooks_of(run_repository.get_context());
        Self { root: root.to_owned(), run_repository, repository, confinement: None }
    }

    /// Restricts the git commands that read the files of the agent.
    pub fn with_confinement(self, confinement: Option<Arc<CommandConfinement>>) -> Self {
        Self { confinement, ..self }
    }

    pub fn get_root(&self) -> &Path {
        &self.root
    }

    pub fn get_run_repository(&self) -> &RunRepository {
        &self.run_repository
    }

    pub fn get_repository(&self) -> &Repository {
        &self.repository
    }

    /// Returns the agent's git directory. That of a linked worktree, which earlier versions of sa created, is
    /// inside the user's repository.
    pub(super) fn get_agent_directory(&self) -> PathBuf {
        // The pointer of a sandboxed agent could lead to any repository.
        if self.confinement.is_some() {
            return self.root.join(".git");
        }
        find_git_directory(&self.root).unwrap_or_else(|| self.root.join(".git"))
    }

    /// Returns the context of the agent's git directory. Once the agent has started, only refs are read in it.
    pub(super) fn get_agent_context(&self) -> GitContext {
        GitContext::new(&self.root)
            .with_variable("GIT_DIR", self.root.join(".git"))
            .with_hooks_of(self.run_repository.get_context())
            .with_confinement(self.confinement.clone())
    }

    /// Returns the context with the settings of the run's repository, and the worktree's files and objects.
    pub(super) fn get_context(&self) -> GitContext {
        let context = self.run_repository.get_context().clone().with_directory(&self.root);
        let context = context
            .with_variable("GIT_WORK_TREE", &self.root)
            .with_confinement(self.confinement.clone());
        let object_directory = self.root.join(".git/objects");
        if object_directory.is_dir() { context.with_alternate(&object_directory) } else { context }
    }

    /// Commits the files that git does not ignore and those that the agent's tools wrote, including changes that
    /// are hidden from `git status`.
    pub fn create_snapshot(
        &self,
        message: &str,
        run_filter_command: FilterCommandRunner,
    ) -> Result<Snapshot> {
        self.create_snapshot_with(&self.list_ignored_written_paths()?, message, run_filter_command)
    }

    pub(super) fn create_snapshot_with(
        &self,
        forced_paths: &[Vec<u8>],
        message: &str,
        run_filter_command: FilterCommandRunner,
    ) -> Result<Snapshot> {
        let source = SnapshotSource {
            context: &self.get_context(),
            git_directory: &self.get_agent_directory(),
            head: self.read_head()?,
            hidden_changes: HiddenChanges::Include,
            forced_paths,
        };
        Snapshot::new(source, message, run_filter_command)
    }

    /// Returns `None` on a branch without commits, and fails if the git directory is missing.
    fn read_head(&self) -> Result<Option<CommitId>> {
        let head = self.get_agent_context().read_text("rev-parse", &["--revs-only", "HEAD"])?;
        Ok((!head.is_empty()).then_some(CommitId(head)))
    }

    /// Lists the untracked files that git ignores. `arguments` are further arguments of `git ls-files`.
    pub(super) fn list_ignored_paths(&self, arguments: &[&str]) -> Result<Vec<Vec<u8>>> {
        let context = self
            .get_context()
            .with_variable("GIT_INDEX_FILE", self.get_agent_directory().join("index"))
            .with_variable("GIT_LITERAL_PATHSPECS", "1");
        let arguments =
            [&["--others", "--ignored", "--exclude-standard", "-z"], arguments].concat();
        Ok(split_fields(&context.run_command("ls-files", &arguments)?)
            .map(<[u8]>::to_vec)
            .collect())
    }

    fn list_ignored_written_paths(&self) -> Result<Vec<Vec<u8>>> {
        let mut written_paths = self.run_repository.read_written_paths();
        // A directory would match every file in it.
        written_paths.retain(|path| self.root.join(path).is_file());

        let mut ignored_paths = Vec::new();
        for paths in written_paths.chunks(MAX_PATHS_PER_COMMAND) {
            let mut arguments = vec!["--"];
            arguments.extend(paths.iter().filter_map(|path| path.to_str()));
            ignored_paths.extend(self.list_ignored_paths(&arguments)?);
        }
        Ok(ignored_paths)
    }

    /// Whether `relative_path` is a file or directory of the worktree, or was one before the agent deleted it.
    pub fn contains_path(&self, relative_path: &Path) -> bool {
        if self.root.join(relative_path).exists() {
            return true;
        }
        let Some(commits) = self.run_repository.read_commits() else { return false };

        let revision = format!("{}:{}", commits.base, relative_path.display());
        self.run_repository.get_context().run_command("rev-parse", &["--verify", &revision]).is_ok()
    }
}
