//! Tests of the stream-json protocol. The transcripts were recorded from Claude Code 2.1.359, as
//! [`crate::replay`] describes.

use sa_store::{MessageTiming, ToolSet};
use serde_json::json;

use crate::claude::protocol::{StreamProtocol, StreamSettings};
use crate::replay::{
    TestConnection, assert_tolerates_invalid_values, read_transcript, replay_transcript,
};

const REPLY_USAGE: &str = "usage 100+20 context 120";

fn create_connection() -> TestConnection {
    TestConnection::new(StreamProtocol::new(StreamSettings::default()))
}

/// Returns the events of the transcript `name` that follow the first `init` message.
fn replay_task(name: &str) -> Vec<String> {
    let mut events = replay_transcript(create_connection(), name);
    assert_eq!(events[..3], ["delivered aaaaaaaaaa", "session uuid-2", "model claude-haiku-4-5"]);
    events.split_off(3)
}

#[test]
fn plain_reply_becomes_answer_and_cost_follows_turn() {
    let expected = ["delta 'hello'", "answer 'hello'", REPLY_USAGE, "usage 0+0 $0.0002"];
    assert_eq!(replay_task("claude/answer"), expected);
}

#[test]
fn tool_call_starts_before_its_reply_ends() {
    let expected = [
        r#"call Read {"file_path":"notes.txt"}"#,
        "tool calls ''",
        REPLY_USAGE,
        "result Read '1\tfile content\n2'",
        "delta 'done'",
        "answer 'done'",
        REPLY_USAGE,
        "usage 0+0 $0.0004",
    ];
    assert_eq!(replay_task("claude/tool_call"), expected);
}

#[test]
fn connection_stays_busy_until_turn_of_steer_ends() {
    let expected = [
        "delta 'first'",
        "answer 'first'",
        REPLY_USAGE,
        "usage 0+0 $0.0002",
        "delivered bbbbbbbbbb",
        "delta 'second'",
        "answer 'second'",
        REPLY_USAGE,
        "usage 0+0 $0.0002",
    ];
    assert_eq!(replay_task("claude/steer"), expected);
}

#[test]
fn second_http_401_is_fatal() {
    let expected = [
        "failed as auth ''",
        "diagnostic retrying after 401 authentication_failed",
        "failed as auth ''",
        "fatal auth: 401 authentication_failed",
    ];
    assert_eq!(replay_task("claude/provider_error")[..4], expected);
}

#[test]
fn http_500_is_retried() {
    let expected = [
        "failed as provider ''",
        "diagnostic retrying after 500 server_error",
        "delta 'recovered'",
        "answer 'recovered'",
    ];
    assert_eq!(replay_task("claude/retry")[..4], expected);
}

#[test]
fn truncated_reply_is_fatal() {
    let events = replay_task("claude/truncated_reply");
    assert_eq!(events[..3], ["delta 'partial'", "failed as length 'partial'", REPLY_USAGE]);
    assert!(events[3].starts_with("fatal length: "), "{events:?}");
}

#[test]
fn aborted_reply_is_not_an_answer() {
    assert_eq!(replay_task("claude/abort")[..2], ["delta 'first'", "failed as provider 'first'"]);
}

#[test]
fn cost_is_requested_after_each_reply_when_limited() {
    let settings = StreamSettings { has_cost_limit: true, ..StreamSettings::default() };
    let connection = TestConnection::new(StreamProtocol::new(settings));
    let events = replay_transcript(connection, "claude/cost_limit");
    assert_eq!(events[4..], ["answer 'hello'", REPLY_USAGE, "usage 0+0 $0.0002"]);
}

#[test]
fn invalid_field_causes_no_hang_or_false_answer() {
    for name in ["claude/answer", "claude/abort", "claude/truncated_reply"] {
        assert_tolerates_invalid_values(create_connection, name);
    }
}

