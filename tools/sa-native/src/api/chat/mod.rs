//! OpenAI's chat completions API, which OpenRouter, Ollama, llama.cpp and vLLM also implement.

pub mod decoder;
mod event;
pub mod request;
#[cfg(test)]
mod tests;
