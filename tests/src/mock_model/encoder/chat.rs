//! Encodes a reply for the OpenAI chat completions API.

use serde_json::{Value, json};

use super::events::{
    DeltaKind, EventEncoder, FinishReason, TokenUsage, build_error_body, generate_id,
    split_arguments,
};

pub struct ChatEncoder {
    id: String,
    model: String,
    usage: TokenUsage,
    tool_call_count: usize,
}

impl ChatEncoder {
    pub fn new(model: String, usage: TokenUsage) -> Self {
        Self { id: generate_id("chatcmpl"), model, usage, tool_call_count: 0 }
    }

    fn format_chunk(&self, choices: Value, usage: Value) -> String {
        let chunk = json!({
            "id": self.id, "object": "chat.completion.chunk", "created": 0, "model": self.model,
            "choices": choices, "usage": usage,
        });
        format!("data: {chunk}\n\n")
    }

    fn format_choice(&self, delta: Value, finish_reason: Option<&str>) -> String {
        self.format_chunk(
            json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]),
            Value::Null,
        )
    }
}

impl EventEncoder for ChatEncoder {
    fn encode_start(&mut self) -> String {
        self.format_choice(json!({"role": "assistant", "content": ""}), None)
    }

    fn encode_delta(&mut self, kind: DeltaKind, text: &str) -> String {
        let field = if kind == DeltaKind::Text { "content" } else { "reasoning_content" };
        self.format_choice(json!({field: text}), None)
    }

    fn encode_tool_call(&mut self, name: &str, arguments: &str) -> String {
        let [first_fragment, second_fragment] = split_arguments(arguments);
        let index = self.tool_call_count;
        self.tool_call_count += 1;
        let function = json!({"name": name, "arguments": first_fragment});
        let id = generate_id("call");
        let deltas = [
            json!({"index": index, "id": id, "type": "function", "function": function}),
            json!({"index": index, "function": {"arguments": second_fragment}}),
        ];
        deltas.map(|delta| self.format_choice(json!({"tool_calls": [delta]}), None)).concat()
    }

    fn encode_end(&mut self, finish_reason: FinishReason) -> String {
        let reason = match finish_reason {
            FinishReason::Stop => "stop",
            FinishReason::ToolCalls => "tool_calls",
            FinishReason::Length => "length",
            FinishReason::Refusal => "content_filter",
        };
        let TokenUsage { input, output, cache_read, cache_write } = self.usage;
        let prompt_tokens = input + cache_read + cache_write;
        let cache_details = json!({"cached_tokens": cache_read, "cache_write_tokens": cache_write});
        let usage = json!({
            "prompt_tokens": prompt_tokens,
            "completion_tokens": output,
            "total_tokens": prompt_tokens + output,
            "prompt_tokens_details": cache_details,
        });
        self.format_choice(json!({}), Some(reason))
            + &self.format_chunk(json!([]), usage)
            + "data: [DONE]\n\n"
    }

    fn encode_error(&self, status: u16, message: &str) -> String {
        format!("data: {}\n\n", build_error_body(status, message))
    }

    fn get_malformed_event(&self) -> &'static str {
        "data: {\"choices\": [{\"delta\n\n"
    }
}
