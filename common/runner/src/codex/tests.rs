//! Tests of the app server protocol. The transcripts were recorded from Codex 0.177.4, as [`crate::replay`]
//! describes.

use std::path::Path;

use sa_config::ThinkingLevel;
use sa_store::{AgentRequest, ToolSet};
use serde_json::json;

use crate::codex::handshake::HandshakeSettings;
use crate::codex::mcp::McpServerConfig;
use crate::codex::protocol::{AppServerProtocol, ReasoningEffort};
use crate::codex::thread::{ThreadParams, ThreadSource};
use crate::replay::{
    TestConnection, assert_tolerates_invalid_values, read_transcript, replay_transcript,
};

const REPLY_USAGE: &str = "usage 100+20 context 120";

/// Returns a connection with the settings of the recordings, and `effort`.
fn create_connection_with_effort(effort: ReasoningEffort) -> TestConnection {
    let agent = AgentRequest {
        runner: "codex".into(),
        program: "codex".into(),
        model: None,
        fallback_models: Vec::new(),
        thinking: None,
        system_prompt: Some("Be brief.".into()),
        appended_system_prompt: None,
        project_context: true,
        skills: None,
        extensions: Vec::new(),
        extra_directories: Vec::new(),
        fork_source: None,
        ephemeral: false,
        base_url_digest: None,
        images: Vec::new(),
    };
    let granted_tools = ToolSet::from_iter(["read"]);
    let source = ThreadSource::New { experimental_raw_events: true };
    let codex_directory = Path::new("/home/user/.codex");
    let settings = HandshakeSettings {
        api_key: None,
        keeps_user_instructions: false,
        working_directory: "/project".into(),
        thread_params: ThreadParams::new(
            source,
            None,
            &agent,
            None,
            &granted_tools,
            codex_directory,
        ),
        granted_tools,
        attached_server: None,
        environment: None,
    };
    TestConnection::new(AppServerProtocol::new(settings, effort))
}

fn create_connection() -> TestConnection {
    create_connection_with_effort(ReasoningEffort::Unspecified)
}

/// Returns a connection in the turn `uuid-3` of the thread `uuid-2`.
fn create_running_connection(effort: ReasoningEffort) -> TestConnection {
    let mut connection = create_connection_with_effort(effort);
    let transcript = read_transcript("codex/answer");
    connection.skip_lines(transcript.lines().take_while(|line| !line.contains("item/started")));
    connection
}

/// Returns the events of the transcript `name` that follow the delivery of the task.
fn replay_task(name: &str) -> Vec<String> {
    let mut events = replay_transcript(create_connection(), name);
    assert_eq!(events[..3], ["session uuid-2", "model test-small", "delivered aaaaaaaaaa"]);
    events.split_off(3)
}

#[test]
fn plain_reply_becomes_answer_when_turn_completes() {
    assert_eq!(replay_task("codex/answer"), ["delta 'hello'", REPLY_USAGE, "answer 'hello'"]);
}

#[test]
fn reply_with_tool_call_ends_after_its_result() {
    let expected = [
        r#"call exec_command /bin/bash -c "cat 'notes.txt'""#,
        "result exec_command 'file content'",
        "tool calls ''",
        REPLY_USAGE,
        "delta 'done'",
        REPLY_USAGE,
        "answer 'done'",
    ];
    assert_eq!(replay_task("codex/tool_call"), expected);
}

#[test]
fn steer_is_delivered_after_current_reply() {
    let expected = [
        "delta 'first'",
        REPLY_USAGE,
        "answer 'first'",
        "delivered bbbbbbbbbb",
        "delta 'second'",
        REPLY_USAGE,
        "answer 'second'",
    ];
    assert_eq!(replay_task("codex/steer"), expected);
}

#[test]
fn http_401_fails_as_auth_after_retries() {
    let mut events = replay_task("codex/provider_error");
    events.retain(|event| !event.starts_with("diagnostic retrying after Reconnecting"));
    assert_eq!(events, ["failed as auth ''"; 3]);
}

#[test]
fn http_500_ends_with_answer_after_retry() {
    assert_eq!(
        replay_task("codex/retry"),
        ["delta 'recovered'", REPLY_USAGE, "answer 'recovered'"]
    );
}

#[test]
fn truncated_reply_fails_as_length() {
    assert_eq!(
        replay_task("codex/truncated_reply"),
        ["delta 'partial'", "failed as length 'partial'"]
    );
}

#[test]
fn aborted_reply_is_not_an_answer() {
    assert_eq!(replay_task("codex/abort"), ["delta 'first'", "failed as provider ''"]);
}

#[test]
fn invalid_field_causes_no_hang_or_false_answer() {
    for name in ["codex/answer", "codex/truncated_reply"] {
        assert_tolerates_invalid_values(create_connection, name);
    }
}

