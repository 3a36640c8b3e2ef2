//! Tests of the RPC protocol. The transcripts were recorded from sa-native 0.1.0, as [`crate::replay`] describes.

use crate::pi::protocol::{Dialect, RequestedSettings, RpcProtocol};
use crate::replay::{TestConnection, replay_transcript};

const REPLY_USAGE: &str = "usage 100+20 $0.0002 context 120";

/// Returns the events of the transcript `name` that follow the delivery of the task.
fn replay_task(name: &str) -> Vec<String> {
    let model = Some("openai/test-small".into());
    let protocol =
        RpcProtocol::new(Dialect::Native, RequestedSettings { model, ..Default::default() });
    let mut events = replay_transcript(TestConnection::new(protocol), name);
    assert_eq!(events[1..3], ["model openai/test-small", "delivered aaaaaaaaaa"]);
    events.split_off(3)
}

#[test]
fn plain_reply_becomes_answer() {
    assert_eq!(replay_task("native/answer"), ["delta 'hello'", "answer 'hello'", REPLY_USAGE]);
}

#[test]
fn tool_call_is_reported_between_replies() {
    let expected = [
        "tool calls ''",
        REPLY_USAGE,
        r#"call read {"path":"notes.txt"}"#,
        "result read '1\tfile content'",
        "delta 'done'",
        "answer 'done'",
        REPLY_USAGE,
    ];
    assert_eq!(replay_task("native/tool_call"), expected);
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
    assert_eq!(replay_task("native/steer"), expected);
}

#[test]
fn http_401_fails_reply_as_auth() {
    assert_eq!(replay_task("native/provider_error"), ["failed as auth ''", "usage 0+0 $0.0000"]);
}

#[test]
fn truncated_reply_fails_as_length() {
    let expected = ["delta 'partial'", "failed as length 'partial'", REPLY_USAGE];
    assert_eq!(replay_task("native/truncated_reply"), expected);
}
