//! Applies an agent's events to the run: its log, record, receipts and limits.

use std::mem;
use std::time::Instant;

use sa_cli::render::log::format_tool_call;
use sa_model::Usage;
use sa_runner::cleanup::locate_session;
use sa_runner::event::{AgentEvent, Prompt, ReplyOutcome};
use sa_store::{InboxEntry, LogEntryKind, MessageId, MessageTiming};

use super::cost::CostTracker;
use super::reads::ReadRecorder;
use super::repetition::{RepetitionDetector, RepetitionStatus};
use super::reply::ReplyBuffer;
use super::transport::{AgentTransport, PromptSource};
use super::turns::{TurnCounter, TurnStatus};
use super::wrap_up::{WrapUpCause, find_wrap_up_time};
use crate::supervisor::context::AttemptContext;
use crate::supervisor::error::{AttemptError, AttemptResult};
use crate::supervisor::pacer::ProviderPacer;
use crate::supervisor::recorder::RunRecorder;
use crate::supervisor::sandbox::is_read_only_denial;
use crate::supervisor::timer::has_passed;
use crate::supervisor::worktree;

const LOOP_PROMPT: &str = "You keep making the same tool calls and getting the same results, \
    which will soon fail this run. Change your approach, sleep between polls if you are waiting, \
    or give your whole final answer.";

pub struct AgentEventHandler<'a> {
    pub replies: ReplyBuffer,
    pub pacer: &'a mut ProviderPacer,
    turn_counter: &'a mut TurnCounter,
    repetitions: RepetitionDetector,
    cost_tracker: CostTracker,
    reads: ReadRecorder,
    running_tool_count: usize,
    /// Whether the latest reply has tool calls, so that another request follows it. Otherwise that reply may be
    /// the answer, which a wrap-up request or the daily limit would discard.
    is_continuing: bool,
}

impl<'a> AgentEventHandler<'a> {
    pub fn new(
        turn_counter: &'a mut TurnCounter,
        cost_tracker: CostTracker,
        pacer: &'a mut ProviderPacer,
    ) -> Self {
        Self {
            replies: ReplyBuffer::default(),
            pacer,
            turn_counter,
            repetitions: RepetitionDetector::default(),
            cost_tracker,
            reads: ReadRecorder::default(),
            running_tool_count: 0,
            is_continuing: false,
        }
    }

    pub fn has_running_tool(&self) -> bool {
        self.running_tool_count > 0
    }

    /// Returns when [`Self::check_wrap_up_deadline`] must be called, if no output arrives earlier.
    pub fn get_wrap_up_deadline(&self, context: &AttemptContext) -> Option<Instant> {
        if self.has_running_tool() { find_wrap_up_time(context) } else { None }
    }

    /// Requests the final answer if `--timeout` is near, unless the reply in progress may be that answer.
    pub fn check_wrap_up_deadline(
        &self,
        context: &mut AttemptContext,
        transport: &mut AgentTransport,
    ) {
        if has_passed(self.get_wrap_up_deadline(context)) {
            request_wrap_up(WrapUpCause::Time, &mut context.recorder, transport);
        }
    }

    /// Approves the agent's pending request if the account permits it now. Fails if a budget does not.
    pub fn approve_if_permitted(
        &mut self,
        context: &mut AttemptContext,
        transport: &mut AgentTransport,
    ) -> AttemptResult<()> {
        if self.pacer.poll_permit(context) {
            context.usage.check_own_budget(context.recorder.get_record())?;
            context.usage.check_ancestor_budgets()?;
            self.cost_tracker.check_daily_limit()?;
            transport.connection.approve_request();
        }
        Ok(())
    }

    /// Handles all the output of the process so far. Returns the first error, but skips no event after it.
    pub fn handle_output(
        &mut self,
        context: &mut AttemptContext,
        transport: &mut AgentTransport,
    ) -> AttemptResult<()> {
        context.recorder.log_stderr(&mut transport.child);
        let mut first_result = Ok(());
        for event in transport.read_events() {
            let result = self.handle_event(context, transport, event);
            first_result = first_result.and(result);
        }
        first_result
    }

