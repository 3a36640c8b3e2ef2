//! Translates the replies, tool calls and result of a Claude Code turn into events.

use std::collections::HashMap;
use std::mem;
use std::time::{Duration, SystemTime};

use sa_model::pacing::time::to_duration;
use sa_model::{ModelError, Usage};
use sa_store::{Failure, FailureReason};

use crate::claude::output::{
    ApiMessage, ApiRetry, SessionUsage, StopReason, StreamEvent, TurnResult,
};
use crate::claude::usage::UsageCounter;
use crate::content::ContentBlock;
use crate::event::{AgentEvent, ReplyOutcome};
use crate::outbox::Outbox;

/// Claude Code retries every error for three minutes. One retry is enough to refresh an expired token.
const MAX_AUTH_RETRIES: u64 = 1;
/// Five retries take about 15 seconds.
const MAX_CONNECTION_RETRIES: u64 = 5;
/// A longer delay before a retry was requested by the provider.
const MAX_OWN_BACKOFF: Duration = Duration::from_mins(1);
/// The `model` of an assistant message that contains an API error and not a reply.
const SYNTHETIC_MODEL: &str = "<synthetic>";
/// The start of the result of a call to a tool that `--tools` omits.
const UNKNOWN_TOOL_PREFIX: &str = "<tool_use_error>Error: No such tool available";

#[derive(Default)]
pub struct TurnTracker {
    usage: UsageCounter,
    current_reply: Option<PartialReply>,
    /// The names of the running tools, by call id.
    running_tools: HashMap<String, String>,
    /// Claude Code's label for the API error in this turn.
    error_label: String,
    /// The end of the subscription's usage limit, while it is reached.
    reset_time: Option<SystemTime>,
}

/// A reply whose `message_stop` has not arrived.
#[derive(Default)]
struct PartialReply {
    text: String,
    has_tool_calls: bool,
    stop_reason: StopReason,
}

impl PartialReply {
    fn get_outcome(&self) -> ReplyOutcome {
        match self.stop_reason {
            StopReason::Refusal => ReplyOutcome::Failed(Failure::new(
                FailureReason::Provider,
                "the model refused to continue",
            )),
            _ if self.has_tool_calls => ReplyOutcome::ToolCalls,
            StopReason::ToolUse | StopReason::PauseTurn => ReplyOutcome::ToolCalls,
            StopReason::MaxTokens | StopReason::ModelContextWindowExceeded => {
                ReplyOutcome::Failed(ModelError::new_truncated_reply().into())
            }
            StopReason::Missing => ReplyOutcome::Failed(create_incomplete_stream_failure()),
            StopReason::EndTurn | StopReason::StopSequence | StopReason::Other => {
                ReplyOutcome::Answer
            }
        }
    }
}

impl TurnTracker {
    pub fn handle_stream_event(&mut self, event: StreamEvent, outbox: &mut Outbox) {
        match event {
            StreamEvent::MessageStart { message } => {
                self.current_reply = Some(PartialReply::default());
                self.usage.start_reply(&message.usage);
            }
            StreamEvent::ContentBlockDelta { delta } => {
                if let Some(text) = delta.text {
                    outbox.emit_event(AgentEvent::TextDelta(text));
                }
            }
            StreamEvent::MessageDelta { delta, usage } => {
                self.usage.update_reply(&usage);
                self.current_reply.get_or_insert_default().stop_reason = delta.stop_reason;
            }
            StreamEvent::MessageStop => self.end_reply(outbox),
            StreamEvent::Other => {}
        }
    }

    /// Handles the finished blocks of the current reply. A tool starts as soon as its block is finished, before
    /// the reply ends.
    pub fn handle_assistant_message(
        &mut self,
        message: ApiMessage,
        error_label: String,
        outbox: &mut Outbox,
    ) {
        if message.model == SYNTHETIC_MODEL {
            self.error_label = error_label;
            return;
        }

        let reply = self.current_reply.get_or_insert_default();
        reply.text.push_str(&message.content.join_text());
        for block in message.content.blocks {
            if let ContentBlock::ToolUse { id, name, input } = block {
                reply.has_tool_calls = true;
                self.running_tools.insert(id, name.clone());
                outbox.emit_event(AgentEvent::ToolStarted { name, arguments: input.to_string() });
            }
        }
    }

    pub fn handle_tool_results(&mut self, message: ApiMessage, outbox: &mut Outbox) {
        for block in message.content.blocks {
            let ContentBlock::ToolResult { tool_use_id, content, is_error } = block else {
                continue;
            };
            let Some(name) = self.running_tools.remove(&tool_use_id) else { continue };

            let output = content.join_text();
            if is_error && output.starts_with(UNKNOWN_TOOL_PREFIX) {
                outbox.emit_event(AgentEvent::ToolDenied(name.clone()));
            }
            outbox.emit_event(AgentEvent::ToolEnded { name, output, is_error });
        }
    }

