//! Builds a reply from a Responses API stream.

use sa_model::json::convert_or_default;
use serde_json::Value;

use crate::api::decoder::{DecodedReply, DeltaHandler, StreamDecoder, StreamState, parse_event};
use crate::api::error::ApiError;
use crate::api::error_body::{convert_error_event, convert_error_value};
use crate::api::responses::event::{
    EventKind, FailedEvent, ItemKind, OutputItem, ReasoningItem, ResponseState, StreamEvent,
};
use crate::events::DeltaKind;
use crate::message::{ContentBlock, Reply, StopReason, ToolCall};

pub struct ResponsesDecoder {
    max_output_tokens: Option<usize>,
    reply: Reply,
    /// The deltas of a message whose `output_item.done` event has not arrived.
    pending_text: String,
    /// Whether a reasoning item has started and is not done.
    is_reasoning: bool,
    refusal: Option<String>,
    stop_reason: Result<StopReason, ApiError>,
}

impl StreamDecoder for ResponsesDecoder {
    fn decode_event(
        &mut self,
        data: &[u8],
        on_delta: &mut DeltaHandler,
    ) -> Result<StreamState, ApiError> {
        let mut event: StreamEvent = parse_event(data)?;
        if let Some(counts) = event.response.usage.take() {
            self.reply.usage = counts.into();
        }

        let Some(kind) = event.parse_kind() else {
            // Without a summary, only keep-alive events show that the model is working.
            if self.is_reasoning {
                on_delta(DeltaKind::Thinking, "");
            }
            return Ok(StreamState::InProgress);
        };
        match kind {
            EventKind::TextDelta => {
                self.pending_text.push_str(&event.delta);
                on_delta(DeltaKind::Text, &event.delta);
            }
            EventKind::ReasoningDelta => on_delta(DeltaKind::Thinking, &event.delta),
            EventKind::ArgumentsDelta => on_delta(DeltaKind::ToolCall, &event.delta),
            EventKind::ItemAdded => {
                let item: OutputItem = convert_or_default(event.item);
                self.is_reasoning = item.kind == Some(ItemKind::Reasoning);
            }
            EventKind::ItemDone => self.add_item(event.item),
            EventKind::Completed if event.response.status != "incomplete" => {
                self.stop_reason = Ok(self.infer_stop_reason(&event.response));
                return Ok(StreamState::Ended);
            }
            EventKind::Completed | EventKind::Incomplete => {
                let reason = event.response.incomplete_details.reason;
                self.stop_reason = match reason.as_str() {
                    "max_output_tokens" => Ok(StopReason::OutputLimit),
                    _ => Err(ApiError::UnexpectedStopReason { reason }),
                };
                return Ok(StreamState::Ended);
            }
            EventKind::Failed => {
                let FailedEvent { response } = parse_event(data)?;
                return Err(convert_error_event(&response).into());
            }
            // This event has the fields of the error at its top level.
            EventKind::Error => return Err(convert_error_value(parse_event(data)?).into()),
        }
        Ok(StreamState::InProgress)
    }

    fn into_reply(self: Box<Self>) -> DecodedReply {
        let mut reply = self.reply;
        // The ids in the items are valid only together with the reasoning that precedes them.
        if !reply.has_reasoning() || !self.pending_text.is_empty() {
            reply.output_items.clear();
        }
        if !self.pending_text.is_empty() {
            reply.blocks.push(ContentBlock::Text { text: self.pending_text });
        }
        let stop_reason = match self.refusal {
            Some(explanation) => Err(ApiError::Refusal { explanation }),
            None => self.stop_reason,
        };
        DecodedReply { reply, stop_reason }
    }
}

impl ResponsesDecoder {
    pub fn new(max_output_tokens: Option<usize>) -> Self {
        Self {
            max_output_tokens,
            reply: Reply::default(),
            pending_text: String::new(),
            is_reasoning: false,
            refusal: None,
            stop_reason: Err(ApiError::IncompleteStream),
        }
    }

    /// Returns the stop reason of a completed `response`, which has no field for it.
    fn infer_stop_reason(&self, response: &ResponseState) -> StopReason {
        // llama.cpp reports a reply as completed even if the output limit truncated it.
        if self.max_output_tokens.is_some_and(|limit| self.reply.usage.output >= limit as u64) {
            return StopReason::OutputLimit;
        }
        if response.output.iter().any(|item| item.kind == Some(ItemKind::FunctionCall)) {
            return StopReason::ToolUse;
        }
        StopReason::EndTurn
    }

    fn add_item(&mut self, raw_item: Value) {
        self.is_reasoning = false;
        let item: OutputItem = convert_or_default(raw_item.clone());
        match item.kind {
            Some(ItemKind::Message) => self.add_message(item),
            // Without `encrypted_content`, the item refers to data that the provider did not store.
            Some(ItemKind::Reasoning) if !item.encrypted_content.is_empty() => {
                let OutputItem { id, summary, encrypted_content, .. } = item;
                let signed_block =
                    serde_json::to_value(ReasoningItem { id, summary, encrypted_content })
                        .expect("a reasoning item is serializable");
                self.reply.blocks.push(ContentBlock::Thinking { signed_block });
            }
            Some(ItemKind::FunctionCall) => {
                self.reply.blocks.push(ContentBlock::ToolCall(ToolCall {
                    id: item.call_id,
                    name: item.name,
                    arguments: item.arguments,
                    extra_content: None,
                }));
            }
            Some(ItemKind::Reasoning) | None => return,
        }
        self.reply.output_items.push(raw_item);
    }

    fn add_message(&mut self, item: OutputItem) {
        self.pending_text.clear();
        // Commentary is not part of the final answer that follows it.
        if self.reply.is_commentary() && item.phase != self.reply.phase {
            self.reply.blocks.retain(|block| !matches!(block, ContentBlock::Text { .. }));
        }
        self.reply.phase = item.phase;

        for part in item.content {
            match part.refusal {
                Some(refusal) => self.refusal = Some(refusal),
                None => self.reply.blocks.push(ContentBlock::Text { text: part.text }),
            }
        }
    }
}
