//! Writes resolved runs to the store and forks their supervisors. Either all runs start, or none does.

mod deduplicate;
mod error;
mod fork;
mod keyed_runs;
pub mod keyed_workflow;
pub mod new_runs;
pub mod next_attempt;
pub mod staging;