    /// Handles a user message that Claude Code generated. During a reply without tool calls, it is a request to
    /// continue after an interrupted stream, so that reply has ended.
    pub fn handle_synthetic_message(&mut self, outbox: &mut Outbox) {
        if self.current_reply.as_ref().is_some_and(|reply| !reply.has_tool_calls) {
            self.end_reply(outbox);
        }
    }

    pub fn set_reset_time(&mut self, reset_time: Option<SystemTime>) {
        self.reset_time = reset_time;
    }

    pub fn handle_retry(&mut self, retry: &ApiRetry, outbox: &mut Outbox) {
        let message = match retry.error_status {
            Some(status) => format!("{status} {}", retry.error),
            None => "the connection to the model failed".to_owned(),
        };
        let max_retries = match retry.error_status {
            Some(401 | 403) => MAX_AUTH_RETRIES,
            Some(_) => u64::MAX,
            None => MAX_CONNECTION_RETRIES,
        };
        let mut error = ModelError::from_runner_report(retry.error_status, &retry.error, &message);
        let delay = to_duration(retry.retry_delay_ms / 1000.0);
        if delay > MAX_OWN_BACKOFF {
            error = error.with_retry_delay(delay, SystemTime::now());
        }
        let failure = Failure::from(error.with_quota_reset(self.reset_time));

        self.current_reply = None;
        let outcome = ReplyOutcome::Failed(failure.clone());
        outbox.emit_event(AgentEvent::ReplyEnded { text: String::new(), outcome });
        if retry.attempt > max_retries {
            outbox.emit_event(AgentEvent::FatalError(failure));
        } else {
            outbox.emit_diagnostic(format!("retrying after {message}"));
        }
    }

    /// Handles the response to `get_usage`, which is requested only if a cost limit applies.
    pub fn handle_session_usage(&mut self, session: &SessionUsage, outbox: &mut Outbox) {
        if session.model_usage.has_unknown_prices() {
            outbox.emit_event(AgentEvent::PricesMissing);
        } else if let Some(cost) = self.usage.update_session_cost(session.total_cost_usd) {
            outbox.emit_other_usage(Usage { cost: Some(cost), ..Usage::default() });
        }
    }

    pub fn handle_result(&mut self, result: TurnResult, outbox: &mut Outbox) {
        let unfinished_reply = self.current_reply.take();
        let error_label = mem::take(&mut self.error_label);
        let usage =
            self.usage.end_turn(&result.model_usage_since_last_result, result.total_cost_usd);

        if result.is_error {
            let message = result.get_error_message();
            let error =
                ModelError::from_runner_report(result.api_error_status, &error_label, message);
            let outcome = ReplyOutcome::Failed(error.with_quota_reset(self.reset_time).into());
            outbox.emit_event(AgentEvent::ReplyEnded { text: String::new(), outcome });
        } else if unfinished_reply.is_some() {
            // After an interrupted stream, Claude Code may repeat the request without streaming.
            let outcome = match result.stop_reason {
                StopReason::EndTurn | StopReason::StopSequence => ReplyOutcome::Answer,
                _ => ReplyOutcome::Failed(create_incomplete_stream_failure()),
            };
            outbox.emit_event(AgentEvent::ReplyEnded { text: result.text, outcome });
        }
        outbox.emit_other_usage(usage);
    }

    fn end_reply(&mut self, outbox: &mut Outbox) {
        let Some(reply) = self.current_reply.take() else { return };
        let outcome = reply.get_outcome();
        // After a failed reply with text, Claude Code would request the remainder and return only that. After a
        // refusal, it may request another reply.
        let is_fatal = !reply.text.is_empty() || matches!(reply.stop_reason, StopReason::Refusal);
        let fatal_failure = match &outcome {
            ReplyOutcome::Failed(failure) if is_fatal => Some(failure.clone()),
            _ => None,
        };

        outbox.emit_event(AgentEvent::ReplyEnded { text: reply.text, outcome });
        let usage = outbox.estimate_missing_input(self.usage.end_reply());
        outbox.emit_reply_usage(usage);
        if let Some(failure) = fatal_failure {
            outbox.emit_event(AgentEvent::FatalError(failure));
        }
    }
}

fn create_incomplete_stream_failure() -> Failure {
    Failure::new(FailureReason::Provider, "the response stream ended before the reply was complete")
}
