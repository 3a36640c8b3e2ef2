//! Runners: the adapters between sa and the agent CLIs that it drives.
//!
//! A [`runner::Runner`] builds the command line of its CLI and translates the CLI's protocol into
//! [`event::AgentEvent`]s. The supervisor owns the process, the timers and the receipts.
//!
//! To add a runner, add a `RunnerName` variant in sa-config, a directory here, and a line in [`registry`]. Each
//! directory has those of these files that it needs:
//!
//! | File | Content |
//! |---|---|
//! | `runner.rs` | the implementation of `Runner` |
//! | `command.rs` | the command line |
//! | `input.rs`, `output.rs` | the serde types of the CLI's stdin and stdout |
//! | `protocol.rs` | the state machine, which does no I/O |
//! | `session.rs` | the CLI's saved conversations |
//! | `base_url.rs` | the server that the CLI's settings select |
//! | `doctor.rs` | the checks for `sa-agents doctor` |
//! | `tests.rs` | replays of the recordings in `transcripts/` |

pub mod account;
pub mod base_url;
pub mod catalog;
pub mod check;
pub mod cleanup;
pub mod connection;
pub mod conversation;
pub mod doctor;
pub mod event;
pub mod file_reads;
pub mod file_tools;
pub mod mcp;
pub mod model;
pub mod pricing;
pub mod process;
pub mod registry;
pub mod runner;
pub mod tool_server;
pub mod validation;
pub mod version;
pub mod version_check;

mod claude;
mod codex;
mod native;
mod pi;

mod command;
mod content;
mod instructions;
mod outbox;
mod probe;
mod project_context;
mod protocol;
#[cfg(test)]
mod replay;
