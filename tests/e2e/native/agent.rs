//! Drives an sa-native process through its RPC protocol.

use sa_tests::*;

use super::events::{EventList, get_message_text};

/// A running sa-native that uses the mock model and the conversation file `~/session.jsonl`.
pub struct NativeAgent {
    pub process: BackgroundCommand,
    read_event_count: usize,
}

pub fn build_agent_command(env: &TestEnvironment, flags: &[&str]) -> CommandBuilder {
    let session_path = env.resolve_path("~/session.jsonl");
    let model = env.get_small_model();
    let default_flags =
        ["--mode", "rpc", "--session", session_path.to_str().unwrap(), "--model", &model];
    env.build_command("sa-native", default_flags.iter().chain(flags))
        .with_variable("SA_NATIVE_RETRY_MS", "0")
}

/// Starts an agent, runs `prompt`, and waits for the agent to exit.
pub fn run_single_prompt(env: &TestEnvironment, flags: &[&str], prompt: &str) -> EventList {
    let mut agent = NativeAgent::start_with_flags(env, flags);
    let events = agent.run_prompt(prompt);
    agent.process.wait_for_exit().assert_success();
    events
}

impl NativeAgent {
    pub fn from_command(command: CommandBuilder) -> Self {
        Self { process: command.with_open_stdin().spawn_background(), read_event_count: 0 }
    }

    pub fn start_with_flags(env: &TestEnvironment, flags: &[&str]) -> Self {
        Self::from_command(build_agent_command(env, flags))
    }

    pub fn send_prompt(&mut self, streaming_behavior: &str, message: &str) {
        let command =
            json!({"type": "prompt", "message": message, "streamingBehavior": streaming_behavior});
        self.process.send_line(command);
    }

    /// Sends `prompt` and returns the events until the agent is idle.
    pub fn run_prompt(&mut self, prompt: &str) -> EventList {
        self.send_prompt("steer", prompt);
        self.read_events_until("agent_settled")
    }

    /// Returns the unread events up to and including the first of type `event_type`.
    pub fn read_events_until(&mut self, event_type: &str) -> EventList {
        let line_prefix = format!(r#"{{"type":"{event_type}""#);
        let is_last_line = |line: &&str| line.starts_with(&line_prefix) && line.ends_with('\n');

        let mut events = Vec::new();
        wait_until(&format!("sa-native emits {event_type}"), || {
            // Checked before reading, so that the output of a process that exits in between is not missed.
            let is_running = self.process.is_running();
            let stdout = self.process.get_stdout();
            let lines: Vec<_> = stdout.split_inclusive('\n').skip(self.read_event_count).collect();
            let Some(last_index) = lines.iter().position(is_last_line) else {
                assert!(is_running, "sa-native exited: {}", self.process.get_stderr());
                return false;
            };

            for line in &lines[..=last_index] {
                events.push(serde_json::from_str(line).unwrap());
            }
            true
        });

        self.read_event_count += events.len();
        EventList::new(events)
    }

    /// Makes the model call `tool`, and returns the tool's output or its error text.
    pub fn call_tool(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let events = self.run_prompt(&format!("::tool {tool} {arguments} ::say done"));
        let end_event = events.find_last("tool_execution_end");
        let text = get_message_text(&end_event["result"]);
        if end_event["isError"] == true { Err(text) } else { Ok(text) }
    }
}
