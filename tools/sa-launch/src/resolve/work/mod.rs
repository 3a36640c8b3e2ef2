//! Resolves what a run executes: an agent, an external agent, a command or a workflow.

pub mod agent;
mod base_url;
pub mod command;
pub mod external;
mod fork;
pub mod grant;
mod model;
mod prompt;
mod runner;
pub mod types;