    fn handle_event(
        &mut self,
        context: &mut AttemptContext,
        transport: &mut AgentTransport,
        event: AgentEvent,
    ) -> AttemptResult<()> {
        if let AgentEvent::ToolStarted { name, arguments } = &event {
            worktree::record_written_files(context, name, arguments)?;
        }
        self.reads.record_reads(context, &event)?;

        if let AgentEvent::SessionStarted(session_id) = &event
            && let Some(session) = locate_session(context.run, context.request, session_id)
        {
            // Without this file, sa-gc looks for the session in the default directories.
            let _ = context.run.write_external_session(&session);
        }

        let AttemptContext { request, recorder, event_loop, inbox, .. } = context;
        match event {
            AgentEvent::ModelSelected(model) => {
                recorder.get_record_mut().set_model(model.clone());
                recorder.save_progress();
                self.cost_tracker.select_model(&model)?;
            }
            AgentEvent::SessionStarted(session_id) => {
                recorder.get_record_mut().session_id = Some(session_id);
                recorder.save_record(event_loop)?;
            }
            AgentEvent::PromptDelivered(message_id) => {
                self.replies.start_next_answer();
                let Some(prompt) = transport.undelivered_prompts.remove(&message_id) else {
                    return Ok(());
                };
                recorder.log_text(LogEntryKind::User, &prompt.text);
                if prompt.source == PromptSource::Inbox {
                    self.repetitions.record_progress();
                    inbox.send_receipt(&InboxEntry::Delivered(message_id), event_loop)?;
                    self.cost_tracker.check_daily_limit()?;
                }
            }
            AgentEvent::TextDelta(delta) => {
                self.is_continuing = false;
                self.pacer.handle_acceptance(context);
                self.replies.append_delta(&delta)?;
            }
            AgentEvent::ReplyEnded { text, outcome } => {
                let mut pacing_result = Ok(());
                match &outcome {
                    ReplyOutcome::Failed(failure) => {
                        pacing_result = self.pacer.handle_failed_reply(context, failure);
                    }
                    _ => self.pacer.handle_reply(context),
                }
                self.handle_reply_end(&mut context.recorder, transport, text, outcome)?;
                pacing_result?;
            }
            AgentEvent::AnswerPartSent(text) => {
                log_reply_text(recorder, &text);
                self.replies.append_answer_part(text);
            }
            AgentEvent::UsageReported { usage, context_tokens } => {
                if context_tokens.is_some() {
                    recorder.get_record_mut().context_tokens = context_tokens;
                }
                self.handle_usage(context, transport, usage)?;
            }
            AgentEvent::PricesMissing => self.cost_tracker.handle_missing_prices()?,
            AgentEvent::ApprovalRequested => self.pacer.request_permit(context),
            AgentEvent::RequestAccepted => self.pacer.handle_acceptance(context),
            AgentEvent::RequestRejected(failure) => {
                self.pacer.handle_rejection(context, &failure)?;
            }
            AgentEvent::ToolStarted { name, mut arguments } => {
                // The activity is truncated, after which a secret would not be recognized.
                recorder.redact_text(&mut arguments);
                self.running_tool_count += 1;
                log_reply_text(recorder, self.replies.take_unlogged_text());
                recorder.log_tool_text(LogEntryKind::ToolCall, &name, &arguments);
                recorder.describe_activity(&format_tool_call(&name, &arguments));
                self.check_repetition(transport, name, &arguments)?;
                // A short tool call ends before the caller of `handle_output` sees it running.
                self.check_wrap_up_deadline(context, transport);
            }
            AgentEvent::ToolEnded { name, output, is_error } => {
                self.repetitions.record_result(&name, &output);
                if is_error && is_read_only_denial(request, &name, &output) {
                    recorder.add_denied_tool(&name);
                }
                self.running_tool_count = self.running_tool_count.saturating_sub(1);
                let kind =
                    if is_error { LogEntryKind::ToolError } else { LogEntryKind::ToolResult };
                recorder.log_tool_text(kind, &name, &output);
                if self.running_tool_count == 0 {
                    recorder.clear_activity();
                    // Other runs may have reached the limit during the call.
                    self.cost_tracker.check_daily_limit()?;
                }
            }
            AgentEvent::ToolDenied(tool) => recorder.add_denied_tool(&tool),
            AgentEvent::Diagnostic(text) => recorder.log_diagnostic(&text),
            AgentEvent::FatalError(failure) => return Err(AttemptError::Reported(failure)),
        }
        Ok(())
    }

