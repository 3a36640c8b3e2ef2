//! The events of a Messages API stream.

use sa_model::json::{parse_or_default, parse_variant};
use serde::Deserialize;
use serde_json::{Map, Value};
use strum::EnumString;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StreamEvent {
    /// `None` for an unknown type. The API may add types at any time.
    #[serde(rename = "type", deserialize_with = "parse_variant")]
    pub kind: Option<EventKind>,
    #[serde(deserialize_with = "parse_or_default")]
    pub index: u64,
    #[serde(deserialize_with = "parse_or_default")]
    pub message: StartedMessage,
    /// Untyped, because a thinking block must be sent back with all of its fields.
    #[serde(deserialize_with = "parse_or_default")]
    pub content_block: Option<Map<String, Value>>,
    #[serde(deserialize_with = "parse_or_default")]
    pub delta: EventDelta,
    #[serde(deserialize_with = "parse_or_default")]
    pub usage: TokenCounts,
}

#[derive(EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    MessageStart,
    ContentBlockStart,
    ContentBlockDelta,
    MessageDelta,
    MessageStop,
    Ping,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StartedMessage {
    #[serde(deserialize_with = "parse_or_default")]
    pub usage: TokenCounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EventDelta {
    #[serde(deserialize_with = "parse_or_default")]
    pub text: Option<String>,
    #[serde(deserialize_with = "parse_or_default")]
    pub thinking: Option<String>,
    #[serde(deserialize_with = "parse_or_default")]
    pub partial_json: Option<String>,
    #[serde(deserialize_with = "parse_or_default")]
    pub signature: Option<String>,
    #[serde(deserialize_with = "parse_or_default")]
    pub stop_reason: Option<String>,
    #[serde(deserialize_with = "parse_or_default")]
    pub stop_details: StopDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StopDetails {
    /// The cause of a refusal.
    #[serde(deserialize_with = "parse_or_default")]
    pub explanation: String,
}

/// Cumulative counts. A count that the event omits is zero.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenCounts {
    #[serde(deserialize_with = "parse_or_default")]
    pub input_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    pub output_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    pub cache_read_input_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    pub cache_creation_input_tokens: u64,
}

/// A `content_block` after its deltas have been appended.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OutputBlock {
    #[serde(rename = "type", deserialize_with = "parse_variant")]
    pub kind: Option<BlockKind>,
    #[serde(deserialize_with = "parse_or_default")]
    pub text: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub id: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub name: String,
    /// The arguments of a tool call, unless they were streamed as `partial_json`.
    pub input: Value,
    #[serde(deserialize_with = "parse_or_default")]
    pub partial_json: String,
}

#[derive(EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum BlockKind {
    Text,
    Thinking,
    RedactedThinking,
    ToolUse,
}
