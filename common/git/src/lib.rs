//! The git operations of the sa tools. No other crate runs git.
//!
//! A [`Checkout`] is the user's working tree, which is only read, and a [`Repository`] is its git directory. A run
//! with a worktree has two more git directories, each of which borrows the objects of the one before it:
//!
//! - the [`RunRepository`], which only sa writes. It holds the commits with uncommitted files and those of `--setup`;
//! - the `.git` of its [`Worktree`], which belongs to the agent. sa runs no filter or hook that is configured there.
//!
//! The user's hooks, signing and identity settings do not apply to sa's own commands.

mod checkout;
mod checkout_snapshot;
mod command;
mod config;
mod editable_installs;
mod error;
mod fingerprint;
mod git_directory;
mod id;
mod ignored_files;
mod index;
mod merge;
mod pack;
mod publish;
mod reflog;
mod repository;
mod run_repository;
mod search_paths;
mod snapshot;
mod submodule;
mod tree;
mod worktree;

pub use checkout::Checkout;
pub use checkout_snapshot::CheckoutSnapshotter;
pub use command::REPOSITORY_VARIABLES;
pub use error::GitError;
pub use fingerprint::{
    Fingerprint, FingerprintChanges, FingerprintScope, MISSING_FILE_DIGEST, diff_fingerprints,
};
pub use id::{CommitId, format_run_ref, parse_run_ref};
pub use ignored_files::list_tracked_ignored_files;
pub use merge::{
    Branch, BranchUpdate, ChangeMerger, ChangeResult, CommitChange, CommitIdentity, CommitMessage,
    FileEdits, NewCommit, check_merge_support,
};
pub use pack::PackedCommit;
pub use repository::Repository;
pub use run_repository::{RunCommits, RunRepository};
pub use search_paths::SearchPathRedirects;
pub use snapshot::{FilterCommandRunner, Snapshot};
pub use worktree::{ChangeKind, ChangedFile, MissingWork, RecoveredWork, SavedWork, Worktree};
