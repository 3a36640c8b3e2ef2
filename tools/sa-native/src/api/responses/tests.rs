//! Replays Responses API streams, and checks the requests that follow them.

use std::assert_matches;

use sa_model::ModelApi;
use serde_json::{Value, json};

use crate::api::error::ApiError;
use crate::api::replay::*;
use crate::api::responses::decoder::ResponsesDecoder;
use crate::api::responses::request::encode_body;
use crate::message::fixtures::*;
use crate::message::{Message, StopReason};

const TOOL_CALL_STREAM: &str = r#"
event: response.created
data: {"type":"response.created","response":{"status":"in_progress","error":null,"output":[],"usage":null}}

data: {"type":"response.reasoning_summary_text.delta","delta":"hm"}

data: {"type":"response.output_item.done","item":{"id":"r","type":"reasoning","status":"completed","summary":[],"encrypted_content":"x"}}

data: {"type":"response.output_item.done","item":{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"Checking."}]}}

data: {"type":"response.output_text.delta","delta":"Listing."}

data: {"type":"response.output_item.done","item":{"type":"message","phase":"final_answer","content":[{"type":"output_text","text":"Listing."}]}}

data: {"type":"response.function_call_arguments.delta","delta":"{\"limit\": 1}"}

data: {"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"ls","arguments":"{\"limit\": 1}"}}

data: {"type":"response.completed","response":{"status":"completed","output":[{"type":"function_call"}],"usage":{"input_tokens":40,"output_tokens":20,"input_tokens_details":{"cached_tokens":30}}}}
"#;

fn replay_responses(events: &[Value]) -> ReplayResult {
    replay_events(ResponsesDecoder::new(None), events)
}

#[test]
fn stream_yields_deltas_tool_call_and_usage() {
    let result = replay_stream(ResponsesDecoder::new(None), TOOL_CALL_STREAM);
    assert_eq!(result.deltas, ["Thinking:hm", "Text:Listing.", r#"ToolCall:{"limit": 1}"#]);
    assert_eq!(result.format_tool_calls(), [r#"a ls {"limit": 1}"#]);
    assert_eq!(result.get_token_counts(), [10, 20, 30, 0]);
    assert_matches!(result.stop_reason, Ok(StopReason::ToolUse));
}

#[test]
fn next_request_has_unchanged_output_items() {
    let reply = replay_stream(ResponsesDecoder::new(None), TOOL_CALL_STREAM).reply;
    assert_eq!(reply.join_text(), "Listing.");
    let messages =
        [build_user_message("task"), Message::Assistant(reply), build_tool_result("a", "output")];

    let build_output = |phase: &str, text: &str| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let expected = json!({
        "model": "gpt",
        "stream": true,
        "store": false,
        "max_output_tokens": 8000,
        "reasoning": {"effort": "high", "summary": "auto"},
        "tools": [
            {"type": "function", "name": "ls", "description": "List", "parameters": {}, "strict": false},
        ],
        "input": [
            {"type": "message", "role": "system", "content": [{"type": "input_text", "text": "system"}]},
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "task"}]},
            {"id": "r", "type": "reasoning", "status": "completed", "summary": [], "encrypted_content": "x"},
            build_output("commentary", "Checking."),
            build_output("final_answer", "Listing."),
            {"type": "function_call", "call_id": "a", "name": "ls", "arguments": r#"{"limit": 1}"#},
            {"type": "function_call_output", "call_id": "a", "output": "output"},
        ],
    });
    let model = build_model(ModelApi::Responses, "gpt");
    assert_eq!(encode_conversation(encode_body, &model, &messages), expected.to_string());
}

#[test]
fn openai_request_has_cache_key_and_breakpoints_from_gpt_5_6() {
    let encode_task = |model_id: &str, task: &str| {
        let mut model = build_model(ModelApi::Responses, model_id);
        model.quirks.accepts_cache_hints = true;
        let message = build_user_message(&format!("<file path=\"a\">\nshared\n</file>\n\n{task}"));
        let body = encode_conversation(encode_body, &model, &[message]);
        serde_json::from_str::<Value>(&body).unwrap()
    };

    let body = encode_task("gpt-6-sol", "one");
    assert_eq!(body["input"][1]["content"][0]["prompt_cache_breakpoint"]["mode"], "explicit");
    assert_eq!(body["input"][1]["content"][1], json!({"type": "input_text", "text": "one"}));
    assert!(body["prompt_cache_key"].is_string());
    assert_eq!(body["prompt_cache_key"], encode_task("gpt-6-sol", "two")["prompt_cache_key"]);
    assert!(!encode_task("gpt-4o-2024-08-06", "one").to_string().contains("breakpoint"));
}

#[test]
fn completed_reply_at_output_limit_is_truncated() {
    let event = json!({"type": "response.completed", "response": {"usage": {"output_tokens": 2}}});
    let result = replay_events(ResponsesDecoder::new(Some(2)), &[event]);
    assert_matches!(result.stop_reason, Ok(StopReason::OutputLimit));
}

#[test]
fn response_object_overrides_completed_event_type() {
    let incomplete_response =
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}});
    for (response, expected) in [
        (incomplete_response, StopReason::OutputLimit),
        (json!({"output": [{"type": "function_call"}]}), StopReason::ToolUse),
    ] {
        let event = json!({"type": "response.completed", "response": response});
        assert_eq!(replay_responses(&[event]).stop_reason.unwrap(), expected);
    }
}

#[test]
fn null_and_mistyped_fields_are_ignored() {
    let result = replay_responses(&[
        json!({"type": null, "response": {"usage": {"input_tokens": 5, "output_tokens": "7"}}}),
        json!({"type": "response.output_item.done", "item": null}),
        json!({"type": "response.output_item.done", "item": {"type": "reasoning", "id": "r"}}),
        json!({"type": "response.output_text.delta", "delta": {"text": "x"}}),
        json!({"type": "output_text.delta", "delta": "a"}),
        json!({"type": "response.completed", "response": {"status": 1, "output": null}}),
    ]);
    assert_eq!(result.reply.blocks.len(), 1);
    assert_eq!(result.reply.join_text(), "a");
    assert_eq!(result.get_token_counts(), [5, 0, 0, 0]);
    assert_matches!(result.stop_reason, Ok(StopReason::EndTurn));
}

#[test]
fn error_event_or_refusal_fails_reply() {
    let error = json!({"code": "rate_limit_exceeded", "message": "slow"});
    let refusal = json!({"type": "message", "content": [{"refusal": "no"}]});
    for (event, expected) in [
        (
            json!({"type": "response.failed", "response": {"error": error}}),
            "429: slow (rate_limit_exceeded)",
        ),
        (json!({"type": "error", "code": null, "message": "down"}), "500: down (error)"),
        (json!({"type": "response.output_item.done", "item": refusal}), "the model refused: no"),
    ] {
        assert_eq!(replay_responses(&[event]).stop_reason.unwrap_err().to_string(), expected);
    }
}

#[test]
fn stream_without_final_event_keeps_partial_text() {
    let result = replay_responses(&[json!({"type": "response.output_text.delta", "delta": "a"})]);
    assert_eq!(result.reply.join_text(), "a");
    assert_matches!(result.stop_reason, Err(ApiError::IncompleteStream));
}
