//! Replays the recordings in `transcripts/` through a protocol.
//!
//! Each recording is one `sa-launch --system 'Be brief.' TASK` against `sa-test-model`, with the scratch `HOME`
//! and cleared environment of its `--home` option. `runners.NAME` in config.toml named a wrapper that ran the real
//! CLI and logged both pipes. Afterwards, paths and random ids were replaced with constants, and large fields that
//! sa does not read (tool schemas, settings, timings) were removed or truncated. No line was removed.
//!
//! | Line | Meaning |
//! |---|---|
//! | `prompt ID TEXT`, `abort` | a call from the supervisor, inserted after recording |
//! | `stdin JSON` | what sa wrote to the CLI |
//! | `stdout JSON` | what the CLI printed |
//! | `close` | sa closed the CLI's stdin |

use std::collections::VecDeque;
use std::fs;

use sa_store::MessageTiming;
use serde_json::Value;

use crate::connection::AgentConnection;
use crate::event::{AgentEvent, Prompt, ReplyOutcome};
use crate::protocol::Protocol;

/// The keys that identify a message or its subject. No client can handle a message in which one is invalid.
const IDENTIFYING_KEYS: [&str; 6] = ["type", "subtype", "method", "id", "threadId", "command_uuid"];

/// A connection with helpers to script the CLI's side.
pub struct TestConnection {
    inner: AgentConnection,
}

impl TestConnection {
    pub fn new(protocol: impl Protocol + 'static) -> Self {
        Self { inner: AgentConnection::new(protocol) }
    }

    pub fn send_prompt(&mut self, id: &str, text: &str, timing: MessageTiming) {
        self.inner.send_prompt(Prompt {
            id: id.parse().unwrap(),
            text: text.into(),
            images: Vec::new(),
            timing,
        });
    }

    pub fn request_abort(&mut self) {
        self.inner.request_abort();
    }

    pub fn is_idle(&self) -> bool {
        self.inner.is_idle()
    }

    pub fn handle_message(&mut self, message: Value) {
        self.inner.handle_line(message.to_string().as_bytes());
    }

    pub fn take_sent_messages(&mut self) -> Vec<Value> {
        let text = String::from_utf8(self.inner.take_stdin_bytes()).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the pending events, each formatted as one line.
    pub fn take_events(&mut self) -> Vec<String> {
        self.inner.take_events().iter().map(format_event).collect()
    }

    /// Applies `lines` of a transcript without checks, and discards the resulting messages and events.
    pub fn skip_lines<'a>(&mut self, lines: impl IntoIterator<Item = &'a str>) {
        for line in lines {
            self.apply_line(line);
        }
        self.take_sent_messages();
        self.take_events();
    }

    fn apply_line(&mut self, line: &str) {
        if let Some(message) = line.strip_prefix("stdout ") {
            self.inner.handle_line(message.as_bytes());
        } else if let Some(prompt) = line.strip_prefix("prompt ") {
            let (id, text) = prompt.split_once(' ').unwrap();
            self.send_prompt(id, text, MessageTiming::Steer);
        } else if line == "abort" {
            self.inner.request_abort();
        }
    }
}

