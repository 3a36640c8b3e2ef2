//! Keeps a conversation within the context window by replacing its older messages with a summary.

pub mod error;
pub mod plan;
pub mod summary;
mod transcript;
pub mod window;
