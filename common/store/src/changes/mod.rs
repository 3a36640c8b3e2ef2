//! Reports each change of state of every run exactly once, including those of later runs.
//!
//! A run's `record.jsonl` is its history, and is read from a remembered offset. So a wakeup carries no state, and
//! can be late, repeated or merged with another.

mod attempt_finder;
mod history;
pub(crate) mod reader;
