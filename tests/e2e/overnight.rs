//! The overnight batch: workers port the modules of a Python project in worktrees, and sa-merge lands the results.

mod chaos;
mod documentation;
mod project;
mod unreliable_provider;
