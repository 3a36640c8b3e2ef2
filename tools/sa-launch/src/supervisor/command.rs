//! Runs work that is a plain command, which reads the task on stdin and writes the answer to stdout.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use sa_os::child::{FILTER_TIMEOUT, PipedChild};
use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_store::{ChecksumWriter, RunKind};

use super::context::AttemptContext;
use super::error::{AttemptError, AttemptResult};
use super::remote::{self, SuccessMarker};
use super::timer::IdleTimer;
use super::{hooks, work_process};

/// The output of `--exec` is unlimited, but an external agent that never stops writing must not fill the disk.
const MAX_EXTERNAL_ANSWER_BYTES: usize = 256 << 20;
/// Most commands exit within this time after SIGTERM, so their last stderr reaches the log.
const QUICK_EXIT_TIMEOUT: Duration = Duration::from_millis(200);

/// Runs `argv`, and saves its stdout as the attempt's output even if it fails.
pub fn run_command(
    context: &mut AttemptContext,
    argv: &[OsString],
    task: Vec<u8>,
) -> AttemptResult<()> {
    let program = argv.first().cloned().unwrap_or_default();
    let mut command = CommandSpec::new(&program, EnvironmentPolicy::Inherit);
    command.add_args(argv.iter().skip(1));
    let mut child = work_process::spawn_work_process(context, command, Some(task))?;
    child.enable_stdout_drain();

    let mut writer = context.output.begin_writing();
    let result = copy_stdout(context, &mut child, &mut writer);
    context.output.finish_writing(writer);
    context.recorder.get_record_mut().exit_code = child.get_exit_code();
    if let Err(error) = result {
        terminate_command(context, &mut child);
        return Err(error);
    }
    if child.is_output_truncated() {
        let warning = format!(
            "the output may be incomplete: a background process was still filtering it {} s after the command exited",
            FILTER_TIMEOUT.as_secs()
        );
        hooks::post_warning(context.run, context.recorder.get_record(), warning);
    }
    if child.has_succeeded() {
        return Ok(());
    }

    // A workflow's script records its own failure, with a more specific reason.
    let attempt = context.recorder.get_record().attempt;
    if let Some(failure) = context.run.get_journal().find_script_failure(attempt) {
        return Err(AttemptError::Reported(failure));
    }
    Err(AttemptError::CommandFailed {
        program: program.to_string_lossy().into_owned(),
        summary: child.format_exit_summary(),
    })
}

/// Copies the stdout of `child` to `writer`, and its stderr to the log, until it exits or the attempt must end.
fn copy_stdout(
    context: &mut AttemptContext,
    child: &mut PipedChild,
    writer: &mut ChecksumWriter,
) -> AttemptResult<()> {
    let is_external_agent = context.recorder.get_record().kind == RunKind::External;
    let is_remote = context.request.launcher.is_some();
    let mut success_marker = is_remote.then(|| SuccessMarker::new(context.run.get_id()));
    let mut idle_timer = IdleTimer::new(context.request.limits.idle_timeout);
    let mut output_bytes: usize = 0;

    while !child.has_exited() {
        let was_asking = context.questions.is_asking();
        let idle_deadline =
            if was_asking || !child.is_running() { None } else { idle_timer.get_deadline() };
        // The output that has been read is saved before an error of this call is returned.
        let event_result = context.process_events(Some(child), idle_deadline);
        if was_asking || !child.stdout.is_empty() || !child.stderr.is_empty() {
            idle_timer.record_activity();
        }

        context.recorder.log_stderr(child);
        if let Some(marker) = &mut success_marker {
            marker.filter_output(&mut child.stdout);
            if child.has_exited() {
                marker.flush_withheld_bytes(&mut child.stdout);
            }
        }
        // While the disk is full nothing more is read, so the command blocks too.
        context.event_loop.retry_while_exhausted(|| writer.append_bytes(&child.stdout))?;
        output_bytes = output_bytes.saturating_add(child.stdout.len());
        child.stdout.clear();

        event_result?;
        if is_external_agent && output_bytes > MAX_EXTERNAL_ANSWER_BYTES {
            return Err(AttemptError::AnswerTooLong { max_bytes: MAX_EXTERNAL_ANSWER_BYTES });
        }
        if child.is_running() {
            idle_timer.check_timeout()?;
        }
    }

    if child.has_succeeded() && success_marker.is_some_and(|marker| !marker.is_found()) {
        return Err(AttemptError::RemoteCommandFailed { summary: child.format_exit_summary() });
    }
    Ok(())
}

fn terminate_command(context: &mut AttemptContext, child: &mut PipedChild) {
    remote::terminate_remote_process(context, child);
    // The group of a launcher that has exited may contain shared processes, such as the proxy of an ssh connection.
    if child.is_running() {
        child.terminate_group();
    }

    let deadline = Instant::now() + QUICK_EXIT_TIMEOUT;
    while child.is_running() && Instant::now() < deadline {
        context.poll_children(Some(child), Some(deadline));
        child.stdout.clear();
        context.recorder.log_stderr(child);
    }
    // The pipes of `child` are still open, so that its cleanup is not interrupted by SIGPIPE.
    sa_os::process::terminate_descendants();
}
