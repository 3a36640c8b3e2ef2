//! Replays chat completion streams, and checks the requests that follow them.

use std::assert_matches;

use sa_model::{ModelApi, OutputLimitField};
use serde_json::{Value, json};

use crate::api::chat::decoder::ChatDecoder;
use crate::api::chat::request::encode_body;
use crate::api::error::ApiError;
use crate::api::replay::*;
use crate::message::fixtures::*;
use crate::message::{Message, Reply, StopReason};

const TOOL_CALL_STREAM: &str = r#"
: PROCESSING

data: {"choices":[{"index":0,"delta":{"role":"assistant","content":null,"reasoning_content":"hm","reasoning":"hm"},"finish_reason":null}],"usage":null}

data: {"choices":[{"index":0,"delta":{"content":"Listing."},"finish_reason":""}]}

data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"ls","arguments":""},"extra_content":{"signature":"s"}}]}}]}

data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":null,"function":{"name":null,"arguments":"{\"limit\": 1}"}}]}}]}

data: {"choices":[{"index":0,"delta":{},"finish_reason":"tool_calls"}]}

data: {"choices":[],"usage":{"prompt_tokens":80,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":30,"cache_write_tokens":40}}}

data: [DONE]
"#;

fn replay_choices(choices: impl IntoIterator<Item = Value>) -> ReplayResult {
    let chunks: Vec<Value> =
        choices.into_iter().map(|choice| json!({"choices": [choice]})).collect();
    replay_events(ChatDecoder::default(), &chunks)
}

fn replay_deltas(deltas: &[Value], finish_reason: &str) -> ReplayResult {
    let choices = deltas.iter().map(|delta| json!({"delta": delta}));
    replay_choices(choices.chain([json!({"finish_reason": finish_reason})]))
}

fn build_call_delta(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
}

/// Encodes `reply`, which the model `author` generated, for the model `test/chat`.
fn encode_reply(reply: &Reply, author: &str) -> Value {
    let messages = [Message::Assistant(Reply { model: author.into(), ..reply.clone() })];
    let model = build_model(ModelApi::ChatCompletions, "chat");
    let body = encode_conversation(encode_body, &model, &messages);
    serde_json::from_str::<Value>(&body).unwrap()["messages"][1].take()
}

#[test]
fn stream_yields_deltas_tool_call_and_usage() {
    let result = replay_stream(ChatDecoder::default(), TOOL_CALL_STREAM);
    assert_eq!(result.deltas, ["Thinking:hm", "Text:Listing.", r#"ToolCall:{"limit": 1}"#]);
    assert_eq!(result.format_tool_calls(), [r#"a ls {"limit": 1}"#]);
    assert_eq!(result.get_token_counts(), [10, 20, 30, 40]);
    assert_matches!(result.stop_reason, Ok(StopReason::ToolUse));
}

#[test]
fn next_request_has_reasoning_and_call_signature() {
    let mut model = build_model(ModelApi::ChatCompletions, "chat");
    let mut reply = replay_stream(ChatDecoder::default(), TOOL_CALL_STREAM).reply;
    reply.model = model.to_string();
    let messages =
        [build_user_message("task"), Message::Assistant(reply), build_tool_result("a", "output")];

    let call = json!({
        "id": "a",
        "type": "function",
        "function": {"name": "ls", "arguments": r#"{"limit":1}"#},
        "extra_content": {"signature": "s"},
    });
    let function = json!({"name": "ls", "description": "List", "parameters": {}});
    let expected = json!({
        "model": "chat",
        "stream": true,
        "stream_options": {"include_usage": true},
        "max_tokens": 8000,
        "reasoning_effort": "high",
        "tools": [{"type": "function", "function": function}],
        "messages": [
            {"role": "system", "content": "system"},
            {"role": "user", "content": "task"},
            {"role": "assistant", "content": "Listing.", "tool_calls": [call], "reasoning_content": "hm"},
            {"role": "tool", "tool_call_id": "a", "content": "output"},
        ],
    });
    assert_eq!(encode_conversation(encode_body, &model, &messages), expected.to_string());

    model.quirks.output_limit_field = OutputLimitField::MaxCompletionTokens;
    let expected = expected.to_string().replace("max_tokens", "max_completion_tokens");
    assert_eq!(encode_conversation(encode_body, &model, &messages), expected);
}

#[test]
fn calls_are_distinguished_by_index_or_else_by_id() {
    let interleaved_deltas = [
        build_call_delta(Some(0), "a", "ls", "{"),
        build_call_delta(Some(1), "b", "read", "{}"),
        build_call_delta(Some(0), "", "", "}"),
    ];
    let unindexed_deltas = [
        build_call_delta(None, "a", "ls", "{"),
        build_call_delta(None, "", "", "}"),
        build_call_delta(None, "b", "read", "{}"),
    ];
    for deltas in [interleaved_deltas, unindexed_deltas] {
        assert_eq!(replay_deltas(&deltas, "stop").format_tool_calls(), ["a ls {}", "b read {}"]);
    }
}

#[test]
fn calls_without_index_or_id_are_split_after_complete_arguments() {
    let deltas = [
        build_call_delta(None, "", "read", r#"{"a":"#),
        build_call_delta(None, "", "read", "{}}"),
        build_call_delta(None, "", "read", "{}"),
        build_call_delta(None, "", "ls", ""),
    ];
    let reply = replay_deltas(&deltas, "stop").reply;
    let arguments = Vec::from_iter(reply.iter_tool_calls().map(|call| call.arguments.as_str()));
    assert_eq!(arguments, [r#"{"a":{}}"#, "{}", ""]);
}

#[test]
fn missing_and_duplicate_call_ids_are_replaced() {
    let deltas = [
        build_call_delta(Some(0), "a", "ls", ""),
        build_call_delta(Some(1), "a", "ls", ""),
        build_call_delta(Some(2), "", "ls", ""),
    ];
    let reply = replay_deltas(&deltas, "stop").reply;
    assert_eq!(Vec::from_iter(reply.iter_tool_calls().map(|call| call.id.len())), [1, 9, 9]);
}

#[test]
fn reasoning_details_are_merged_and_sent_only_to_same_model() {
    let build_detail =
        |key: &str, text: &str| json!({"type": "reasoning.text", "index": 0, key: text});
    let encrypted_detail = build_detail("data", "x");
    let deltas = [
        json!({"reasoning_details": [build_detail("text", "h"), build_detail("text", "m")]}),
        json!({"reasoning_details": [null, build_detail("signature", "s"), encrypted_detail]}),
        build_call_delta(None, "a", "ls", "{}"),
    ];
    let reply = replay_deltas(&deltas, "tool_calls").reply;

    let merged_detail =
        json!({"type": "reasoning.text", "index": 0, "text": "hm", "signature": "s"});
    let expected = json!([merged_detail, encrypted_detail]);
    assert_eq!(encode_reply(&reply, "test/chat")["reasoning_details"], expected);
    assert_eq!(encode_reply(&reply, "test/other").get("reasoning_details"), None);
}

#[test]
fn text_reply_is_sent_back_with_reasoning() {
    let reply = replay_deltas(&[json!({"reasoning_content": "hm", "content": "42"})], "stop").reply;
    let expected = json!({"role": "assistant", "content": "42", "reasoning_content": "hm"});
    assert_eq!(encode_reply(&reply, "test/chat"), expected);
}

#[test]
fn text_in_array_of_parts_is_added_to_answer() {
    let thinking_part = json!({"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]});
    let deltas = [
        json!({"content": [thinking_part, {"type": "text", "text": "Not"}]}),
        json!({"content": " safe"}),
    ];
    assert_eq!(replay_deltas(&deltas, "stop").reply.join_text(), "Not safe");
}

#[test]
fn null_and_mistyped_fields_are_ignored() {
    let call = json!({"index": "0", "id": "a", "function": {"name": "ls", "arguments": {"b": 1}}});
    let chunks = [
        json!({"choices": null, "usage": {"prompt_tokens": 5, "prompt_tokens_details": null}}),
        json!({"choices": [{"delta": {"content": 7, "refusal": null, "tool_calls": {}}}]}),
        json!({"choices": [{"delta": ["text"], "finish_reason": 1, "error": null}], "usage": []}),
        json!({"choices": [{"delta": {"content": "a", "reasoning": {}, "tool_calls": [call]}}]}),
        json!({"choices": [{"delta": null, "finish_reason": "stop"}]}),
    ];
    let result = replay_events(ChatDecoder::default(), &chunks);
    assert_eq!(result.reply.join_text(), "a");
    assert_eq!(result.format_tool_calls(), [r#"a ls {"b":1}"#]);
    assert_eq!(result.get_token_counts(), [5, 0, 0, 0]);
    assert_matches!(result.stop_reason, Ok(StopReason::EndTurn));
}

#[test]
fn trailing_stop_hides_neither_truncation_nor_error() {
    let result =
        replay_choices([json!({"finish_reason": "length"}), json!({"finish_reason": "stop"})]);
    assert_matches!(result.stop_reason, Ok(StopReason::OutputLimit));

    let result = replay_choices([json!({"finish_reason": "stop", "error": {"message": "down"}})]);
    assert_matches!(result.stop_reason, Err(ApiError::Provider(error)) if error.message == "500: down");
}

#[test]
fn filtered_refused_or_unfinished_reply_fails() {
    let replay_delta = |delta, finish_reason| replay_deltas(&[delta], finish_reason).stop_reason;
    assert_matches!(
        replay_delta(json!({"content": "So"}), "content_filter"),
        Err(ApiError::UnexpectedStopReason { .. })
    );
    assert_matches!(replay_delta(json!({"refusal": "No"}), "stop"), Err(ApiError::Refusal { .. }));
    assert_matches!(replay_delta(json!({"content": "So"}), ""), Err(ApiError::IncompleteStream));
}
