//! Converts a script's agent call to the options of its run, and to the digest that identifies it on a resume.

mod agent_type;
pub mod command;
pub mod digest;
mod error;
pub mod options;
pub mod planner;
