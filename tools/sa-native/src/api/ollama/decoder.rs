//! Builds a reply from the JSON lines of Ollama's chat API.

use sa_model::json::{append_to_field, parse_elements, parse_or_default};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::api::call_id::generate_call_id;
use crate::api::decoder::{DecodedReply, DeltaHandler, StreamDecoder, StreamState, parse_event};
use crate::api::error::ApiError;
use crate::events::DeltaKind;
use crate::message::{ContentBlock, Reply, StopReason, ToolCall};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatChunk {
    #[serde(deserialize_with = "parse_or_default")]
    message: MessageDelta,
    #[serde(deserialize_with = "parse_or_default")]
    done: bool,
    #[serde(deserialize_with = "parse_or_default")]
    done_reason: String,
    #[serde(deserialize_with = "parse_or_default")]
    prompt_eval_count: u64,
    #[serde(deserialize_with = "parse_or_default")]
    eval_count: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MessageDelta {
    #[serde(deserialize_with = "parse_or_default")]
    content: String,
    #[serde(deserialize_with = "parse_or_default")]
    thinking: String,
    /// Each call arrives whole.
    #[serde(deserialize_with = "parse_elements")]
    tool_calls: Vec<OutputToolCall>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputToolCall {
    #[serde(deserialize_with = "parse_or_default")]
    function: FunctionCall,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FunctionCall {
    #[serde(deserialize_with = "parse_or_default")]
    name: String,
    #[serde(deserialize_with = "parse_or_default")]
    arguments: Map<String, Value>,
}

#[derive(Default)]
pub struct OllamaDecoder {
    /// Holds the usage, the reasoning and the tool calls. `into_reply` adds the text.
    reply: Reply,
    text: String,
    done_reason: Option<String>,
}

impl StreamDecoder for OllamaDecoder {
    fn decode_event(
        &mut self,
        data: &[u8],
        on_delta: &mut DeltaHandler,
    ) -> Result<StreamState, ApiError> {
        let chunk: ChatChunk = parse_event(data)?;
        let MessageDelta { content, thinking, tool_calls } = chunk.message;
        if !thinking.is_empty() {
            // Ollama's chat completions have the same text under this name.
            append_to_field(&mut self.reply.reasoning, "reasoning", &thinking);
            on_delta(DeltaKind::Thinking, &thinking);
        }
        self.text.push_str(&content);
        on_delta(DeltaKind::Text, &content);
        for OutputToolCall { function } in tool_calls {
            let arguments = Value::Object(function.arguments).to_string();
            on_delta(DeltaKind::ToolCall, &arguments);
            let id = generate_call_id();
            let call = ToolCall { id, name: function.name, arguments, extra_content: None };
            self.reply.blocks.push(ContentBlock::ToolCall(call));
        }

        if !chunk.done {
            return Ok(StreamState::InProgress);
        }
        self.reply.usage.input = chunk.prompt_eval_count;
        self.reply.usage.output = chunk.eval_count;
        self.done_reason = Some(chunk.done_reason);
        Ok(StreamState::Ended)
    }

    fn into_reply(self: Box<Self>) -> DecodedReply {
        let Self { mut reply, text, done_reason } = *self;
        if !text.is_empty() {
            reply.blocks.insert(0, ContentBlock::Text { text });
        }
        let stop_reason = match done_reason {
            None => Err(ApiError::IncompleteStream),
            Some(reason) if reason == "stop" => Ok(StopReason::EndTurn),
            Some(reason) if reason == "length" => Ok(StopReason::OutputLimit),
            Some(reason) => Err(ApiError::UnexpectedStopReason { reason }),
        };
        DecodedReply { reply, stop_reason }
    }
}