/// Reads `transcripts/{name}.txt`.
pub fn read_transcript(name: &str) -> String {
    fs::read_to_string(format!("{}/transcripts/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Asserts that `connection` sends exactly the recorded messages, and is idle when stdin was closed. Returns the
/// events up to the first time that it is idle, which is when a supervisor would accept the outcome.
pub fn replay_transcript(mut connection: TestConnection, name: &str) -> Vec<String> {
    let mut sent_messages = VecDeque::new();
    let mut events = Vec::new();
    let mut has_been_idle = false;
    for line in read_transcript(name).lines() {
        connection.apply_line(line);
        sent_messages.extend(connection.take_sent_messages());
        if let Some(message) = line.strip_prefix("stdin ") {
            assert_eq!(sent_messages.pop_front(), Some(serde_json::from_str(message).unwrap()));
        } else if line == "close" {
            assert!(connection.is_idle(), "{name}: not idle at the end");
        }

        if !has_been_idle {
            events.extend(connection.take_events());
            has_been_idle = connection.is_idle();
        }
    }
    assert!(sent_messages.is_empty(), "{name}: unexpected messages {sent_messages:?}");
    events
}

/// Replays the transcript `name` once for each scalar in its stdout, with that scalar replaced by null or an
/// object. Asserts that the connection always becomes idle, and that a failure never becomes an answer.
pub fn assert_tolerates_invalid_values(create_connection: fn() -> TestConnection, name: &str) {
    let transcript = read_transcript(name);
    let lines: Vec<&str> = transcript.lines().collect();
    let is_answer_expected = ends_with_answer(create_connection(), &lines).unwrap();

    for (index, line) in lines.iter().enumerate() {
        let Some(message) = line.strip_prefix("stdout ") else { continue };
        let message: Value = serde_json::from_str(message).unwrap();
        for pointer in list_scalar_pointers(&message, "") {
            for invalid_value in [Value::Null, serde_json::json!({ "unknown": 1 })] {
                let mut mutated_message = message.clone();
                *mutated_message.pointer_mut(&pointer).unwrap() = invalid_value;
                let mutated_line = format!("stdout {mutated_message}");
                let mut mutated_lines = lines.clone();
                mutated_lines[index] = &mutated_line;

                let Some(has_answer) = ends_with_answer(create_connection(), &mutated_lines) else {
                    panic!("{name}: never idle after {mutated_line}");
                };
                assert!(is_answer_expected || !has_answer, "{name}: answer after {mutated_line}");
            }
        }
    }
}

/// Returns whether the conversation ends with an answer, or `None` if it never ends.
fn ends_with_answer(mut connection: TestConnection, lines: &[&str]) -> Option<bool> {
    let mut has_answer = false;
    for line in lines {
        connection.apply_line(line);
        for event in connection.inner.take_events() {
            match event {
                AgentEvent::FatalError(_) => return Some(false),
                AgentEvent::ReplyEnded { outcome, .. } => {
                    has_answer = outcome == ReplyOutcome::Answer
                }
                _ => {}
            }
        }
        if connection.is_idle() {
            return Some(has_answer);
        }
    }
    None
}

/// Returns the JSON pointer of each scalar under `value`, except those of [`IDENTIFYING_KEYS`].
fn list_scalar_pointers(value: &Value, pointer: &str) -> Vec<String> {
    let mut pointers = Vec::new();
    match value {
        Value::Object(object) => {
            for (key, child) in object {
                if !IDENTIFYING_KEYS.contains(&key.as_str()) {
                    pointers.extend(list_scalar_pointers(child, &format!("{pointer}/{key}")));
                }
            }
        }
        Value::Array(array) => {
            for (index, child) in array.iter().enumerate() {
                pointers.extend(list_scalar_pointers(child, &format!("{pointer}/{index}")));
            }
        }
        _ => pointers.push(pointer.to_owned()),
    }
    pointers
}

fn format_event(event: &AgentEvent) -> String {
    match event {
        AgentEvent::ModelSelected(model) => format!("model {model}"),
        AgentEvent::SessionStarted(session_id) => format!("session {session_id}"),
        AgentEvent::PromptDelivered(id) => format!("delivered {id}"),
        AgentEvent::TextDelta(text) => format!("delta '{text}'"),
        AgentEvent::ReplyEnded { text, outcome } => match outcome {
            ReplyOutcome::Answer => format!("answer '{text}'"),
            ReplyOutcome::ToolCalls => format!("tool calls '{text}'"),
            ReplyOutcome::Failed(failure) => {
                let reset =
                    failure.get_reset_time().map_or_default(|time| format!(" until {time}"));
                format!("failed as {}{reset} '{text}'", failure.reason)
            }
        },
        AgentEvent::AnswerPartSent(text) => format!("answer part '{text}'"),
        AgentEvent::UsageReported { usage, context_tokens } => {
            let cost = usage.cost.map_or_default(|cost| format!(" ${cost:.4}"));
            let context = context_tokens.map_or_default(|count| format!(" context {count}"));
            format!("usage {}+{}{cost}{context}", usage.input, usage.output)
        }
        AgentEvent::RequestAccepted => "request accepted".to_owned(),
        AgentEvent::RequestRejected(failure) => format!("request rejected: {}", failure.message),
        AgentEvent::ToolStarted { name, arguments } => format!("call {name} {arguments}"),
        AgentEvent::ToolEnded { name, output, is_error } => {
            let kind = if *is_error { "error" } else { "result" };
            format!("{kind} {name} '{}'", output.trim_end())
        }
        AgentEvent::PricesMissing => "prices missing".into(),
        AgentEvent::ApprovalRequested => "approval requested".into(),
        AgentEvent::ToolDenied(name) => format!("denied {name}"),
        AgentEvent::Diagnostic(text) => format!("diagnostic {text}"),
        AgentEvent::FatalError(failure) => format!("fatal {}: {}", failure.reason, failure.message),
    }
}
