//! The CI reports of `--format`.

pub mod junit;
pub mod markdown;
mod priority;
mod run_output;
