//! Selects the first prompt of a resumed agent.

use std::io::{self, BufRead, IsTerminal};

use sa_cli::{Error, Result};
use sa_runner::registry::get_runner;
use sa_store::{AgentRequest, FailureReason, Record, Run, RunState};

use crate::invocation::{Invocation, RunSource};
use crate::resolve::error::ResolveError;

const CONTINUATION_INSTRUCTION: &str =
    "Continue the task from where the conversation stands, then give your whole final answer.";

pub enum ResumedPrompt {
    /// The invocation has a message.
    Message,
    /// The task of the previous attempt, which never reached the agent.
    UnsentTask(Vec<u8>),
    /// Why the previous attempt ended, and the instruction to continue.
    Continuation(Vec<u8>),
}

pub fn select_resumed_prompt(
    invocation: &Invocation,
    run: &Run,
    ended_record: &Record,
    agent: &AgentRequest,
) -> Result<ResumedPrompt> {
    let runner_name = agent.runner.parse().map_err(Error::new_internal)?;
    if !get_runner(runner_name).has_conversation(run, ended_record) {
        return read_first_task(invocation, run, ended_record, agent)
            .map(ResumedPrompt::UnsentTask);
    }

    if ended_record.state == RunState::Completed || has_message(invocation) {
        return Ok(ResumedPrompt::Message);
    }
    if ended_record.task_checksum.is_some() && has_ended_before_prompt(ended_record) {
        return Ok(ResumedPrompt::UnsentTask(run.read_verified_task(ended_record)?));
    }
    Ok(ResumedPrompt::Continuation(format_continuation(ended_record).into_bytes()))
}

/// Returns the task of a run without a conversation. Fails if the run once had one.
fn read_first_task(
    invocation: &Invocation,
    run: &Run,
    ended_record: &Record,
    agent: &AgentRequest,
) -> Result<Vec<u8>> {
    let run_id = ended_record.id;
    if ended_record.turn_count > 0 || ended_record.state == RunState::Completed {
        if agent.ephemeral {
            return Err(ResolveError::EphemeralConversation { run_id }.into());
        }
        return Err(ResolveError::NoConversation { run_id }.into());
    }

    let mut task = run.read_verified_task(ended_record)?;
    let options = &invocation.options;
    match (&invocation.source, &options.task) {
        // A list mixes runs that started with runs that did not, and its message is meant for all of them.
        (RunSource::ResumeList { .. }, Some(message)) if options.input.is_empty() => {
            task.extend(format!("\n\n{message}").bytes());
        }
        _ if has_message(invocation) => return Err(ResolveError::UnsentTask { run_id }.into()),
        _ => {}
    }
    Ok(task)
}

/// Without a message in the arguments, this blocks until a redirected stdin has data or is closed.
fn has_message(invocation: &Invocation) -> bool {
    if invocation.has_task_argument() || invocation.is_message_in_inbox() {
        return true;
    }
    !invocation.has_item_list()
        && !io::stdin().is_terminal()
        && io::stdin().lock().fill_buf().is_ok_and(|bytes| !bytes.is_empty())
}

fn has_ended_before_prompt(record: &Record) -> bool {
    record.started_at.is_none()
        || matches!(
            record.get_failure_reason(),
            Some(FailureReason::Launch | FailureReason::Dependency)
        )
        || (record.turn_count == 0 && record.session_id.is_none())
}

fn format_continuation(record: &Record) -> String {
    let cause = match &record.failure {
        Some(failure) if !record.is_lost() => {
            format!("Your previous attempt failed ({}): {}", failure.reason, failure.message)
        }
        Some(_) => "Your previous attempt failed (lost): its process was killed.".to_owned(),
        None => "Your previous attempt was stopped before it finished.".to_owned(),
    };
    format!("{cause}\n\n{CONTINUATION_INSTRUCTION}")
}
