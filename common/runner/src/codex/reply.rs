//! Infers where each reply of the model ends, and whether it is the answer.
//!
//! Codex reports items, not replies. An increase of the thread's token count marks the end of a reply, and only
//! the next event shows whether that reply was the answer. If the provider reports no tokens, the mark is the
//! rate-limit update that follows each response stream, unless the next event is an error.

use std::mem;

use sa_model::Usage;
use sa_store::Failure;

use crate::codex::item::MessagePhase;
use crate::event::{AgentEvent, ReplyOutcome};
use crate::outbox::Outbox;

#[derive(Default)]
pub struct ReplyTracker {
    /// The completed messages of the current reply.
    text: String,
    /// The phase of the last of those messages.
    phase: MessagePhase,
    has_tool_calls: bool,
    /// A stream has ended without a token count, and no event has shown yet whether it failed.
    has_uncounted_stream: bool,
    /// The text of a reply that has ended without a visible tool call, and whose outcome is not known yet.
    unresolved_reply: Option<String>,
    /// A user message is in the history, and the model has not replied since.
    has_unanswered_message: bool,
}

impl ReplyTracker {
    pub fn record_user_message(&mut self) {
        self.has_unanswered_message = true;
    }

    /// Returns whether a user message arrived after the last model request of its turn, and resets that state.
    pub fn take_unanswered_message(&mut self) -> bool {
        mem::take(&mut self.has_unanswered_message)
    }

    /// Appends a message to the current reply. It replaces the text if the preceding message was commentary.
    pub fn record_agent_message(&mut self, text: &str, phase: MessagePhase) {
        self.has_unanswered_message = false;
        if self.phase == MessagePhase::Commentary {
            self.text.clear();
        }
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(text);
        self.phase = phase;
    }

    pub fn record_tool_call(&mut self) {
        self.has_tool_calls = true;
    }

    pub fn record_uncounted_stream(&mut self) {
        self.has_uncounted_stream = true;
    }

    /// Returns whether the current reply has a completed message that may be part of the answer.
    pub fn has_partial_answer(&self) -> bool {
        !self.text.is_empty() && self.phase == MessagePhase::Answer && !self.has_tool_calls
    }

    /// Emits the unresolved reply with `outcome`, if there is one.
    pub fn resolve_reply(&mut self, outcome: ReplyOutcome, outbox: &mut Outbox) {
        if let Some(text) = self.unresolved_reply.take() {
            outbox.emit_event(AgentEvent::ReplyEnded { text, outcome });
        }
    }

    /// Ends the current reply. It stays unresolved unless it has a tool call.
    pub fn end_reply(&mut self, outbox: &mut Outbox) {
        self.resolve_reply(ReplyOutcome::ToolCalls, outbox);
        self.has_unanswered_message = false;
        self.has_uncounted_stream = false;
        self.unresolved_reply = Some(mem::take(&mut self.text));
        if mem::take(&mut self.has_tool_calls) {
            self.resolve_reply(ReplyOutcome::ToolCalls, outbox);
        }
    }

    /// Ends the current reply with an estimated usage, if its stream has ended without a token count.
    pub fn end_uncounted_reply(&mut self, outbox: &mut Outbox) {
        if self.has_uncounted_stream {
            self.end_reply(outbox);
            let usage = outbox.estimate_missing_input(Usage::default());
            outbox.emit_reply_usage(usage);
        }
    }

    pub fn fail_reply(&mut self, failure: Failure, outbox: &mut Outbox) {
        self.resolve_reply(ReplyOutcome::ToolCalls, outbox);
        self.has_tool_calls = false;
        self.has_uncounted_stream = false;
        let text = mem::take(&mut self.text);
        outbox.emit_event(AgentEvent::ReplyEnded { text, outcome: ReplyOutcome::Failed(failure) });
    }

    /// Emits the last reply of a successful turn as the answer.
    pub fn complete_turn(&mut self, outbox: &mut Outbox) {
        self.end_uncounted_reply(outbox);
        self.has_tool_calls = false;
        // A provider may omit the token count of only this reply.
        if !self.text.is_empty() {
            self.resolve_reply(ReplyOutcome::ToolCalls, outbox);
            self.unresolved_reply = Some(mem::take(&mut self.text));
        }
        self.resolve_reply(ReplyOutcome::Answer, outbox);
    }

    pub fn fail_turn(&mut self, failure: Failure, outbox: &mut Outbox) {
        self.has_unanswered_message = false;
        self.fail_reply(failure, outbox);
    }
}
