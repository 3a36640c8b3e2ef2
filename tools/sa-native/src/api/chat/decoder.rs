//! Builds a reply from a chat completion stream.

use sa_model::json::append_to_field;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::api::call_id::generate_call_id;
use crate::api::chat::event::{
    ChoiceDelta, ChunkChoice, CompletionChunk, ReasoningDetailHeader, ToolCallDelta,
};
use crate::api::decoder::{DecodedReply, DeltaHandler, StreamDecoder, StreamState, parse_event};
use crate::api::error::ApiError;
use crate::api::error_body::convert_error_value;
use crate::events::DeltaKind;
use crate::message::{ContentBlock, Reply, StopReason, ToolCall};

const END_OF_STREAM: &[u8] = b"[DONE]";
const OLLAMA_FINGERPRINT: &str = "fp_ollama";
/// Lowercase parts of the finish reasons after which another attempt may succeed.
const TRANSIENT_FINISH_REASONS: [&str; 3] =
    ["error", "insufficient_system_resource", "malformed_function_call"];
/// The fields of a `reasoning_details` element that are streamed in fragments.
const STREAMED_DETAIL_FIELDS: [&str; 3] = ["text", "summary", "signature"];

#[derive(Default)]
pub struct ChatDecoder {
    /// Holds the usage and the reasoning. `into_reply` adds the blocks.
    reply: Reply,
    text: String,
    calls: Vec<PartialCall>,
    refusal: String,
    finish_reason: Option<String>,
    /// Whether a chunk from Ollama is an error, so that its own API is used instead.
    detects_ollama: bool,
}

struct PartialCall {
    /// The `index` of the deltas that belong to the call.
    stream_index: Option<u64>,
    call: ToolCall,
}

impl PartialCall {
    /// Some servers omit `index` or always send 0. There, a name starts another call if it has a new id,
    /// or no id and is not a repetition within the arguments.
    fn is_continued_by(&self, delta: &ToolCallDelta) -> bool {
        let starts_call = !delta.function.name.is_empty()
            && !self.call.name.is_empty()
            && (delta.id != self.call.id
                || (delta.id.is_empty() && self.is_complete_before(delta)));
        delta.index == self.stream_index && !starts_call
    }

    fn is_complete_before(&self, delta: &ToolCallDelta) -> bool {
        let arguments = self.call.arguments.trim_end();
        delta.function.name != self.call.name
            || (delta.function.arguments.starts_with('{')
                && arguments.ends_with('}')
                && self.call.parse_arguments().is_ok())
    }
}

impl StreamDecoder for ChatDecoder {
    fn decode_event(
        &mut self,
        data: &[u8],
        on_delta: &mut DeltaHandler,
    ) -> Result<StreamState, ApiError> {
        if data.trim_ascii() == END_OF_STREAM {
            return Ok(StreamState::Ended);
        }

        let chunk: CompletionChunk = parse_event(data)?;
        if self.detects_ollama && chunk.system_fingerprint == OLLAMA_FINGERPRINT {
            return Err(ApiError::OllamaServer);
        }
        let mut choice = chunk.choices.into_iter().next();
        if let Some(counts) = chunk.usage.or_else(|| choice.as_mut()?.usage.take()) {
            self.reply.usage = counts.into();
        }
        if let Some(ChunkChoice { delta, finish_reason, error, .. }) = choice {
            if let Some(error) = error {
                return Err(convert_error_value(error).into());
            }
            self.record_finish_reason(finish_reason);
            self.append_delta(delta, on_delta);
        }

        match self.finish_reason {
            Some(_) => Ok(StreamState::ReplyComplete),
            None => Ok(StreamState::InProgress),
        }
    }

    fn into_reply(self: Box<Self>) -> DecodedReply {
        let Self { mut reply, text, calls, refusal, finish_reason, .. } = *self;
        if !text.is_empty() {
            reply.blocks.push(ContentBlock::Text { text });
        }
        for PartialCall { mut call, .. } in calls {
            if call.id.is_empty() || reply.iter_tool_calls().any(|other| other.id == call.id) {
                call.id = generate_call_id();
            }
            reply.blocks.push(ContentBlock::ToolCall(call));
        }

        let stop_reason = match finish_reason.as_deref() {
            None => Err(ApiError::IncompleteStream),
            Some(_) if !refusal.is_empty() => Err(ApiError::Refusal { explanation: refusal }),
            Some("stop" | "eos" | "end_turn") => Ok(StopReason::EndTurn),
            Some("tool_calls") => Ok(StopReason::ToolUse),
            Some("length") => Ok(StopReason::OutputLimit),
            Some("model_length" | "model_context_window_exceeded") => {
                Err(ApiError::ContextOverflow)
            }
            Some(reason) if is_transient_finish_reason(reason) => {
                Err(ApiError::ErrorStopReason { reason: reason.to_owned() })
            }
            Some(reason) => Err(ApiError::UnexpectedStopReason { reason: reason.to_owned() }),
        };
        DecodedReply { reply, stop_reason }
    }
}

