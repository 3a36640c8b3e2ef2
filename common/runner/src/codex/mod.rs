//! The runner for Codex's app server, which is the only mode of Codex that accepts a steer.

mod command;
mod config;
mod doctor;
mod exec_server;
mod handshake;
mod input;
mod item;
mod mcp;
mod notification;
mod output;
mod protocol;
mod reply;
mod runner;
mod session;
#[cfg(test)]
mod tests;
mod thread;
mod turn;

pub use runner::CodexRunner;
