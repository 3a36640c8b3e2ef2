//! The events of a Responses API stream.

use sa_model::json::{parse_elements, parse_or_default, parse_variant};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::EnumString;

use crate::api::openai::TokenCounts;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StreamEvent {
    #[serde(rename = "type", deserialize_with = "parse_or_default")]
    event_type: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub delta: String,
    /// Untyped, because it may be sent back with all of its fields.
    pub item: Value,
    #[serde(deserialize_with = "parse_or_default")]
    pub response: ResponseState,
}

impl StreamEvent {
    /// Returns `None` for an event type that does not affect the reply.
    pub fn parse_kind(&self) -> Option<EventKind> {
        self.event_type.trim_start_matches("response.").parse().ok()
    }
}

/// The event type without its `response.` prefix.
#[derive(EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum EventKind {
    #[strum(serialize = "output_text.delta")]
    TextDelta,
    #[strum(serialize = "reasoning_text.delta", serialize = "reasoning_summary_text.delta")]
    ReasoningDelta,
    #[strum(serialize = "function_call_arguments.delta")]
    ArgumentsDelta,
    #[strum(serialize = "output_item.added")]
    ItemAdded,
    #[strum(serialize = "output_item.done")]
    ItemDone,
    Completed,
    Incomplete,
    Failed,
    Error,
}

/// A `response.failed` event. `response` is untyped, because its error has no fixed form.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FailedEvent {
    pub response: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ResponseState {
    #[serde(deserialize_with = "parse_or_default")]
    pub status: String,
    #[serde(deserialize_with = "parse_elements")]
    pub output: Vec<OutputItem>,
    #[serde(deserialize_with = "parse_or_default")]
    pub incomplete_details: IncompleteDetails,
    #[serde(deserialize_with = "parse_or_default")]
    pub usage: Option<TokenCounts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct IncompleteDetails {
    #[serde(deserialize_with = "parse_or_default")]
    pub reason: String,
}

/// The union of the fields of all item types.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OutputItem {
    #[serde(rename = "type", deserialize_with = "parse_variant")]
    pub kind: Option<ItemKind>,

    #[serde(deserialize_with = "parse_or_default")]
    pub phase: Option<String>,
    #[serde(deserialize_with = "parse_elements")]
    pub content: Vec<ContentPart>,

    pub id: Value,
    pub summary: Value,
    #[serde(deserialize_with = "parse_or_default")]
    pub encrypted_content: String,

    #[serde(deserialize_with = "parse_or_default")]
    pub call_id: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub name: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub arguments: String,
}

#[derive(PartialEq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ItemKind {
    Message,
    Reasoning,
    FunctionCall,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContentPart {
    #[serde(deserialize_with = "parse_or_default")]
    pub text: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub refusal: Option<String>,
}

/// The fields of a reasoning item that later requests include.
#[derive(Serialize)]
#[serde(tag = "type", rename = "reasoning")]
pub struct ReasoningItem {
    pub id: Value,
    pub summary: Value,
    pub encrypted_content: String,
}
