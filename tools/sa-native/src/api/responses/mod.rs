//! OpenAI's Responses API, which its newer models require to combine reasoning with tool calls.

pub mod decoder;
mod event;
pub mod request;
#[cfg(test)]
mod tests;