#[test]
fn follow_up_is_sent_when_previous_prompt_completes() {
    let transcript = read_transcript("claude/answer");
    let mut connection = create_connection();
    connection
        .skip_lines(transcript.lines().take_while(|line| !line.contains(r#""state":"completed""#)));
    connection.send_prompt("bbbbbbbbbb", "next", MessageTiming::FollowUp);
    assert!(connection.take_sent_messages().is_empty());

    connection.handle_message(json!({
        "type": "command_lifecycle", "command_uuid": "61616161-0000-4000-8000-616161616161", "state": "completed",
    }));
    assert_eq!(connection.take_sent_messages().len(), 1);
    assert!(!connection.is_idle());
}

#[test]
fn init_is_checked_for_model_capability_and_servers() {
    let mut connection = TestConnection::new(StreamProtocol::new(StreamSettings {
        requested_model: Some("claude-opus-4".into()),
        granted_tools: ToolSet::from_iter(["mcp__db", "mcp__git"]),
        ..StreamSettings::default()
    }));
    let servers =
        json!([{ "name": "git", "status": "pending" }, { "name": "sa", "status": "failed" }]);
    connection.handle_message(json!({
        "type": "system", "subtype": "init", "model": "claude-haiku-4-5", "mcp_servers": servers,
    }));

    let events = connection.take_events();
    assert!(events[2].starts_with("fatal model: "), "{events:?}");
    let expected = [
        "fatal launch: this version of claude lacks the capability msg_lifecycle_v1; run `claude update`",
        "diagnostic continuing without the MCP server db, which is not available",
        "fatal launch: claude could not start sa-mcp",
    ];
    assert_eq!(events[3..], expected);
}

#[test]
fn result_before_init_fails_as_launch() {
    let mut connection = create_connection();
    connection.handle_message(json!({ "type": "result", "errors": ["No conversation found"] }));
    assert_eq!(connection.take_events(), ["fatal launch: No conversation found"]);
}

#[test]
fn hook_blocks_mcp_tool_that_is_not_granted() {
    let granted_tools = ToolSet::from_iter(["mcp__git__log"]);
    let settings = StreamSettings { granted_tools, ..StreamSettings::default() };
    let mut connection = TestConnection::new(StreamProtocol::new(settings));
    let hooks =
        json!({ "PreToolUse": [{ "matcher": "^mcp__(git)__", "hookCallbackIds": ["guard"] }] });
    let registration = json!({
        "type": "control_request", "request_id": "request-1",
        "request": { "subtype": "initialize", "hooks": hooks },
    });
    assert_eq!(connection.take_sent_messages(), [registration]);

    for (tool_name, decision) in [
        ("mcp__git__log", json!({})),
        ("mcp__git__push", json!({ "decision": "block", "reason": "This tool was not granted." })),
    ] {
        let request = json!({ "subtype": "hook_callback", "input": { "tool_name": tool_name } });
        connection.handle_message(
            json!({ "type": "control_request", "request_id": 7, "request": request }),
        );
        let response = json!({ "subtype": "success", "request_id": 7, "response": decision });
        let expected = json!({ "type": "control_response", "response": response });
        assert_eq!(connection.take_sent_messages(), [expected]);
    }
    assert_eq!(connection.take_events(), ["denied mcp__git__push"]);
}

#[test]
fn usage_limit_has_reset_time_only_while_status_is_rejected() {
    for (status, expected) in [
        ("rejected", "failed as quota until 2100-01-01T00:00:00.000000Z ''"),
        ("allowed_warning", "failed as quota ''"),
    ] {
        let mut connection = create_connection();
        let transcript = read_transcript("claude/answer");
        connection
            .skip_lines(transcript.lines().take_while(|line| !line.contains("message_start")));

        let info = json!({ "status": status, "resetsAt": 4_102_444_800_u64 });
        connection.handle_message(json!({ "type": "rate_limit_event", "rate_limit_info": info }));
        connection.handle_message(json!({
            "type": "result", "is_error": true, "api_error_status": 429, "result": "You've hit your limit",
        }));
        assert_eq!(connection.take_events()[0], expected);
    }
}
