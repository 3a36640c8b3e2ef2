//! Translates the notifications of a Codex turn into events.

use std::collections::HashMap;
use std::time::SystemTime;

use sa_model::{ModelError, Usage};
use sa_store::{Failure, FailureReason};

use crate::codex::item::{ItemKind, MessageDelivery, RawItem, SHELL_TOOL, ThreadItem, ToolCall};
use crate::codex::notification::{Notification, TokenUsage};
use crate::codex::output::{Turn, TurnError, TurnStatus};
use crate::codex::reply::ReplyTracker;
use crate::event::{AgentEvent, ReplyOutcome};
use crate::outbox::Outbox;

#[derive(Default)]
pub struct TurnTracker {
    is_in_turn: bool,
    is_compacting: bool,
    /// The last reported usage of the thread, which includes that of earlier processes.
    thread_usage: Option<Usage>,
    reply: ReplyTracker,
    /// The arguments of the shell calls that have no `commandExecution` item yet, by call id.
    unstarted_commands: HashMap<String, String>,
    /// The end of the subscription's usage limit, while it is reached.
    reset_time: Option<SystemTime>,
}

impl TurnTracker {
    /// See [`ReplyTracker::take_unanswered_message`].
    pub fn take_unanswered_message(&mut self) -> bool {
        self.reply.take_unanswered_message()
    }

    pub fn handle_notification(&mut self, notification: Notification, outbox: &mut Outbox) {
        match notification {
            Notification::TurnStarted(_) => self.is_in_turn = true,
            Notification::TurnCompleted(update) => self.end_turn(&update.turn, outbox),
            Notification::ItemStarted(update) => self.start_item(&update.item, outbox),
            Notification::ItemCompleted(update) => self.end_item(&update.item, outbox),
            Notification::MessageDelta(update) => {
                outbox.emit_event(AgentEvent::TextDelta(update.delta));
            }
            Notification::RawItemCompleted(update) => self.handle_raw_item(update.item, outbox),
            Notification::TokenUsageUpdated(update) => {
                self.handle_token_usage(&update.token_usage, outbox);
            }
            Notification::RateLimitsUpdated(update) => {
                self.reset_time = update.get_reset_time();
                self.handle_stream_end(outbox);
            }
            Notification::Error(report) if report.will_retry => {
                self.handle_retry(&report.error, outbox);
            }
            Notification::Error(_) => {}
            Notification::ConfigWarning(warning) if warning.is_informational() => {}
            Notification::ConfigWarning(warning) => outbox.emit_diagnostic(warning.format_text()),
            Notification::ModelRerouted(reroute) => {
                let model = reroute.to_model;
                outbox.emit_diagnostic(format!("the provider rerouted the request to {model}"));
                outbox.emit_event(AgentEvent::ModelSelected(model));
            }
        }
    }

    fn start_item(&mut self, item: &ThreadItem, outbox: &mut Outbox) {
        self.reply.end_uncounted_reply(outbox);
        let previous_outcome = match item.kind {
            ItemKind::UserMessage { .. } | ItemKind::HookPrompt => ReplyOutcome::Answer,
            _ => ReplyOutcome::ToolCalls,
        };
        self.reply.resolve_reply(previous_outcome, outbox);

        if matches!(item.kind, ItemKind::ContextCompaction) {
            self.is_compacting = true;
            outbox.emit_diagnostic("compacting the conversation");
        } else if let Some(ToolCall { name, arguments, .. }) = item.to_tool_call() {
            // The provider runs a web search within a reply, so that call does not end the reply. Other calls
            // are recorded at their start, because a command can run beyond the end of its reply.
            if !matches!(item.kind, ItemKind::WebSearch { .. }) {
                self.reply.record_tool_call();
            }
            self.unstarted_commands.remove(&item.id);
            outbox.emit_event(AgentEvent::ToolStarted { name, arguments });
        }
    }

