//! `-w`: waits for the submitted runs and their `--on-end` hooks, and stops the runs on a termination signal.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter};
use std::os::fd::AsFd;

use sa_cli::render::quantity::format_count;
use sa_cli::wait::{WaitFormat, WaitOptions, WaitOutcome, wait_and_print};
use sa_cli::{Error, Exit, Result, print_diagnostic};
use sa_os::Signal;
use sa_os::poll::wait_for_input;
use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS, exit_with_signal};
use sa_store::{AttemptId, NotificationLock, Store, WaiterLease};

use crate::invocation::{Invocation, OutputFormat};
use crate::wait::reused_output::write_reused_outputs;
use crate::wait::submitted_run::{SubmittedRuns, collect_run_ids};
use crate::wait::watchdog::{fork_watchdog, stop_unshared_attempts};

/// Each supervisor keeps `writer` open until its `--on-end` hook has exited, and writes a line if a hook fails.
/// Waiting for EOF keeps a CI job that ends with `-w` from killing a hook.
struct HookStatusPipe {
    reader: PipeReader,
    writer: PipeWriter,
}

pub struct ForegroundWait {
    _notification_lock: Option<NotificationLock>,
    signals: SignalReceiver,
    hook_status_pipe: Option<HookStatusPipe>,
    lease: WaiterLease,
    started_attempt_ids: Vec<AttemptId>,
}

impl ForegroundWait {
    pub fn new(store: &Store, runs: &SubmittedRuns) -> Result<Self> {
        let lease = store.get_gc().acquire_waiter_lease(&collect_run_ids(runs));
        let started_attempt_ids: Vec<AttemptId> =
            runs.iter().filter_map(|run| run.started_attempt_id).collect();
        fork_watchdog(store, &lease, &started_attempt_ids)?;

        let notification_lock = store.defer_notifications();
        let signals = SignalReceiver::catch_signals(&TERMINATION_SIGNALS)
            .map_err(|error| Error::from_io("install signal handlers", error))?;

        let mut hook_status_pipe = None;
        if runs.features.has_end_hook {
            let (reader, writer) =
                io::pipe().map_err(|error| Error::from_io("create the hook status pipe", error))?;
            hook_status_pipe = Some(HookStatusPipe { reader, writer });
        }

        Ok(Self {
            _notification_lock: notification_lock,
            signals,
            hook_status_pipe,
            lease,
            started_attempt_ids,
        })
    }

    pub fn get_hook_status_pipe(&self) -> Option<&PipeWriter> {
        Some(&self.hook_status_pipe.as_ref()?.writer)
    }

    pub fn wait_for_runs(
        self,
        store: &Store,
        runs: &SubmittedRuns,
        invocation: &Invocation,
    ) -> Result<Exit> {
        // This closes the write end, without which the reader would never reach EOF.
        let hook_status_reader = self.hook_status_pipe.map(|pipe| pipe.reader);
        let redirected_runs = runs.iter().filter(|run| run.output.is_some());
        let options = WaitOptions {
            order: invocation.wait_order,
            format: match invocation.format {
                OutputFormat::Text => WaitFormat::Answers,
                OutputFormat::Json => WaitFormat::Json,
            },
            redirected_run_ids: redirected_runs.map(|run| run.run_id).collect(),
            has_intercom: Some(runs.features.has_intercom),
            halt_policy: invocation.halt_policy,
            signals: Some(&self.signals),
            ..WaitOptions::default()
        };

        let signal = match wait_and_print(store, &collect_run_ids(runs), &options)? {
            WaitOutcome::Finished(wait_exit) => {
                let exit = wait_exit.max(write_reused_outputs(store, runs, Some(&self.signals))?);
                // With any other exit code, a run may still be live.
                if matches!(exit, Exit::Success | Exit::Failed) {
                    wait_for_hooks(hook_status_reader, &self.signals)?;
                }
                return Ok(exit);
            }
            // Like any other producer in a pipeline, this process ends when its reader does.
            WaitOutcome::StdoutClosed(_) => Signal::PIPE,
            WaitOutcome::Interrupted(signal) => signal,
        };

        let shared =
            stop_unshared_attempts(store, &self.started_attempt_ids, self.lease.get_path())?;
        if shared.attempt_ids.is_empty() {
            wait_for_hooks(hook_status_reader, &self.signals)?;
        } else {
            let run_count = format_count(shared.attempt_ids.len(), "run");
            print_diagnostic(format!("not stopping {run_count} that another process waits for"));
        }
        self.lease.release_after_signal();
        exit_with_signal(signal)
    }
}

/// Prints each hook failure, until all supervisors have closed the pipe or a termination signal arrives.
fn wait_for_hooks(reader: Option<PipeReader>, signals: &SignalReceiver) -> Result<()> {
    let Some(reader) = reader else { return Ok(()) };
    let convert_error = |error| Error::from_io("read the hook status pipe", error);

    let mut lines = BufReader::new(&reader);
    loop {
        if lines.buffer().is_empty() {
            wait_for_input(&[reader.as_fd(), signals.as_fd()], None).map_err(convert_error)?;
        }
        if signals.take_termination_signal().is_some() {
            return Ok(());
        }

        let mut error_message = String::new();
        if lines.read_line(&mut error_message).map_err(convert_error)? == 0 {
            return Ok(());
        }
        print_diagnostic(error_message);
    }
}
