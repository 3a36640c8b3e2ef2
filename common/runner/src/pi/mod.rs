//! The runner for pi in RPC mode. The native runner reuses its flags, protocol and session files.

mod base_url;
pub mod command;
mod doctor;
mod input;
mod models;
mod output;
mod prompts;
pub mod protocol;
mod reply;
mod runner;
mod sandbox;
pub mod session;
mod temp_files;
#[cfg(test)]
mod tests;

pub use runner::PiRunner;
