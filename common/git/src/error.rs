//! The errors of git operations.

use std::io;
use std::path::{Path, PathBuf};

pub(crate) type Result<T> = std::result::Result<T, GitError>;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}")]
    Spawn(#[source] io::Error),
    /// `cause` is the line of git's stderr that names the error.
    #[error("git {subcommand}: {cause}")]
    Failed { subcommand: &'static str, cause: String },
    #[error("cannot {operation} {}: {source}", path.display())]
    Io { operation: &'static str, path: PathBuf, source: io::Error },
    #[error("{} is outside git and has more than {max_count} files; select a smaller directory with -C", directory.display())]
    TooManyFiles { directory: PathBuf, max_count: usize },
    #[error("git {version} cannot merge without a checkout; install git {min_version} or later")]
    UnsupportedVersion { version: String, min_version: String },
    #[error("'{name}' is not a valid branch name; see git-check-ref-format(1)")]
    InvalidBranchName { name: String },
    #[error(
        "branch {name} cannot be created while branch {other_name} exists; choose another name"
    )]
    BranchNameConflict { name: String, other_name: String },
    #[error("branch {name} is checked out in {}; choose another branch, or switch that checkout", worktree_path.display())]
    BranchCheckedOut { name: String, worktree_path: PathBuf },
    #[error(transparent)]
    Sandbox(#[from] sa_sandbox_core::SandboxError),
    #[error("branch {name} is being rebased; finish or abort the rebase, or choose another branch")]
    BranchBeingRebased { name: String },
}

impl GitError {
    /// Returns a function for `map_err` that adds `operation` and `path` to an I/O error.
    pub(crate) fn wrap_io(operation: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { operation, path: path.to_owned(), source }
    }
}
