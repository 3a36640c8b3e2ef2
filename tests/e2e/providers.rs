//! Model providers: the predefined ones and their quirks, mock models, images, caching and the network.

mod images;
mod mock_models;
mod network;
mod ollama;
mod predefined;
mod prompt_cache;
mod recovery;
mod settings;

use sa_tests::mock_model::{HandlerResponse, HandlerServer, ReceivedRequest};
use sa_tests::*;

use crate::support::assert_contains;

/// Returns an environment for the native runner, without a key or a model.
fn create_native_environment() -> TestEnvironment {
    let mut env = TestEnvironment::new();
    env.set_variable("SA_RUNNER", "native");
    env.set_variable("SA_NATIVE_RETRY_MS", "0");
    env
}

/// Returns an environment whose default model, `test/model`, is on `server` with `api`.
fn create_server_environment(server: &HandlerServer, api: &str) -> TestEnvironment {
    let mut env = create_native_environment();
    let url = server.get_url();
    env.add_config(&format!("providers.test.api = '{api}'\nproviders.test.base_url = '{url}/v1'"));
    env.set_variable("SA_MODEL", "test/model");
    env
}

/// Runs `sa-launch -w --json`, and returns the record.
#[track_caller]
fn run_to_record(env: &TestEnvironment, args: &[&str]) -> Value {
    env.run_command("sa-launch", ["-w", "--json"].iter().chain(args)).parse_json()
}

#[track_caller]
fn assert_answer(env: &TestEnvironment, args: &[&str], expected_answer: &str) -> Value {
    let record = run_to_record(env, args);
    assert!(record["result"] == expected_answer, "{args:.200?}: {record}");
    record
}

#[track_caller]
fn assert_failure(
    env: &TestEnvironment,
    args: &[&str],
    expected_reason: &str,
    expected_text: &str,
) {
    let record = run_to_record(env, args);
    assert!(record["reason"] == expected_reason, "{args:.200?}: {record}");
    assert_contains(record["error"].as_str().unwrap(), expected_text);
}

fn build_error_response(status: u16, message: &str) -> HandlerResponse {
    HandlerResponse::Error { status, body: json!({"error": {"message": message}}) }
}

/// Returns a chat completion of one chunk.
fn build_chat_reply(delta: Value, finish_reason: &str) -> HandlerResponse {
    let choice = json!({"delta": delta, "finish_reason": finish_reason});
    HandlerResponse::Events(vec![json!({"choices": [choice]})])
}

fn build_chat_answer(text: &str) -> HandlerResponse {
    build_chat_reply(json!({"content": text}), "stop")
}

/// Returns a Messages API reply with one content `block`.
fn build_messages_reply(block: Value, stop_reason: &str) -> HandlerResponse {
    HandlerResponse::Events(vec![
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}}),
    ])
}

/// Returns a Responses API reply with `items`.
fn build_responses_reply(items: &[Value]) -> HandlerResponse {
    let mut events = Vec::new();
    for item in items {
        events.push(json!({"type": "response.output_item.done", "item": item}));
    }
    events.push(json!({"type": "response.completed", "response": {"output": items}}));
    HandlerResponse::Events(events)
}

fn build_responses_answer(text: &str) -> HandlerResponse {
    let content = json!([{"type": "output_text", "text": text}]);
    build_responses_reply(&[json!({"type": "message", "content": content})])
}

fn get_messages(request: &ReceivedRequest) -> &[Value] {
    request.body["messages"].as_array().unwrap()
}
