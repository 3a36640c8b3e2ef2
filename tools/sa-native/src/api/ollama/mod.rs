//! Ollama's own chat API. Unlike its chat completions, it can reject a prompt that exceeds the context window.

pub mod decoder;
pub mod request;
