//! `--worktree`: creates a git worktree for the run, and captures the changes made in it.
//!
//! The record contains the worktree's path from the time that it is ready until its changes are saved elsewhere.
//! A worktree that is not in the record is therefore partially created or removed, and holds no changes.

mod artifacts;
mod cache;
mod cached_files;
mod capture;
mod filter_commands;
mod gate;
mod handle;
mod inspection;
mod patch_checks;
mod prepare;
mod retention;
mod written_files;

pub use capture::capture_worktree;
pub use filter_commands::run_with_polling;
pub use gate::run_and_revert_changes;
pub use inspection::inspect_changes;
pub use prepare::prepare_worktree;
pub use written_files::record_written_files;