    fn handle_usage(
        &mut self,
        context: &mut AttemptContext,
        transport: &mut AgentTransport,
        reported_usage: Usage,
    ) -> AttemptResult<()> {
        let AttemptContext { recorder, event_loop, usage: usage_tracker, .. } = context;
        let usage = self.cost_tracker.price_usage(reported_usage)?;
        usage_tracker.record_usage(usage, recorder, event_loop)?;
        usage_tracker.check_own_budget(recorder.get_record())?;
        usage_tracker.check_ancestor_budgets()?;
        if !self.is_continuing || usage.is_zero() {
            return Ok(());
        }

        self.cost_tracker.check_reply_cost(usage)?;
        self.cost_tracker.check_daily_limit()?;
        if usage_tracker.is_own_budget_nearly_exhausted(recorder.get_record(), usage) {
            request_wrap_up(WrapUpCause::Budget, recorder, transport);
        }
        Ok(())
    }

    fn check_repetition(
        &mut self,
        transport: &mut AgentTransport,
        tool: String,
        arguments: &str,
    ) -> AttemptResult<()> {
        match self.repetitions.record_call(&tool, arguments) {
            RepetitionStatus::WithinLimit => {}
            RepetitionStatus::WarningDue => {
                let prompt = build_steering_prompt(LOOP_PROMPT.to_owned());
                transport.send_prompt(prompt, PromptSource::Supervisor);
            }
            RepetitionStatus::LimitExceeded { call_count } => {
                return Err(AttemptError::Loop { tool, call_count });
            }
        }
        Ok(())
    }

    fn handle_reply_end(
        &mut self,
        recorder: &mut RunRecorder,
        transport: &mut AgentTransport,
        text: String,
        outcome: ReplyOutcome,
    ) -> AttemptResult<()> {
        self.repetitions.end_reply();
        let has_failed = matches!(outcome, ReplyOutcome::Failed(_));
        let has_tool_calls = outcome == ReplyOutcome::ToolCalls;
        self.is_continuing = has_tool_calls;
        log_reply_text(recorder, self.replies.end_reply(text, outcome));
        if has_failed {
            return Ok(());
        }

        recorder.get_record_mut().turn_count += 1;
        self.turn_counter.count_turn();
        if !has_tool_calls {
            return Ok(());
        }
        match self.turn_counter.get_status() {
            TurnStatus::LimitExceeded { max_turns } => {
                return Err(AttemptError::TurnLimit { max_turns });
            }
            TurnStatus::LimitReached => request_wrap_up(WrapUpCause::Turns, recorder, transport),
            TurnStatus::WithinLimit => {}
        }
        Ok(())
    }
}

/// Does nothing if the attempt has made the request before.
fn request_wrap_up(cause: WrapUpCause, recorder: &mut RunRecorder, transport: &mut AgentTransport) {
    if !mem::replace(&mut recorder.get_record_mut().wrapped_up, true) {
        recorder.save_progress();
        let prompt = build_steering_prompt(cause.format_prompt());
        transport.send_prompt(prompt, PromptSource::Supervisor);
    }
}

pub fn build_steering_prompt(text: String) -> Prompt {
    Prompt {
        id: MessageId::generate_random(),
        text,
        images: Vec::new(),
        timing: MessageTiming::Steer,
    }
}

pub fn log_reply_text(recorder: &mut RunRecorder, text: &str) {
    if !text.is_empty() {
        recorder.log_text(LogEntryKind::Assistant, text);
    }
}