impl ChatDecoder {
    pub fn with_ollama_detection() -> Self {
        Self { detects_ollama: true, ..Self::default() }
    }

    fn record_finish_reason(&mut self, reason: String) {
        // A proxy may append its own "stop" to every stream, which must not replace the model's reason.
        let is_redundant_stop = reason == "stop" && self.finish_reason.is_some();
        if !reason.is_empty() && !is_redundant_stop {
            self.finish_reason = Some(reason);
        }
    }

    fn append_delta(&mut self, delta: ChoiceDelta, on_delta: &mut DeltaHandler) {
        for fragment in &delta.text_fragments {
            self.text.push_str(fragment);
            on_delta(DeltaKind::Text, fragment);
        }
        self.refusal.push_str(&delta.refusal);

        // A server that sends both fields puts the same text in each.
        if !delta.reasoning_content.is_empty() {
            let fragment = &delta.reasoning_content;
            append_to_field(&mut self.reply.reasoning, "reasoning_content", fragment);
            on_delta(DeltaKind::Thinking, fragment);
        } else if !delta.reasoning.is_empty() {
            append_to_field(&mut self.reply.reasoning, "reasoning", &delta.reasoning);
            on_delta(DeltaKind::Thinking, &delta.reasoning);
        }

        if !delta.reasoning_details.is_empty() {
            let entry = self.reply.reasoning.entry("reasoning_details");
            if let Value::Array(details) = entry.or_insert(Value::Array(Vec::new())) {
                for fragment in delta.reasoning_details {
                    merge_reasoning_detail(details, fragment);
                }
            }
        }

        for call_delta in delta.tool_calls {
            on_delta(DeltaKind::ToolCall, &call_delta.function.arguments);
            self.append_call_delta(call_delta);
        }
    }

    fn append_call_delta(&mut self, delta: ToolCallDelta) {
        let call_index = match self.calls.iter().rposition(|call| call.is_continued_by(&delta)) {
            Some(call_index) => call_index,
            None => {
                let call = ToolCall { id: delta.id, ..ToolCall::default() };
                self.calls.push(PartialCall { stream_index: delta.index, call });
                self.calls.len() - 1
            }
        };

        let call = &mut self.calls[call_index].call;
        if !delta.function.name.is_empty() {
            call.name = delta.function.name;
        }
        if delta.extra_content.is_some() {
            call.extra_content = delta.extra_content;
        }
        call.arguments.push_str(&delta.function.arguments);
    }
}

fn is_transient_finish_reason(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    TRANSIENT_FINISH_REASONS.iter().any(|part| reason.contains(part))
}

/// OpenRouter streams each reasoning block in fragments, but requires complete blocks in a request.
fn merge_reasoning_detail(details: &mut Vec<Value>, fragment: Map<String, Value>) {
    let detail = match details.last_mut() {
        Some(Value::Object(detail)) if is_detail_continued(detail, &fragment) => detail,
        _ => {
            details.push(Value::Object(fragment));
            return;
        }
    };

    for (key, value) in fragment {
        if value.is_null() {
            continue;
        }
        if STREAMED_DETAIL_FIELDS.contains(&key.as_str()) {
            append_to_field(detail, &key, value.as_str().unwrap_or_default());
        } else {
            detail.insert(key, value);
        }
    }
}

fn is_detail_continued(detail: &Map<String, Value>, fragment: &Map<String, Value>) -> bool {
    let detail = ReasoningDetailHeader::deserialize(detail).unwrap_or_default();
    let fragment = ReasoningDetailHeader::deserialize(fragment).unwrap_or_default();
    fragment.kind == detail.kind && fragment.index == detail.index && fragment.data.is_none()
}
