//! Obtains the answer to each call: from the journal, from an agent of an earlier attempt, or from a new agent.

mod batch;
mod budget;
pub mod call_scheduler;
mod pool;
mod summary;
pub mod tracker;