#[test]
fn handshake_fails_as_auth_when_login_is_missing() {
    let mut connection = create_connection();
    for result in [json!({}), json!({ "account": null, "requiresOpenaiAuth": true }), json!({})] {
        connection.handle_message(json!({ "id": "pending", "result": result }));
    }
    assert!(connection.take_events()[0].starts_with("fatal auth: codex is not logged in"));
}

#[test]
fn server_request_gets_error_response() {
    let mut connection = create_running_connection(ReasoningEffort::Unspecified);
    connection
        .handle_message(json!({ "id": 4, "method": "item/commandExecution/requestApproval" }));
    let error = json!({ "code": -32601, "message": "the client is not interactive" });
    assert_eq!(connection.take_sent_messages(), [json!({ "id": 4, "error": error })]);
}

#[test]
fn notification_of_other_thread_is_ignored() {
    let mut connection = create_running_connection(ReasoningEffort::Unspecified);
    for (thread_id, is_idle) in [("other", false), ("uuid-2", true)] {
        let params =
            json!({ "threadId": thread_id, "turn": { "id": "uuid-3", "status": "completed" } });
        connection.handle_message(json!({ "method": "turn/completed", "params": params }));
        assert_eq!(connection.is_idle(), is_idle);
    }
}

#[test]
fn turn_is_repeated_without_effort_when_model_rejects_it() {
    let mut connection = create_running_connection(ReasoningEffort::Requested(ThinkingLevel::High));
    let error = json!({ "message": "Unsupported parameter: reasoning.effort" });
    let turn = json!({ "id": "uuid-3", "status": "failed", "error": error });
    connection.handle_message(json!({ "method": "turn/completed", "params": { "turn": turn } }));

    let settings = json!({ "model": "test-small", "developer_instructions": "" });
    let params = json!({
        "input": [], "collaborationMode": { "mode": "default", "settings": settings },
        "threadId": "uuid-2", "effort": null,
    });
    let expected = json!({ "id": "turn/start", "method": "turn/start", "params": params });
    assert_eq!(connection.take_sent_messages(), [expected]);
    assert!(!connection.is_idle());
}

#[test]
fn turn_is_repeated_with_nearest_effort_when_model_rejects_its_value() {
    let mut connection =
        create_running_connection(ReasoningEffort::Requested(ThinkingLevel::Xhigh));
    let error = json!({ "message": "Unsupported value 'xhigh' for reasoning.effort" });
    let turn = json!({ "id": "uuid-3", "status": "failed", "error": error });
    connection.handle_message(json!({ "method": "turn/completed", "params": { "turn": turn } }));

    let expected = json!({ "input": [], "threadId": "uuid-2", "effort": "high" });
    assert_eq!(connection.take_sent_messages()[0]["params"], expected);
}

#[test]
fn retry_after_completed_message_is_fatal() {
    let mut connection = create_running_connection(ReasoningEffort::Unspecified);
    let item = json!({ "type": "agentMessage", "text": "half" });
    connection.handle_message(json!({ "method": "item/completed", "params": { "item": item } }));
    let params = json!({ "willRetry": true, "error": { "message": "stream closed" } });
    connection.handle_message(json!({ "method": "error", "params": params }));
    assert_eq!(
        connection.take_events(),
        ["failed as provider 'half'", "fatal provider: stream closed"]
    );
}

#[test]
fn mcp_server_is_limited_to_granted_tools() {
    let granted_tools = ToolSet::from_iter(["mcp__db", "mcp__db__query", "mcp__git__log"]);
    let to_json = |name| json!(McpServerConfig::from_grant(name, &granted_tools));
    assert_eq!(to_json("other"), json!({ "enabled": false }));
    assert_eq!(
        to_json("db"),
        json!({ "required": true, "default_tools_approval_mode": "approve" })
    );
    assert_eq!(
        to_json("git"),
        json!({ "required": true, "default_tools_approval_mode": "approve", "enabled_tools": ["log"] })
    );
}

#[test]
fn usage_limit_has_reset_time_of_exhausted_window() {
    let mut connection = create_running_connection(ReasoningEffort::Unspecified);
    let limits = json!({
        "primary": { "usedPercent": 100, "resetsAt": 4_102_444_800_u64 },
        "secondary": { "usedPercent": 40, "resetsAt": 4_202_444_800_u64 },
    });
    connection.handle_message(
        json!({ "method": "account/rateLimits/updated", "params": { "rateLimits": limits } }),
    );

    let error = json!({ "message": "limit reached", "codexErrorInfo": "usageLimitExceeded" });
    let turn = json!({ "id": "uuid-3", "status": "failed", "error": error });
    connection.handle_message(json!({ "method": "turn/completed", "params": { "turn": turn } }));
    assert_eq!(connection.take_events(), ["failed as quota until 2100-01-01T00:00:00.000000Z ''"]);
}
