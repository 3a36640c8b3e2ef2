//! Waits for the child runs and background processes that write in a run's directory, so that its gate and its
//! patch see the final files.

use std::path::Path;
use std::time::{Duration, Instant};

use sa_os::descendants::count_written_bytes;
use sa_os::environment::SA_STEP;
use sa_store::{Record, Request, Run, RunFile, RunKind, Store, Work};

use super::context::AttemptContext;
use super::error::AttemptResult;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A process that writes nothing for this long is assumed to be an idle server, which the gate may need.
const QUIET_PERIOD: Duration = Duration::from_secs(2);
/// The limit for processes that keep writing, such as a server with a log.
const PROCESS_TIMEOUT: Duration = Duration::from_secs(30);
const WRITING_TOOLS: [&str; 3] = ["bash", "edit", "write"];

#[derive(PartialEq)]
pub enum WriterWaitOutcome {
    Finished,
    /// The run is an agent and has a message, such as a child's question, that it must handle first.
    MessagePending,
}

/// Returns at once if the run has neither a gate nor a worktree.
pub fn wait_for_writers(context: &mut AttemptContext) -> AttemptResult<WriterWaitOutcome> {
    let directory = match (&context.request.worktree, &context.request.gate) {
        (Some(_), _) => context.run.get_file_path(RunFile::Worktree),
        (None, Some(_)) => context.environment.get_working_directory().to_owned(),
        (None, None) => return Ok(WriterWaitOutcome::Finished),
    };
    let directory = directory.canonicalize().unwrap_or(directory);

    wait_for_processes(context, &directory)?;
    loop {
        // A descendant can launch another before it ends, so the search is repeated.
        let writing_runs = list_writing_runs(context.run, &directory);
        if writing_runs.is_empty() {
            return Ok(WriterWaitOutcome::Finished);
        }
        for run in &writing_runs {
            if wait_for_run(context, run)? == WriterWaitOutcome::MessagePending {
                return Ok(WriterWaitOutcome::MessagePending);
            }
        }
    }
}

/// Waits until the work's background processes in `directory` have exited or stopped writing. Those of `--setup`
/// and of an earlier gate, which have `SA_STEP`, are not part of the work.
fn wait_for_processes(context: &mut AttemptContext, directory: &Path) -> AttemptResult<()> {
    let started_at = Instant::now();
    let mut last_write_at = started_at;
    let mut previous_bytes = None;
    while let Some(written_bytes) = count_written_bytes(directory, SA_STEP) {
        if previous_bytes.replace(written_bytes) != Some(written_bytes) {
            last_write_at = Instant::now();
        } else if last_write_at.elapsed() >= QUIET_PERIOD {
            break;
        }
        if started_at.elapsed() >= PROCESS_TIMEOUT {
            context.recorder.log_diagnostic(&format!(
                "continuing although a background process is still writing after {} s",
                PROCESS_TIMEOUT.as_secs()
            ));
            break;
        }
        context.process_events(None, Some(Instant::now() + POLL_INTERVAL))?;
    }
    Ok(())
}

fn wait_for_run(context: &mut AttemptContext, run: &Run) -> AttemptResult<WriterWaitOutcome> {
    let is_agent = context.recorder.get_record().kind == RunKind::Agent;
    let mut outcome = WriterWaitOutcome::Finished;

    context.recorder.describe_activity(&format!("waiting for child run {}", run.get_id()));
    while run.read_record().is_ok_and(|record| record.state.is_live()) {
        if is_agent && context.inbox.has_pending_message() {
            outcome = WriterWaitOutcome::MessagePending;
            break;
        }
        context.process_events(None, Some(Instant::now() + POLL_INTERVAL))?;
    }
    context.recorder.clear_activity();
    Ok(outcome)
}

fn list_writing_runs(parent: &Run, directory: &Path) -> Vec<Run> {
    let store = Store::from_run(parent);
    let descendant_ids = parent.get_descendants().read_ids().unwrap_or_default();

    let mut writing_runs = Vec::new();
    for record in store.get_index().read_runs(descendant_ids).records {
        let run = store.get_run(record.id);
        if record.state.is_live()
            && run.read_request().is_ok_and(|request| may_write_in(&record, &request, directory))
        {
            writing_runs.push(run);
        }
    }
    writing_runs
}

fn may_write_in(record: &Record, request: &Request, directory: &Path) -> bool {
    if request.output.as_ref().is_some_and(|output| output.path.starts_with(directory)) {
        return true;
    }

    let working_directory = request.worktree.is_none().then_some(&record.cwd);
    let Work::Agent(agent) = &request.work else {
        return working_directory.is_some_and(|path| path.starts_with(directory));
    };
    let mut writable_directories = agent.extra_directories.iter().chain(working_directory);
    WRITING_TOOLS.iter().any(|tool| request.grant.allows_tool(tool))
        && writable_directories
            .any(|path| path.starts_with(directory) || directory.starts_with(path))
}
