//! Sends a message to a run, for the `steer` tool and for `/sa`.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use sa_cli::client::launch::{LaunchAction, LaunchRequest};
use sa_cli::launch::options::LaunchOptions;
use sa_cli::render::record::format_short_label;
use sa_cli::{Error, Result};
use sa_os::poll::wait_for_input;
use sa_runs::messaging::ResumeError;
use sa_runs::messaging::steer::{CompletedRunPolicy, send_message};
use sa_store::{MessageTiming, Record, Run, RunKind, RunState};

use super::context::ToolContext;
use super::error::ToolError;
use super::run_reports::{is_capturing_worktree, is_unsuccessful};

/// The release of an inbox lock cannot be polled.
const CAPTURE_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How [`steer_run`] handles an agent that has failed or was stopped.
#[derive(PartialEq)]
pub enum FailedRunPolicy {
    Reject,
    Resume,
}

/// Sends `message` to `run`, which continues if it has completed. Returns a sentence that states the outcome.
pub fn steer_run(
    context: &ToolContext,
    run: &Run,
    timing: MessageTiming,
    message: &str,
    policy: FailedRunPolicy,
) -> Result<String> {
    context.session.caller.require_control(run)?;
    let previous_record = wait_for_capture(context, run)?;
    let label = format_short_label(&previous_record);
    let run_id = run.get_id();

    if previous_record.kind == RunKind::Agent && is_unsuccessful(&previous_record) {
        if policy == FailedRunPolicy::Reject {
            return Err(ToolError::ResumeRequired { label, state: previous_record.state }.into());
        }
        let action = LaunchAction::Resume { run_id, options: LaunchOptions::default() };
        let mut request = LaunchRequest::new(action);
        request.stdin = message.into();
        context.launch_runs(request, None)?;
    } else {
        let resume_run = |_: &Run| -> Result<(), ResumeError> {
            context
                .launch_runs(LaunchRequest::new(LaunchAction::ResumeFromInbox { run_id }), None)?;
            Ok(())
        };
        send_message(run, timing, message, CompletedRunPolicy::Resume(&resume_run))?;
    }

    if run.read_record()?.attempt != previous_record.attempt {
        return Ok(format!("Run {label} continues in the background."));
    }
    let mut text = format!("The message is queued for run {label}.");
    if previous_record.state == RunState::Asking {
        text += " It needs your reply first.";
    }
    Ok(text)
}

/// Returns the record of `run` once a message to it would not block. Fails after `--max-wait`.
fn wait_for_capture(context: &ToolContext, run: &Run) -> Result<Record> {
    let deadline = context.session.max_wait.map(|max_wait| Instant::now() + max_wait);
    let mut progress = context.create_progress_reporter();
    loop {
        let record = run.read_record()?;
        if !is_capturing_worktree(run, &record) {
            return Ok(record);
        }

        let label = format_short_label(&record);
        let now = Instant::now();
        if deadline.is_some_and(|deadline| deadline <= now) || context.cancellation.is_interrupted()
        {
            return Err(ToolError::CaptureInProgress { label }.into());
        }
        progress.send_progress(|| format!("waiting for {label}, which is capturing its worktree"));
        wait_for_input(&[context.cancellation.as_fd()], Some(now + CAPTURE_POLL_INTERVAL))
            .map_err(|error| Error::from_io("poll the cancellation pipe", error))?;
    }
}
