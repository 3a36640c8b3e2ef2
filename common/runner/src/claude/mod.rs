//! The runner for Claude Code in print mode, with JSON lines on stdin and stdout.

mod base_url;
mod command;
mod doctor;
mod hook;
mod input;
mod output;
mod project;
mod protocol;
mod runner;
mod sandbox;
mod session;
#[cfg(test)]
mod tests;
mod turn;
mod usage;

pub use runner::ClaudeRunner;
