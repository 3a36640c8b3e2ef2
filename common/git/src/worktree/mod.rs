//! The working tree of a run, from its creation to the capture of its changes.

mod capture;
mod changes;
mod create;
mod handle;
mod reuse;
mod setup;

pub use capture::{MissingWork, RecoveredWork, SavedWork};
pub use changes::{ChangeKind, ChangedFile};
pub use handle::Worktree;
