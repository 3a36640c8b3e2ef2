//! Tests of the RPC protocol. The transcripts were recorded from pi 1.12.0, as [`crate::replay`] describes.

use sa_store::MessageTiming;
use serde_json::json;

use crate::pi::protocol::{Dialect, RequestedSettings, RpcProtocol};
use crate::replay::{
    TestConnection, assert_tolerates_invalid_values, read_transcript, replay_transcript,
};

fn create_connection() -> TestConnection {
    TestConnection::new(RpcProtocol::new(Dialect::Pi, RequestedSettings::default()))
}

/// Returns a connection whose first prompt has started an agent loop.
fn create_running_connection() -> TestConnection {
    let mut connection = create_connection();
    let transcript = read_transcript("pi/answer");
    connection.skip_lines(transcript.lines().take_while(|line| !line.contains("agent_start")));
    connection
}

/// Returns the events of the transcript `name` that follow the delivery of the task.
fn replay_task(name: &str) -> Vec<String> {
    let mut events = replay_transcript(create_connection(), name);
    let startup_events: Vec<String> = events.drain(..3).collect();
    let session = "session /home/user/.local/state/sa/runs/rrrrrrrrrr/conversation.jsonl";
    assert_eq!(startup_events, [session, "model test/test-small", "delivered aaaaaaaaaa"]);
    events
}

const REPLY_USAGE: &str = "usage 100+20 $0.0002 context 120";

#[test]
fn plain_reply_becomes_answer() {
    assert_eq!(replay_task("pi/answer"), ["delta 'hello'", "answer 'hello'", REPLY_USAGE]);
}

#[test]
fn tool_call_is_reported_between_replies() {
    let expected = [
        "tool calls ''",
        REPLY_USAGE,
        r#"call read {"path":"notes.txt"}"#,
        "result read 'file content'",
        "delta 'done'",
        "answer 'done'",
        REPLY_USAGE,
    ];
    assert_eq!(replay_task("pi/tool_call"), expected);
}

#[test]
fn steer_is_delivered_after_current_reply() {
    let expected = [
        "delta 'first'",
        "answer 'first'",
        REPLY_USAGE,
        "delivered bbbbbbbbbb",
        "delta 'second'",
        "answer 'second'",
        REPLY_USAGE,
    ];
    assert_eq!(replay_task("pi/steer"), expected);
}

#[test]
fn http_401_fails_reply_as_auth() {
    assert_eq!(replay_task("pi/provider_error"), ["failed as auth ''", "usage 0+0 $0.0000"]);
}

#[test]
fn connection_stays_busy_during_retry() {
    let events = replay_task("pi/retry");
    assert_eq!(events[0], "failed as provider ''");
    assert!(events[2].starts_with("diagnostic retrying after 500"), "{events:?}");
    assert_eq!(events[3..], ["delta 'recovered'", "answer 'recovered'", REPLY_USAGE]);
}

#[test]
fn truncated_reply_fails_as_length() {
    let expected = ["delta 'partial'", "failed as length 'partial'", REPLY_USAGE];
    assert_eq!(replay_task("pi/truncated_reply"), expected);
}

#[test]
fn aborted_reply_is_not_an_answer() {
    assert_eq!(replay_task("pi/abort")[..2], ["delta 'first'", "failed as provider 'first'"]);
}

#[test]
fn invalid_field_causes_no_hang_or_false_answer() {
    for name in ["pi/answer", "pi/provider_error", "pi/truncated_reply"] {
        assert_tolerates_invalid_values(create_connection, name);
    }
}

#[test]
fn task_is_not_sent_when_pi_selects_other_model() {
    let requested = RequestedSettings { model: Some("large".into()), ..Default::default() };
    let mut connection = TestConnection::new(RpcProtocol::new(Dialect::Pi, requested));
    connection.send_prompt("aaaaaaaaaa", "task", MessageTiming::Steer);
    connection.take_sent_messages();

    let state = json!({ "model": { "provider": "test", "id": "test-large" } });
    connection.handle_message(json!({ "type": "response", "command": "get_state", "data": state }));
    connection.handle_message(json!({ "type": "response", "command": "get_commands" }));
    assert!(connection.take_events()[0].starts_with("fatal model: "));
    assert!(connection.take_sent_messages().is_empty());
}

#[test]
fn prompt_is_escaped_when_it_names_slash_command() {
    let mut connection = create_connection();
    let commands = json!({ "commands": [{ "name": null }, { "name": "mcp" }] });
    connection.handle_message(json!({ "type": "response", "command": "get_state" }));
    connection
        .handle_message(json!({ "type": "response", "command": "get_commands", "data": commands }));
    connection.take_sent_messages();

    connection.send_prompt("aaaaaaaaaa", "/mcp list", MessageTiming::FollowUp);
    let expected = json!({
        "id": "aaaaaaaaaa", "type": "prompt", "message": " /mcp list", "streamingBehavior": "followUp",
    });
    assert_eq!(connection.take_sent_messages(), [expected]);
}

#[test]
fn abort_waits_for_response_to_prompt() {
    let mut connection = create_running_connection();
    connection.send_prompt("bbbbbbbbbb", "steer", MessageTiming::Steer);
    connection.request_abort();
    assert_eq!(connection.take_sent_messages().len(), 1);

    connection.handle_message(json!({ "type": "response", "command": "prompt", "error": "busy" }));
    assert_eq!(connection.take_events(), ["diagnostic the agent rejected a message: busy"]);
    let expected = [
        json!({ "id": "clear", "type": "clear_queue" }),
        json!({ "id": "abort", "type": "abort" }),
    ];
    assert_eq!(connection.take_sent_messages(), expected);
}

#[test]
fn only_blocking_ui_requests_are_cancelled() {
    let mut connection = create_running_connection();
    for method in ["notify", "confirm"] {
        connection.handle_message(
            json!({ "type": "extension_ui_request", "id": method, "method": method }),
        );
    }
    let expected = json!({ "type": "extension_ui_response", "id": "confirm", "cancelled": true });
    assert_eq!(connection.take_sent_messages(), [expected]);
}
