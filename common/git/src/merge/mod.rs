//! Merges changes into commits without a checkout, and moves a branch to them.

mod branch;
mod change;
mod fast_import;
mod merger;
mod three_way;
mod tree_state;
mod version;

pub use branch::{Branch, BranchUpdate, CommitMessage};
pub use change::CommitChange;
pub use fast_import::{CommitIdentity, NewCommit};
pub use merger::{ChangeMerger, ChangeResult};
pub use tree_state::FileEdits;
pub use version::check_merge_support;
