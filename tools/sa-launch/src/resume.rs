//! Implements `--resume`, for one run or for the runs on stdin.

use sa_cli::output::Stdout;
use sa_cli::render::quantity::format_count;
use sa_cli::{Exit, Result, print_diagnostic};
use sa_runs::deadlock::{check_pool_wait, check_wait};
use sa_store::{RunId, RunState, StoreError};

use crate::resolve::context::LaunchContext;
use crate::resolve::pipeline::ResolvePipeline;
use crate::resolve::preview::append_preview;
use crate::submit::next_attempt::{NextAttempt, submit_next_attempts};

/// Starts the next attempt of each of `run_ids`, or of none if one is invalid.
pub fn resume_runs(context: &LaunchContext, run_ids: &[RunId]) -> Result<Exit> {
    let LaunchContext { invocation, store, .. } = context;
    // Without a message, a list retries its unsuccessful runs, so that the call can be repeated.
    let is_retry = invocation.has_item_list() && !invocation.has_task_argument();

    let mut pipeline = ResolvePipeline::new(context);
    let mut attempts = Vec::new();
    let mut skipped_ids = Vec::new();
    for &run_id in run_ids {
        let run = store.get_run(run_id);
        let ended_record = run.read_record()?;
        if is_retry && !matches!(ended_record.state, RunState::Failed | RunState::Stopped) {
            skipped_ids.push(run_id);
            continue;
        }
        if ended_record.state.is_live() {
            return Err(StoreError::RunIsLive { run_id }.into());
        }

        let Some(run) = pipeline.resolve_next_attempt(&run, &ended_record)? else {
            return Ok(Exit::Success);
        };
        attempts.push(NextAttempt { ended_record, run });
    }
    invocation.check_stdin_consumed()?;
    if invocation.should_wait {
        check_deadlock(context, &attempts, &skipped_ids)?;
    }

    if !skipped_ids.is_empty() {
        let run_count = format_count(skipped_ids.len(), "live or completed run");
        print_diagnostic(format!("--resume: skipping {run_count}"));
    }
    if invocation.is_dry_run {
        let mut previews = Vec::new();
        for attempt in &attempts {
            append_preview(&mut previews, &attempt.run, invocation.format)?;
        }
        Stdout::new().write_bytes(&previews)?;
        return Ok(Exit::Success);
    }
    submit_next_attempts(context, run_ids, attempts, pipeline.get_pool_planner())?.report_runs()
}

fn check_deadlock(
    context: &LaunchContext,
    attempts: &[NextAttempt],
    skipped_ids: &[RunId],
) -> Result<()> {
    let LaunchContext { store, caller, .. } = context;
    check_wait(store, caller, skipped_ids)?;
    for NextAttempt { run, .. } in attempts {
        check_wait(store, caller, &run.request.dependency_ids)?;
        if let Some(pool_id) = run.record.pool_id {
            check_pool_wait(store, caller, pool_id, run.pool_settings.size)?;
        }
    }
    Ok(())
}
