//! The chunks of a chat completion stream.

use sa_model::Usage;
use sa_model::json::{convert_or_default, parse_elements, parse_or_default, parse_present};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::api::openai::{CacheTokenCounts, ReportedCost, TokenCounts};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CompletionChunk {
    #[serde(deserialize_with = "parse_elements")]
    pub choices: Vec<ChunkChoice>,
    #[serde(deserialize_with = "parse_or_default")]
    pub usage: Option<ChatTokenCounts>,
    #[serde(deserialize_with = "parse_or_default")]
    pub system_fingerprint: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChunkChoice {
    #[serde(deserialize_with = "parse_or_default")]
    pub delta: ChoiceDelta,
    #[serde(deserialize_with = "parse_or_default")]
    pub finish_reason: String,
    pub error: Option<Value>,
    /// Kimi reports the usage here.
    #[serde(deserialize_with = "parse_or_default")]
    pub usage: Option<ChatTokenCounts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChoiceDelta {
    #[serde(rename = "content", deserialize_with = "parse_text_fragments")]
    pub text_fragments: Vec<String>,
    #[serde(deserialize_with = "parse_or_default")]
    pub refusal: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub reasoning_content: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub reasoning: String,
    /// OpenRouter's reasoning blocks. They are untyped, because all of their fields must be sent back.
    #[serde(deserialize_with = "parse_elements")]
    pub reasoning_details: Vec<Map<String, Value>>,
    #[serde(deserialize_with = "parse_elements")]
    pub tool_calls: Vec<ToolCallDelta>,
}

/// The fields of a `reasoning_details` element that determine whether it continues the previous one.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReasoningDetailHeader {
    #[serde(rename = "type")]
    pub kind: Value,
    pub index: Value,
    /// Encrypted reasoning, which is never split across chunks.
    pub data: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolCallDelta {
    #[serde(deserialize_with = "parse_or_default")]
    pub index: Option<u64>,
    #[serde(deserialize_with = "parse_or_default")]
    pub id: String,
    #[serde(deserialize_with = "parse_or_default")]
    pub function: FunctionDelta,
    #[serde(deserialize_with = "parse_present")]
    pub extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FunctionDelta {
    #[serde(deserialize_with = "parse_or_default")]
    pub name: String,
    #[serde(deserialize_with = "parse_argument_fragment")]
    pub arguments: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChatTokenCounts {
    #[serde(deserialize_with = "parse_or_default")]
    prompt_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    prompt_tokens_details: CacheTokenCounts,
    /// Kimi's position for the field of the same name in `prompt_tokens_details`.
    #[serde(deserialize_with = "parse_or_default")]
    cached_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    completion_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    total_tokens: u64,
    #[serde(flatten)]
    cost: ReportedCost,
}

impl From<ChatTokenCounts> for Usage {
    fn from(mut counts: ChatTokenCounts) -> Self {
        let details = &mut counts.prompt_tokens_details;
        details.cached_tokens = details.cached_tokens.max(counts.cached_tokens);
        Self::from(TokenCounts {
            input_tokens: counts.prompt_tokens,
            input_tokens_details: counts.prompt_tokens_details,
            output_tokens: counts.completion_tokens,
            total_tokens: counts.total_tokens,
            cost: counts.cost,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContentPart {
    #[serde(rename = "type", deserialize_with = "parse_or_default")]
    kind: String,
    #[serde(deserialize_with = "parse_or_default")]
    text: String,
}

/// Deserializes `content`. Mistral's reasoning models send the start of the answer in an array of
/// parts instead of a string.
fn parse_text_fragments<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(vec![text]),
        Value::Array(elements) => {
            let parts = elements.into_iter().map(convert_or_default::<ContentPart>);
            Ok(parts.filter(|part| part.kind == "text").map(|part| part.text).collect())
        }
        _ => Ok(Vec::new()),
    }
}

/// Deserializes `arguments`, which some servers send as an object instead of a string.
fn parse_argument_fragment<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        object @ Value::Object(_) => Ok(object.to_string()),
        value => Ok(convert_or_default(value)),
    }
}
