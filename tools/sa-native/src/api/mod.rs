//! Clients for the streaming APIs of model providers.

mod adapter;
mod alternation;
mod anthropic;
mod backoff;
mod call_id;
mod certificate;
mod chat;
pub mod client;
mod decoder;
mod error;
mod error_body;
mod http;
mod ollama;
mod openai;
mod prompt_cache;
mod proxy;
#[cfg(test)]
mod replay;
pub mod request;
mod responses;
mod sse;
mod stream;
mod tls;
mod user_content;
mod validation;
