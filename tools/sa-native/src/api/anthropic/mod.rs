//! Anthropic's Messages API, with prompt caching and thinking.

pub mod decoder;
mod event;
pub mod request;
#[cfg(test)]
mod tests;
