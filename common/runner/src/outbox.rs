//! The output of a protocol state machine: bytes for the CLI's stdin and events for the supervisor.

use std::mem;

use sa_model::Usage;
use serde::Serialize;

use crate::event::{AgentEvent, ReplyOutcome};

/// An approximation that holds for prose and code.
const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub struct Outbox {
    stdin_bytes: Vec<u8>,
    events: Vec<AgentEvent>,
    /// The size of the messages, replies and tool calls so far, for [`Self::estimate_missing_input`].
    conversation_bytes: usize,
}

impl Outbox {
    /// Queues `message` as one JSON line.
    pub fn send_message(&mut self, message: &impl Serialize) {
        let previous_length = self.stdin_bytes.len();
        serde_json::to_writer(&mut self.stdin_bytes, message)
            .expect("protocol messages contain no paths and only string keys");
        self.conversation_bytes += self.stdin_bytes.len() - previous_length;
        self.stdin_bytes.push(b'\n');
    }

    pub fn emit_event(&mut self, event: AgentEvent) {
        match &event {
            // A call without a name is a model error, which no grant could fix.
            AgentEvent::ToolDenied(name) if name.is_empty() => return,
            AgentEvent::ReplyEnded { outcome: ReplyOutcome::Failed(_), .. } => {}
            AgentEvent::ToolStarted { arguments: text, .. }
            | AgentEvent::ToolEnded { output: text, .. }
            | AgentEvent::ReplyEnded { text, .. } => self.conversation_bytes += text.len(),
            _ => {}
        }
        self.events.push(event);
    }

    pub fn emit_diagnostic(&mut self, text: impl Into<String>) {
        self.emit_event(AgentEvent::Diagnostic(text.into()));
    }

    /// Reports the `usage` of one reply, whose token counts add up to the size of the conversation.
    pub fn emit_reply_usage(&mut self, usage: Usage) {
        let token_count = usage.count_context_tokens();
        let context_tokens = (token_count > 0).then_some(token_count);
        self.emit_event(AgentEvent::UsageReported { usage, context_tokens });
    }

    /// Reports `usage` that does not determine the size of the conversation.
    pub fn emit_other_usage(&mut self, usage: Usage) {
        self.emit_event(AgentEvent::UsageReported { usage, context_tokens: None });
    }

    /// Returns the `usage` of a reply, with an estimated `input` if the provider reported no input tokens.
    /// Otherwise a token or cost limit would never end a run on that provider.
    pub fn estimate_missing_input(&self, mut usage: Usage) -> Usage {
        if usage.input == 0 && usage.cache_read == 0 && usage.cache_write == 0 {
            usage.input = (self.conversation_bytes / BYTES_PER_TOKEN) as u64;
        }
        usage
    }

    pub fn take_stdin_bytes(&mut self) -> Vec<u8> {
        mem::take(&mut self.stdin_bytes)
    }

    pub fn take_events(&mut self) -> Vec<AgentEvent> {
        mem::take(&mut self.events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emit_event_drops_denial_without_tool_name() {
        let mut outbox = Outbox::default();
        outbox.emit_event(AgentEvent::ToolDenied(String::new()));
        assert_eq!(outbox.take_events(), []);
    }

    #[test]
    fn input_is_estimated_only_when_provider_reports_none() {
        let mut outbox = Outbox::default();
        outbox.send_message(&"x".repeat(398));
        assert_eq!(outbox.estimate_missing_input(Usage::default()).input, 100);

        let cached_usage = Usage { cache_read: 7, ..Usage::default() };
        assert_eq!(outbox.estimate_missing_input(cached_usage), cached_usage);
    }
}