    fn end_item(&mut self, item: &ThreadItem, outbox: &mut Outbox) {
        match &item.kind {
            ItemKind::UserMessage { client_id } => {
                self.reply.record_user_message();
                if let Ok(id) = client_id.parse() {
                    outbox.emit_event(AgentEvent::PromptDelivered(id));
                }
            }
            ItemKind::AgentMessage { text, delivery: Some(MessageDelivery::Async), .. } => {
                outbox.emit_event(AgentEvent::AnswerPartSent(text.clone()));
            }
            ItemKind::AgentMessage { text, phase, .. } => {
                self.reply.record_agent_message(text, *phase)
            }
            ItemKind::ContextCompaction => self.is_compacting = false,
            _ => {
                let Some(ToolCall { name, output, .. }) = item.to_tool_call() else { return };
                if item.is_declined() {
                    outbox.emit_event(AgentEvent::ToolDenied(name.clone()));
                }
                let is_error = item.has_failed();
                outbox.emit_event(AgentEvent::ToolEnded { name, output, is_error });
            }
        }
    }

    /// Detects a command that the sandbox denied. It has a raw call and a raw output, but no thread item.
    fn handle_raw_item(&mut self, item: RawItem, outbox: &mut Outbox) {
        if item.name == SHELL_TOOL {
            self.unstarted_commands.insert(item.call_id, item.arguments);
        } else if let Some(arguments) = self.unstarted_commands.remove(&item.call_id) {
            let name = SHELL_TOOL.to_owned();
            outbox.emit_event(AgentEvent::ToolStarted { name: name.clone(), arguments });
            outbox.emit_event(AgentEvent::ToolDenied(name.clone()));
            outbox.emit_event(AgentEvent::ToolEnded { name, output: item.output, is_error: true });
        }
    }

    fn handle_token_usage(&mut self, token_usage: &TokenUsage, outbox: &mut Outbox) {
        let total = token_usage.total.to_usage();
        let new_usage = match self.thread_usage.replace(total) {
            Some(previous_total) => total.saturating_sub(previous_total),
            None => token_usage.last.to_usage(),
        };
        // Codex repeats updates, and an update outside a turn reports the usage of earlier processes.
        if new_usage == Usage::default() || !self.is_in_turn {
            return;
        }

        if !self.is_compacting {
            self.reply.end_reply(outbox);
        }
        outbox.emit_reply_usage(new_usage);
    }

    /// Handles the end of a response stream, which marks the end of a reply if the provider reports no tokens.
    fn handle_stream_end(&mut self, outbox: &mut Outbox) {
        if self.thread_usage.unwrap_or_default() != Usage::default() {
            return;
        }
        self.reply.end_uncounted_reply(outbox);
        if self.is_in_turn && !self.is_compacting {
            self.reply.record_uncounted_stream();
        }
    }

    fn handle_retry(&mut self, error: &TurnError, outbox: &mut Outbox) {
        let failure = classify_error(error, self.reset_time);
        // A completed message stays in the history, so the retry would return only the rest of the answer.
        let is_fatal = self.reply.has_partial_answer();
        self.reply.fail_reply(failure.clone(), outbox);
        if is_fatal {
            outbox.emit_event(AgentEvent::FatalError(Failure { rejection: None, ..failure }));
        } else {
            outbox.emit_diagnostic(format!("retrying after {}", failure.message));
        }
    }

    fn end_turn(&mut self, turn: &Turn, outbox: &mut Outbox) {
        self.is_in_turn = false;
        match (&turn.status, &turn.error) {
            (TurnStatus::Completed, _) => self.reply.complete_turn(outbox),
            (TurnStatus::Other, Some(error)) => {
                self.reply.fail_turn(classify_error(error, self.reset_time), outbox)
            }
            (TurnStatus::Other, None) => {
                let failure = Failure::new(FailureReason::Provider, "the turn was interrupted");
                self.reply.fail_turn(failure, outbox);
            }
        }
    }
}

fn classify_error(error: &TurnError, reset_time: Option<SystemTime>) -> Failure {
    let info = &error.codex_error_info;
    let message = format!("{} {}", error.message, error.additional_details);
    let error = ModelError::from_runner_report(info.http_status, &info.label, &message);
    error.with_quota_reset(reset_time).into()
}
