//! `--on-start` and `--on-end`. They read the record on stdin, and never change the run's outcome.

use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use sa_cli::render::json::RunDetail;
use sa_cli::terminal::to_single_line;
use sa_os::Signal;
use sa_os::child::{self, ChildInput, PipedChild};
use sa_os::signal::SignalReceiver;
use sa_store::{InboxEntry, NoticeLevel, Record, Run};

use super::context::AttemptContext;
use super::environment::{ChildEnvironment, UserCommandKind};
use super::error::{AttemptError, AttemptResult};
use super::user_command;

const HOOK_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs `--on-start`, if the request has one. Fails only if the run is stopped.
pub fn run_start_hook(context: &mut AttemptContext) -> AttemptResult<()> {
    let Some(script) = &context.request.hooks.on_start else { return Ok(()) };
    let input = build_hook_input(context.run, context.recorder.get_record());
    let deadline = Some(Instant::now() + HOOK_TIMEOUT);

    let summary = match user_command::run_user_command(
        context,
        UserCommandKind::OnStart,
        script,
        input,
        deadline,
    ) {
        Ok(hook) if hook.child.has_succeeded() => return Ok(()),
        Ok(hook) => hook.format_summary(),
        Err(AttemptError::Stopped) => return Err(AttemptError::Stopped),
        Err(error) => format!("failed: {error}"),
    };
    post_warning(context.run, context.recorder.get_record(), format!("--on-start {summary}"));
    Ok(())
}

/// Runs `script` as `--on-end`, after the run's lock is released so that the hook can wait for the run or resume it.
pub fn run_end_hook(
    run: &Run,
    record: &Record,
    script: &str,
    environment: &ChildEnvironment,
    signal_receiver: &SignalReceiver,
    hook_status_pipe: Option<&PipeWriter>,
) {
    let mut command = environment.build_user_command(UserCommandKind::OnEnd, script);
    // The worktree has been removed.
    command.set_directory(&record.cwd);

    let summary = match PipedChild::spawn_command(&command, &mut build_hook_input(run, record)) {
        Ok(mut hook) => {
            wait_for_end_hook(&mut hook, signal_receiver);
            if hook.has_succeeded() {
                return;
            }
            hook.format_exit_summary()
        }
        Err(error) => format!("could not start: {error}"),
    };

    let warning = format!("--on-end {}", to_single_line(&summary));
    if let Some(mut pipe) = hook_status_pipe {
        // One write, because all the supervisors of a launch share the pipe.
        let _ = pipe.write_all(format!("{}: {warning}\n", record.id).as_bytes());
    }
    post_warning(run, record, warning);
}

/// Waits for `hook`, and kills it after [`HOOK_TIMEOUT`] or a termination signal.
fn wait_for_end_hook(hook: &mut PipedChild, signal_receiver: &SignalReceiver) {
    let result = hook.wait_until(Some(Instant::now() + HOOK_TIMEOUT), |hook, deadline| {
        if signal_receiver.take_termination_signal().is_some() {
            return Err(io::ErrorKind::Interrupted);
        }
        // Draining the signals has consumed any SIGCHLD, so the exit is checked before blocking.
        child::reap_children(&mut [hook]);
        if !hook.has_exited() {
            let _ = child::poll_children(&mut [hook], &[signal_receiver.as_fd()], deadline);
        }
        hook.stdout.clear();
        hook.stderr.clear();
        Ok(())
    });
    if result.is_err() {
        hook.send_signal(Signal::KILL);
    }
}

/// Returns the run as a line of `sa-status --json`, or empty input if its files cannot be read.
fn build_hook_input(run: &Run, record: &Record) -> ChildInput {
    let mut line = Vec::new();
    if let Ok(detail) = RunDetail::read_from_run(run, record) {
        let _ = sa_cli::output::append_json_line(&mut line, &detail);
    }
    ChildInput::from_bytes(line)
}

/// Posts `text` to the inbox, from which every current or later wait for the run prints it.
pub fn post_warning(run: &Run, record: &Record, text: String) {
    let notice = InboxEntry::Notice { attempt: record.attempt, level: NoticeLevel::Warning, text };
    let _ = run.get_inbox().post_entry(&notice);
}
