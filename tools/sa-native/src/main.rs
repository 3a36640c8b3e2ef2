//! The entry point of sa-native, the built-in agent.

mod agent;
mod api;
mod args;
mod compaction;
mod control;
mod events;
mod known_files;
mod message;
mod mock;
mod prompt;
mod reply_source;
mod session;
mod text;
mod tools;

use std::process::ExitCode;

use crate::agent::Agent;

fn main() -> ExitCode {
    sa_cli::run_main(|args| Agent::from_args(args)?.serve_prompts())
}
