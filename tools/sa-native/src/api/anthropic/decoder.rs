//! Builds a reply from a Messages API stream.

use std::collections::BTreeMap;

use sa_model::Usage;
use sa_model::json::{append_to_field, convert_or_default};
use serde_json::{Map, Value};

use crate::api::anthropic::event::{
    BlockKind, EventDelta, EventKind, OutputBlock, StreamEvent, TokenCounts,
};
use crate::api::decoder::{DecodedReply, DeltaHandler, StreamDecoder, StreamState, parse_event};
use crate::api::error::ApiError;
use crate::events::DeltaKind;
use crate::message::{ContentBlock, Reply, StopReason, ToolCall};

#[derive(Default)]
pub struct MessagesDecoder {
    /// Each `content_block` with its deltas appended, keyed by `index`.
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Usage,
    /// Empty until a `message_delta` event sets it.
    stop_reason: String,
    refusal_explanation: String,
}

impl StreamDecoder for MessagesDecoder {
    fn decode_event(
        &mut self,
        data: &[u8],
        on_delta: &mut DeltaHandler,
    ) -> Result<StreamState, ApiError> {
        let event: StreamEvent = parse_event(data)?;
        match event.kind {
            Some(EventKind::MessageStart) => self.update_usage(&event.message.usage),
            Some(EventKind::ContentBlockStart) => {
                if let Some(block) = event.content_block {
                    self.blocks.insert(event.index, block);
                }
            }
            Some(EventKind::ContentBlockDelta) => {
                self.append_delta(event.index, event.delta, on_delta)?;
            }
            Some(EventKind::MessageDelta) => {
                self.update_usage(&event.usage);
                if let Some(stop_reason) = event.delta.stop_reason {
                    self.stop_reason = stop_reason;
                    self.refusal_explanation = event.delta.stop_details.explanation;
                }
            }
            Some(EventKind::MessageStop) => return Ok(StreamState::Ended),
            // Elsewhere, a ping does not show that the model is working.
            Some(EventKind::Ping) if self.is_thinking() => on_delta(DeltaKind::Thinking, ""),
            Some(EventKind::Ping) | None => {}
        }
        Ok(StreamState::InProgress)
    }

    fn into_reply(self: Box<Self>) -> DecodedReply {
        let stop_reason = match self.stop_reason.as_str() {
            "" => Err(ApiError::IncompleteStream),
            "end_turn" | "stop_sequence" => Ok(StopReason::EndTurn),
            "tool_use" => Ok(StopReason::ToolUse),
            "max_tokens" => Ok(StopReason::OutputLimit),
            "model_context_window_exceeded" => Err(ApiError::ContextOverflow),
            "refusal" if !self.refusal_explanation.is_empty() => {
                Err(ApiError::Refusal { explanation: self.refusal_explanation })
            }
            _ => Err(ApiError::UnexpectedStopReason { reason: self.stop_reason }),
        };
        let blocks = self.blocks.into_values().filter_map(convert_block).collect();
        DecodedReply { reply: Reply { blocks, usage: self.usage, ..Reply::default() }, stop_reason }
    }
}

impl MessagesDecoder {
    fn is_thinking(&self) -> bool {
        let block_type = self.blocks.values().next_back().and_then(|block| block.get("type"));
        self.stop_reason.is_empty() && block_type.is_some_and(|name| name == "thinking")
    }

    fn append_delta(
        &mut self,
        index: u64,
        delta: EventDelta,
        on_delta: &mut DeltaHandler,
    ) -> Result<(), ApiError> {
        let block = self.blocks.get_mut(&index).ok_or(ApiError::MissingBlockStart { index })?;
        if let Some(text) = delta.text {
            append_to_field(block, "text", &text);
            on_delta(DeltaKind::Text, &text);
        }
        if let Some(thinking) = delta.thinking {
            append_to_field(block, "thinking", &thinking);
            on_delta(DeltaKind::Thinking, &thinking);
        }
        if let Some(partial_json) = delta.partial_json {
            append_to_field(block, "partial_json", &partial_json);
            on_delta(DeltaKind::ToolCall, &partial_json);
        }
        if let Some(signature) = delta.signature {
            append_to_field(block, "signature", &signature);
        }
        Ok(())
    }

    fn update_usage(&mut self, counts: &TokenCounts) {
        for (total, reported_count) in [
            (&mut self.usage.input, counts.input_tokens),
            (&mut self.usage.output, counts.output_tokens),
            (&mut self.usage.cache_read, counts.cache_read_input_tokens),
            (&mut self.usage.cache_write, counts.cache_creation_input_tokens),
        ] {
            if reported_count > 0 {
                *total = reported_count;
            }
        }
    }
}

/// Returns `None` for a block of an unknown type.
fn convert_block(fields: Map<String, Value>) -> Option<ContentBlock> {
    let raw_block = Value::Object(fields);
    let block: OutputBlock = convert_or_default(raw_block.clone());
    Some(match block.kind? {
        BlockKind::Text => ContentBlock::Text { text: block.text },
        BlockKind::Thinking | BlockKind::RedactedThinking => {
            ContentBlock::Thinking { signed_block: raw_block }
        }
        BlockKind::ToolUse => {
            let was_streamed = !block.partial_json.is_empty();
            ContentBlock::ToolCall(ToolCall {
                id: block.id,
                name: block.name,
                arguments: if was_streamed { block.partial_json } else { block.input.to_string() },
                extra_content: None,
            })
        }
    })
}
