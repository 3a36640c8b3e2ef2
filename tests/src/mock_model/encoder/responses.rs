//! Encodes a reply for the OpenAI Responses API.

use serde_json::{Value, json};

use super::events::{
    DeltaKind, EventEncoder, FinishReason, TokenUsage, build_error_body, format_event, generate_id,
};

pub struct ResponsesEncoder {
    id: String,
    model: String,
    usage: TokenUsage,
    open_message: Option<OpenMessage>,
}

/// An output message whose text is still being streamed.
struct OpenMessage {
    id: String,
    text: String,
}

impl ResponsesEncoder {
    pub fn new(model: String, usage: TokenUsage) -> Self {
        Self { id: generate_id("resp"), model, usage, open_message: None }
    }

    fn format_item_event(stage: &str, item: Value) -> String {
        format_event(&format!("response.output_item.{stage}"), json!({"item": item}))
    }

    fn build_message_item(id: &str, content: Value) -> Value {
        json!({"type": "message", "id": id, "role": "assistant", "content": content})
    }

    fn close_open_message(&mut self) -> String {
        let Some(OpenMessage { id, text }) = self.open_message.take() else { return String::new() };
        Self::format_item_event(
            "done",
            Self::build_message_item(&id, json!([{"type": "output_text", "text": text}])),
        )
    }
}

impl EventEncoder for ResponsesEncoder {
    fn encode_start(&mut self) -> String {
        format_event("response.created", json!({"response": {"id": self.id, "model": self.model}}))
    }

    fn encode_delta(&mut self, kind: DeltaKind, text: &str) -> String {
        if kind == DeltaKind::Thinking {
            let summary = json!([{"type": "summary_text", "text": text}]);
            let item = json!({"type": "reasoning", "id": generate_id("rs"), "summary": summary});
            return self.close_open_message() + &Self::format_item_event("done", item);
        }
        let mut events = String::new();
        let open_message = self.open_message.get_or_insert_with(|| {
            let id = generate_id("msg");
            events = Self::format_item_event("added", Self::build_message_item(&id, json!([])));
            OpenMessage { id, text: String::new() }
        });
        open_message.text.push_str(text);
        let delta = json!({"item_id": open_message.id, "delta": text});
        events + &format_event("response.output_text.delta", delta)
    }

    fn encode_tool_call(&mut self, name: &str, arguments: &str) -> String {
        let (namespace, unqualified_name) = name.rsplit_once('.').unzip();
        let item = json!({
            "type": "function_call", "call_id": generate_id("call"),
            "namespace": namespace, "name": unqualified_name.unwrap_or(name), "arguments": arguments,
        });
        self.close_open_message() + &Self::format_item_event("done", item)
    }

    fn encode_end(&mut self, finish_reason: FinishReason) -> String {
        let TokenUsage { input, output, cache_read, cache_write } = self.usage;
        let input = input + cache_read + cache_write;
        let usage = json!({
            "input_tokens": input, "output_tokens": output, "total_tokens": input + output,
            "input_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
        });
        let (status, details) = match finish_reason {
            FinishReason::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
            FinishReason::Refusal => ("incomplete", json!({"reason": "content_filter"})),
            FinishReason::Stop | FinishReason::ToolCalls => ("completed", Value::Null),
        };
        let response =
            json!({"id": self.id, "status": status, "incomplete_details": details, "usage": usage});
        self.close_open_message()
            + &format_event(&format!("response.{status}"), json!({"response": response}))
    }

    fn encode_error(&self, status: u16, message: &str) -> String {
        let error = &build_error_body(status, message)["error"];
        let response = json!({"id": self.id, "status": "failed", "error": error});
        format_event("response.failed", json!({"response": response}))
    }

    fn get_malformed_event(&self) -> &'static str {
        "event: response.output_text.delta\ndata: {\"type\": \"response.outp\n\n"
    }
}
