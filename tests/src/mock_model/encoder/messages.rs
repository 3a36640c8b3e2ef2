//! Encodes a reply for the Anthropic Messages API.

use serde_json::{Value, json};

use super::events::{
    DeltaKind, EventEncoder, FinishReason, TokenUsage, build_error_body, format_event, generate_id,
    split_arguments,
};

pub struct MessagesEncoder {
    model: String,
    usage: TokenUsage,
    /// The index of the open content block, or of the next one if none is open.
    block_index: usize,
    open_block_kind: Option<DeltaKind>,
}

impl MessagesEncoder {
    pub fn new(model: String, usage: TokenUsage) -> Self {
        Self { model, usage, block_index: 0, open_block_kind: None }
    }

    fn format_block_start(&self, block: Value) -> String {
        format_event(
            "content_block_start",
            json!({"index": self.block_index, "content_block": block}),
        )
    }

    fn format_block_delta(&self, delta: Value) -> String {
        format_event("content_block_delta", json!({"index": self.block_index, "delta": delta}))
    }

    fn stop_block(&mut self) -> String {
        self.block_index += 1;
        format_event("content_block_stop", json!({"index": self.block_index - 1}))
    }

    fn close_open_block(&mut self) -> String {
        match self.open_block_kind.take() {
            None => String::new(),
            Some(DeltaKind::Text) => self.stop_block(),
            Some(DeltaKind::Thinking) => {
                self.format_block_delta(json!({"type": "signature_delta", "signature": "c2lnbmVk"}))
                    + &self.stop_block()
            }
        }
    }
}

impl EventEncoder for MessagesEncoder {
    fn encode_start(&mut self) -> String {
        let usage = json!({
            "input_tokens": self.usage.input, "output_tokens": 1,
            "cache_read_input_tokens": self.usage.cache_read,
            "cache_creation_input_tokens": self.usage.cache_write,
        });
        let message = json!({
            "id": generate_id("msg"), "type": "message", "role": "assistant", "model": self.model,
            "content": [], "stop_reason": null, "usage": usage,
        });
        format_event("message_start", json!({"message": message}))
            + &format_event("ping", json!({}))
    }

    fn encode_delta(&mut self, kind: DeltaKind, text: &str) -> String {
        let field = if kind == DeltaKind::Text { "text" } else { "thinking" };
        let mut events = String::new();
        if self.open_block_kind != Some(kind) {
            events = self.close_open_block()
                + &self.format_block_start(json!({"type": field, field: ""}));
            self.open_block_kind = Some(kind);
        }
        events + &self.format_block_delta(json!({"type": format!("{field}_delta"), field: text}))
    }

    fn encode_tool_call(&mut self, name: &str, arguments: &str) -> String {
        let block =
            json!({"type": "tool_use", "id": generate_id("toolu"), "name": name, "input": {}});
        let mut events = self.close_open_block() + &self.format_block_start(block);
        for fragment in split_arguments(arguments) {
            events += &self
                .format_block_delta(json!({"type": "input_json_delta", "partial_json": fragment}));
        }
        events + &self.stop_block()
    }

    fn encode_end(&mut self, finish_reason: FinishReason) -> String {
        let reason = match finish_reason {
            FinishReason::Stop => "end_turn",
            FinishReason::ToolCalls => "tool_use",
            FinishReason::Length => "max_tokens",
            FinishReason::Refusal => "refusal",
        };
        let delta = json!({
            "delta": {"stop_reason": reason, "stop_sequence": null},
            "usage": {"output_tokens": self.usage.output},
        });
        self.close_open_block()
            + &format_event("message_delta", delta)
            + &format_event("message_stop", json!({}))
    }

    fn encode_error(&self, status: u16, message: &str) -> String {
        format_event("error", build_error_body(status, message))
    }

    fn get_malformed_event(&self) -> &'static str {
        "event: content_block_delta\ndata: {\"type\": \"content_block_d\n\n"
    }
}
