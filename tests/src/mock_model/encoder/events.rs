//! The encoder trait, and the event formats that the three APIs share.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

/// Encodes one reply. Each method returns the text of the events to send next.
pub trait EventEncoder {
    fn encode_start(&mut self) -> String;
    fn encode_delta(&mut self, kind: DeltaKind, text: &str) -> String;
    fn encode_tool_call(&mut self, name: &str, arguments: &str) -> String;
    fn encode_end(&mut self, finish_reason: FinishReason) -> String;
    fn encode_error(&self, status: u16, message: &str) -> String;
    /// Returns an event whose JSON data is truncated.
    fn get_malformed_event(&self) -> &'static str;
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeltaKind {
    Text,
    Thinking,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FinishReason {
    Stop,
    ToolCalls,
    Length,
    Refusal,
}

/// The token counts of one reply. `input` excludes cached tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenUsage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Default for TokenUsage {
    fn default() -> Self {
        Self { input: 100, output: 20, cache_read: 0, cache_write: 0 }
    }
}

/// Builds an error body that clients of all three APIs can parse. An empty `message` is replaced by
/// a default for `status`.
pub fn build_error_body(status: u16, message: &str) -> Value {
    let (mut error_type, default_message) = match status {
        400 => ("invalid_request_error", "Invalid request"),
        401 => ("authentication_error", "Invalid API key"),
        403 => ("permission_error", "Permission denied"),
        404 => ("not_found_error", "The model does not exist"),
        429 => ("rate_limit_error", "Rate limit exceeded"),
        529 => ("overloaded_error", "Overloaded"),
        _ => ("api_error", "Internal server error"),
    };
    // OpenAI distinguishes an exhausted quota from a rate limit by `type` and `code`, not by status.
    if message.contains("insufficient_quota") {
        error_type = "insufficient_quota";
    }
    let message = if message.is_empty() { default_message } else { message };
    json!({"type": "error", "error": {"type": error_type, "code": error_type, "message": message}})
}

/// Returns an id that starts with `prefix` and is unique among concurrent test processes.
pub fn generate_id(prefix: &str) -> String {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{:x}x{}", std::process::id(), NEXT_ID.fetch_add(1, Ordering::Relaxed))
}

/// Formats a named event, and copies `event_type` to the `type` field of `data`.
pub fn format_event(event_type: &str, mut data: Value) -> String {
    data["type"] = event_type.into();
    format!("event: {event_type}\ndata: {data}\n\n")
}

/// Splits `arguments` in half. Providers stream a tool call's arguments in fragments, so tests must
/// exercise the client code that joins them.
pub fn split_arguments(arguments: &str) -> [&str; 2] {
    let middle_character = arguments.char_indices().nth(arguments.chars().count() / 2);
    let middle_offset = middle_character.map_or(0, |(offset, _)| offset);
    arguments.split_at(middle_offset).into()
}
