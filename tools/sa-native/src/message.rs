//! The provider-independent messages of a conversation. Their serde form is the session format.

use sa_model::{PromptImage, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::text::BYTES_PER_TOKEN;

/// The estimated size of the role and delimiters that a provider adds to each message.
const MESSAGE_OVERHEAD_TOKENS: usize = 4;
/// Providers scale an image down, so its size in bytes does not determine its token count.
const IMAGE_TOKENS: usize = 1000;
/// The `phase` of text that the Responses API does not consider the final answer.
const COMMENTARY_PHASE: &str = "commentary";

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    User(UserPrompt),
    Assistant(Reply),
    ToolResult {
        #[serde(rename = "id")]
        call_id: String,
        text: String,
        is_error: bool,
    },
}

impl Message {
    pub fn from_user_text(text: String) -> Self {
        Self::User(UserPrompt { text, images: Vec::new() })
    }

    pub fn is_user(&self) -> bool {
        matches!(self, Self::User(_))
    }

    pub fn is_reply(&self) -> bool {
        matches!(self, Self::Assistant(_))
    }

    pub fn is_tool_result(&self) -> bool {
        matches!(self, Self::ToolResult { .. })
    }

    pub fn estimate_tokens(&self) -> usize {
        match self {
            Self::User(UserPrompt { text, images }) => {
                text.len() / BYTES_PER_TOKEN + images.len() * IMAGE_TOKENS + MESSAGE_OVERHEAD_TOKENS
            }
            Self::ToolResult { text, .. } => text.len() / BYTES_PER_TOKEN + MESSAGE_OVERHEAD_TOKENS,
            Self::Assistant(reply) => reply.estimate_tokens(),
        }
    }
}

pub fn estimate_total_tokens<'a>(messages: impl IntoIterator<Item = &'a Message>) -> usize {
    messages.into_iter().map(Message::estimate_tokens).sum()
}

/// A user message.
#[derive(Clone, Serialize, Deserialize)]
pub struct UserPrompt {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<PromptImage>,
}

/// An assistant message.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    /// The model that generated the reply, as `provider/id`.
    pub model: String,
    pub blocks: Vec<ContentBlock>,
    /// The reasoning fields of a chat completion, which later requests to `model` must include.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub reasoning: Map<String, Value>,
    /// The Responses API's label for the text: commentary or final answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(serialize_with = "Usage::serialize_token_counts")]
    pub usage: Usage,
    /// The Responses API's own form of a reply that has encrypted reasoning. The provider discards that
    /// reasoning unless all items are sent back unchanged. Valid only with the thinking blocks, so not saved.
    #[serde(skip)]
    pub output_items: Vec<Value>,
}

impl Reply {
    pub fn from_text(text: &str) -> Self {
        Self { blocks: vec![ContentBlock::Text { text: text.to_owned() }], ..Self::default() }
    }

    /// Returns the concatenation of the text blocks.
    pub fn join_text(&self) -> String {
        let mut joined_text = String::new();
        for block in &self.blocks {
            if let ContentBlock::Text { text } = block {
                joined_text.push_str(text);
            }
        }
        joined_text
    }

    pub fn iter_tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks.iter().filter_map(|block| match block {
            ContentBlock::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    pub fn has_tool_calls(&self) -> bool {
        self.iter_tool_calls().next().is_some()
    }

    /// Returns whether there is neither text nor a tool call. Providers reject such a message.
    pub fn is_blank(&self) -> bool {
        !self.has_tool_calls() && self.join_text().trim().is_empty()
    }

    pub fn has_reasoning(&self) -> bool {
        !self.reasoning.is_empty()
            || self.blocks.iter().any(|block| matches!(block, ContentBlock::Thinking { .. }))
    }

    pub fn remove_tool_calls(&mut self) {
        if self.has_tool_calls() {
            self.blocks.retain(|block| !matches!(block, ContentBlock::ToolCall(_)));
            self.output_items.clear();
        }
    }

    /// Removes the reasoning whose signature covers the preceding messages.
    pub fn remove_signed_reasoning(&mut self) {
        self.blocks.retain(|block| !matches!(block, ContentBlock::Thinking { .. }));
        self.output_items.clear();

        // OpenRouter forwards Claude's signatures. Gemini's are required, and stay valid.
        let is_from_claude = |detail: &Value| {
            detail["format"]
                .as_str()
                .map_or(detail["signature"].is_string(), |format| format.starts_with("anthropic"))
        };
        let details = self.reasoning.get("reasoning_details").and_then(Value::as_array);
        if details.is_some_and(|details| details.iter().any(is_from_claude)) {
            self.reasoning.clear();
        }
    }

    pub fn is_commentary(&self) -> bool {
        self.phase.as_deref() == Some(COMMENTARY_PHASE)
    }

    pub fn estimate_tokens(&self) -> usize {
        let call_bytes: usize =
            self.iter_tool_calls().map(|call| call.name.len() + call.arguments.len()).sum();
        (self.join_text().len() + call_bytes) / BYTES_PER_TOKEN + MESSAGE_OVERHEAD_TOKENS
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ContentBlock {
    Text {
        text: String,
    },
    /// A block that the provider signed or encrypted. It must be sent back unchanged.
    Thinking {
        #[serde(rename = "signed")]
        signed_block: Value,
    },
    ToolCall(ToolCall),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The unparsed output of the model, which may not be a valid JSON object.
    pub arguments: String,
    /// Gemini's signature of the call, which later requests must include.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

impl ToolCall {
    pub fn parse_arguments(&self) -> serde_json::Result<Map<String, Value>> {
        // For a call without arguments, a provider may stream nothing instead of `{}`.
        if self.arguments.trim().is_empty() {
            return Ok(Map::new());
        }
        serde_json::from_str(&self.arguments)
    }

    /// Returns `arguments` as an object, which is empty if they are invalid. Providers reject a
    /// conversation in which the arguments of a call are not an object.
    pub fn to_argument_object(&self) -> Value {
        Value::Object(self.parse_arguments().unwrap_or_default())
    }
}

/// The reason why a model finished a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    EndTurn,
    ToolUse,
    OutputLimit,
}

/// Constructors of messages for unit tests.
#[cfg(test)]
pub mod fixtures {
    use super::*;

    pub fn build_user_message(text: &str) -> Message {
        Message::from_user_text(text.to_owned())
    }

    pub fn build_text_reply(text: &str) -> Message {
        Message::Assistant(Reply::from_text(text))
    }

    /// Builds a reply that calls `ls` once for each of `call_ids`.
    pub fn build_call_reply(call_ids: &[&str]) -> Message {
        let mut reply = Reply::default();
        for &id in call_ids {
            let call = ToolCall { id: id.into(), name: "ls".into(), ..ToolCall::default() };
            reply.blocks.push(ContentBlock::ToolCall(call));
        }
        Message::Assistant(reply)
    }

    pub fn build_tool_result(call_id: &str, text: &str) -> Message {
        Message::ToolResult { call_id: call_id.into(), text: text.into(), is_error: false }
    }

    /// Returns the text of each message.
    pub fn list_texts(messages: &[Message]) -> Vec<String> {
        let get_text = |message: &Message| match message {
            Message::User(UserPrompt { text, .. }) | Message::ToolResult { text, .. } => {
                text.clone()
            }
            Message::Assistant(reply) => reply.join_text(),
        };
        messages.iter().map(get_text).collect()
    }
}
