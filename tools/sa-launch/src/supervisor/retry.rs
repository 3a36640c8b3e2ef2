//! Repeats an agent's conversation until its answer passes every check.
//!
//! A wait for the provider, a fallback model, a correction, a gate retry and a late message each continue the
//! saved conversation in a new process, so they work the same on every runner.

use sa_store::{AgentRequest, FailureReason, Request};
use serde_json::Value;

use super::background_writers::{WriterWaitOutcome, wait_for_writers};
use super::context::AttemptContext;
use super::conversation::{self, ConversationState};
use super::error::{AttemptError, AttemptResult};
use super::inbox::InboxState;
use super::pacer::ProviderPacer;
use super::{account_failure, answer, checks};
use crate::schema;

/// The limit for each answer: the count restarts after a fallback, a gate retry or a late message.
const MAX_CORRECTION_COUNT: u32 = 2;
const TOOL_CALL_PROMPT: &str = "Your last reply contains a tool call as plain text, so no tool ran. \
    Make the call through the tool-calling interface, or give your whole final answer without it.";
const CONTINUATION_PROMPT: &str = "The model provider was unavailable. \
    Carry on from where the conversation stands, and end with your whole final answer.";
const FALLBACK_PROMPT: &str = "The previous model failed before it could finish. Carry on from where the conversation stands.";

/// Runs `agent`. An empty `task` continues a completed run, whose first message is in the inbox.
pub fn run_agent(
    context: &mut AttemptContext,
    agent: &AgentRequest,
    task: Vec<u8>,
) -> AttemptResult<()> {
    let request = context.request;
    let mut models = ModelSequence::new(agent.model.as_deref(), &agent.fallback_models);
    let mut state =
        ConversationState::new(String::from_utf8_lossy_owned(task), request.limits.max_turns);
    let mut pacer = models.create_pacer(context, agent)?;
    let mut correction_count = 0;
    let mut gate_retry_count = 0;

    loop {
        let model = models.current_model;
        let result = conversation::run_conversation(context, agent, model, &mut state, &mut pacer);
        pacer.release_permit(context);
        if let Err(error) = result.and_then(|replies| save_answer(context, &replies)) {
            if correction_count < MAX_CORRECTION_COUNT
                && let Some(prompt) = format_correction_prompt(&error, request.schema.as_ref())
            {
                correction_count += 1;
                state.initial_prompt = Some(prompt);
                continue;
            }

            let Some(failure) = error.to_failure() else { return Err(error) };
            if pacer.can_continue(&failure) {
                context.recorder.log_diagnostic(&format!("retrying after {}", failure.message));
                state.initial_prompt.get_or_insert_with(|| CONTINUATION_PROMPT.to_owned());
                continue;
            }
            let Some(model) = models.select_fallback(&failure.reason) else {
                account_failure::report_failure(context, pacer.get_ticket(), &failure);
                return Err(error);
            };
            pacer = models.create_pacer(context, agent)?;
            context
                .recorder
                .log_diagnostic(&format!("falling back to {model} after {}", failure.message));
            state.initial_prompt.get_or_insert_with(|| FALLBACK_PROMPT.to_owned());
            correction_count = 0;
            continue;
        }
        correction_count = 0;

        if wait_for_writers(context)? == WriterWaitOutcome::MessagePending {
            continue;
        }
        if let Some(failure) = checks::check_work(context)? {
            if gate_retry_count == get_max_gate_retries(request) {
                return Err(failure.error);
            }
            gate_retry_count += 1;
            state.initial_prompt = Some(failure.retry_prompt);
            continue;
        }

        if context.inbox.try_close_inbox(&mut context.recorder, &mut context.event_loop)?
            == InboxState::Closed
        {
            return Ok(());
        }
    }
}

/// Replaces the saved text of `replies` with their answer.
fn save_answer(context: &mut AttemptContext, replies: &[String]) -> AttemptResult<()> {
    let answer = answer::extract_answer(replies, context.request.schema.as_ref())?;
    if replies == [answer.as_ref()] {
        return Ok(());
    }
    context.output.save_text(&answer, &mut context.event_loop)
}

/// Returns the prompt that asks the agent to correct its reply, if a correction can resolve `error`.
fn format_correction_prompt(error: &AttemptError, schema: Option<&Value>) -> Option<String> {
    match error {
        AttemptError::ToolCallAsText => Some(TOOL_CALL_PROMPT.to_owned()),
        AttemptError::SchemaMismatch(error) => {
            Some(schema::format_correction_prompt(schema?, error))
        }
        _ => None,
    }
}

fn get_max_gate_retries(request: &Request) -> u32 {
    if let Some(gate) = &request.gate {
        return gate.max_retries;
    }
    let checks = request.worktree.as_ref().and_then(|worktree| worktree.checks.as_ref());
    checks.map_or(0, |checks| checks.max_retries)
}

/// The requested model, followed by those of `--fallback`. `None` is the runner's default model.
struct ModelSequence<'a> {
    requested_model: Option<&'a str>,
    current_model: Option<&'a str>,
    remaining_fallbacks: &'a [String],
}

impl<'a> ModelSequence<'a> {
    fn new(requested_model: Option<&'a str>, fallbacks: &'a [String]) -> Self {
        Self { requested_model, current_model: requested_model, remaining_fallbacks: fallbacks }
    }

    fn create_pacer(
        &self,
        context: &AttemptContext,
        agent: &AgentRequest,
    ) -> AttemptResult<ProviderPacer> {
        let has_fallback = !self.remaining_fallbacks.is_empty();
        ProviderPacer::new(
            context,
            conversation::find_runner(agent)?,
            self.current_model,
            has_fallback,
        )
    }

    /// Switches to the next fallback and returns it, if there is one and another model could avoid `reason`.
    fn select_fallback(&mut self, reason: &FailureReason) -> Option<&'a str> {
        match reason {
            FailureReason::Model | FailureReason::Quota | FailureReason::Provider => {}
            // Credentials may be missing for a fallback. For the requested model, that is the user's error.
            FailureReason::Auth if self.current_model != self.requested_model => {}
            _ => return None,
        }
        self.current_model = Some(self.remaining_fallbacks.split_off_first()?);
        self.current_model
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auth_failure_selects_fallback_only_after_first_fallback() {
        let fallbacks = ["second".to_owned(), "third".to_owned()];
        let mut models = ModelSequence::new(Some("first"), &fallbacks);

        assert_eq!(models.select_fallback(&FailureReason::Auth), None);
        assert_eq!(models.select_fallback(&FailureReason::Quota), Some("second"));
        assert_eq!(models.select_fallback(&FailureReason::Auth), Some("third"));
        assert_eq!(models.select_fallback(&FailureReason::Provider), None);
    }

    #[test]
    fn timeout_selects_no_fallback() {
        let fallbacks = ["second".to_owned()];
        let mut models = ModelSequence::new(None, &fallbacks);

        assert_eq!(models.select_fallback(&FailureReason::Timeout), None);
        assert_eq!(models.current_model, None);
    }
}
