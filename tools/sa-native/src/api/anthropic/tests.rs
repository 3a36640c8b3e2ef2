//! Replays Messages API streams, and checks the requests that follow them.

use std::assert_matches;

use sa_model::{ModelApi, RecoveryAction};
use serde_json::{Value, json};

use crate::api::anthropic::decoder::MessagesDecoder;
use crate::api::anthropic::request::encode_body;
use crate::api::decoder::StreamDecoder;
use crate::api::error::ApiError;
use crate::api::replay::*;
use crate::message::fixtures::*;
use crate::message::{Message, StopReason};

const TOOL_CALL_STREAM: &str = r#"
event: message_start
data: {"type":"message_start","message":{"usage":{"input_tokens":10,"output_tokens":1,"cache_read_input_tokens":30,"cache_creation_input_tokens":40}}}

data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","extra":1}}

data: {"type":"ping"}

data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"h"}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"m"}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}

data: {"type":"content_block_stop","index":0}

data: {"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}

data: {"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Listing."}}

data: {"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a.1","name":"ls","input":{}}}

data: {"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"limit\":"}}

data: {"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":" 1}"}}

data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":20}}

data: {"type":"message_stop"}
"#;

fn replay_messages(events: &[Value]) -> ReplayResult {
    replay_events(MessagesDecoder::default(), events)
}

#[test]
fn stream_yields_deltas_tool_call_and_usage() {
    let result = replay_stream(MessagesDecoder::default(), TOOL_CALL_STREAM);
    let expected_deltas =
        ["Thinking:h", "Thinking:m", "Text:Listing.", r#"ToolCall:{"limit":"#, "ToolCall: 1}"];
    assert_eq!(result.deltas, expected_deltas);
    assert_eq!(result.format_tool_calls(), [r#"a.1 ls {"limit": 1}"#]);
    assert_eq!(result.get_token_counts(), [10, 20, 30, 40]);
    assert_matches!(result.stop_reason, Ok(StopReason::ToolUse));
}

#[test]
fn next_request_has_unchanged_thinking_and_cache_breakpoints() {
    let messages = [
        build_user_message("task"),
        Message::Assistant(replay_stream(MessagesDecoder::default(), TOOL_CALL_STREAM).reply),
        build_tool_result("a.1", "output"),
        build_text_reply(" "),
        build_user_message("steer"),
    ];
    let cache = json!({"type": "ephemeral"});
    let expected = json!({
        "model": "claude-haiku-4-5",
        "stream": true,
        "max_tokens": 8000,
        "thinking": {"type": "enabled", "budget_tokens": 6000},
        "tools": [{"name": "ls", "description": "List", "input_schema": {}}],
        "system": [{"type": "text", "text": "system", "cache_control": cache}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "task", "cache_control": cache}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "hm", "extra": 1, "signature": "s"},
                {"type": "text", "text": "Listing."},
                {"type": "tool_use", "id": "a_1", "name": "ls", "input": {"limit": 1}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a_1", "content": "output", "is_error": false},
                {"type": "text", "text": "steer", "cache_control": cache},
            ]},
        ],
    });
    let model = build_model(ModelApi::Anthropic, "claude-haiku-4-5");
    assert_eq!(encode_conversation(encode_body, &model, &messages), expected.to_string());
}

#[test]
fn ping_is_activity_only_during_thinking() {
    let count_ping_deltas = |block_type: &str| {
        let mut decoder = MessagesDecoder::default();
        let mut delta_count = 0;
        let start = json!({"type": "content_block_start", "content_block": {"type": block_type}});
        for event in [start, json!({"type": "ping"})] {
            decoder
                .decode_event(event.to_string().as_bytes(), &mut |_, _| delta_count += 1)
                .unwrap();
        }
        delta_count
    };
    assert_eq!([count_ping_deltas("thinking"), count_ping_deltas("text")], [1, 0]);
}

#[test]
fn null_and_mistyped_fields_are_ignored() {
    let result = replay_messages(&[
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 5}}, "error": null}),
        json!({"type": 7}),
        json!({"type": "content_block_start", "content_block": {"type": "text", "text": null}}),
        json!({"type": "content_block_start", "index": 0, "content_block": null}),
        json!({"type": "content_block_start", "index": 1, "content_block": {"type": "unknown"}}),
        json!({"type": "content_block_delta", "index": "x", "delta": {"text": "a", "thinking": 1}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": null}),
        json!({"type": "message_delta", "delta": [], "usage": {"input_tokens": 1.5}}),
    ]);
    assert_eq!(result.reply.join_text(), "a");
    assert_eq!(result.get_token_counts(), [5, 0, 0, 0]);
    assert_matches!(result.stop_reason, Ok(StopReason::EndTurn));
}

#[test]
fn incomplete_or_inconsistent_stream_fails() {
    let replay_event = |event| replay_messages(&[event]).stop_reason;
    assert_matches!(replay_event(json!({"type": "message_stop"})), Err(ApiError::IncompleteStream));
    assert_matches!(replay_event(json!([])), Err(ApiError::MalformedEvent(_)));
    assert_matches!(
        replay_event(json!({"type": "content_block_delta", "index": 3})),
        Err(ApiError::MissingBlockStart { index: 3 })
    );
    assert_matches!(
        replay_event(json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}})),
        Err(ApiError::UnexpectedStopReason { .. })
    );
    assert_matches!(
        replay_event(json!({"type": "error", "error": {"type": "overloaded_error"}})),
        Err(ApiError::Provider(error)) if error.recovery == RecoveryAction::WaitForCapacity
    );
}
