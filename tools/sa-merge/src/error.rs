//! The errors that end sa-merge.

use std::io;
use std::path::PathBuf;

use sa_cli::Error;
use sa_config::ConfigError;
use sa_git::{CommitId, GitError};
use sa_os::Signal;
use sa_sandbox_core::SandboxError;
use sa_store::StoreError;

pub type MergeResult<T> = Result<T, MergeError>;

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("--gate is empty; specify a command")]
    EmptyGate,
    #[error("{0}; run sa-merge in the checkout that the runs were launched in")]
    NoCheckout(#[source] GitError),
    #[error("{0}; set user.name and user.email with git config")]
    NoIdentity(#[source] GitError),
    #[error("'{revision}' is not a commit in this repository; pass a revision in --onto")]
    UnknownRevision { revision: String },
    #[error("no run is selected, so there is nothing to merge")]
    NoRuns,
    #[error("{run_label} has no worktree, so no patch; launch it with --worktree")]
    NoWorktree { run_label: String },
    #[error("{run_label} belongs to the repository {}; run sa-merge there", repository.display())]
    ForeignRun { run_label: String, repository: PathBuf },

    #[error(
        "the gate fails on {commit}, before any new run is merged, so the branch is unchanged: it {summary}"
    )]
    BaseFailsGate { commit: CommitId, summary: String },
    #[error("cannot prepare the gate's checkout: {step} {summary}")]
    CheckoutFailed { step: &'static str, summary: String },
    #[error("cannot {operation}: {source}")]
    Io { operation: &'static str, source: io::Error },
    #[error("interrupted by signal {}", .0.as_raw())]
    Interrupted(Signal),
    #[error(
        "the gate needs a sandbox, for which this kernel lacks Landlock; set sandbox.enabled = false in config.toml \
         to run it with all your permissions"
    )]
    SandboxUnsupported,
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<MergeError> for Error {
    fn from(error: MergeError) -> Self {
        match error {
            MergeError::EmptyGate
            | MergeError::NoCheckout(_)
            | MergeError::NoIdentity(_)
            | MergeError::UnknownRevision { .. }
            | MergeError::NoRuns
            | MergeError::SandboxUnsupported
            | MergeError::Config(_)
            | MergeError::NoWorktree { .. }
            | MergeError::ForeignRun { .. }
            | MergeError::Git(
                GitError::UnsupportedVersion { .. }
                | GitError::InvalidBranchName { .. }
                | GitError::BranchNameConflict { .. }
                | GitError::BranchCheckedOut { .. }
                | GitError::BranchBeingRebased { .. },
            ) => Self::new_usage(error),
            MergeError::BaseFailsGate { .. } => Self::new_failure(error),
            MergeError::CheckoutFailed { .. }
            | MergeError::Io { .. }
            | MergeError::Interrupted(_)
            | MergeError::Git(_) => Self::new_internal(error),
            MergeError::Sandbox(error) => error.into(),
            MergeError::Store(error) => error.into(),
        }
    }
}
