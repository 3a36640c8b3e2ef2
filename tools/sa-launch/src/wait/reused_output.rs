//! Writes the `-o` file of a run that `--key` reused, which that run's supervisor does not do.

use std::io;

use sa_cli::render::answer::open_printable_answer;
use sa_cli::{Error, Exit, Result, report_error};
use sa_os::daemon::{PendingDaemon, fork_pending_daemon};
use sa_os::poll::{PollFd, PollFlags, poll_until};
use sa_os::signal::{SignalReceiver, exit_with_signal};
use sa_store::{OutputFile, Run, RunId, RunState, Store};

use crate::output_file::write_output_file;
use crate::wait::submitted_run::SubmittedRun;

/// An output file whose run is still live.
struct PendingOutput<'a> {
    run_id: RunId,
    output: &'a OutputFile,
}

/// Writes the files of the completed runs, and forks a process that writes those of the live runs later.
pub fn write_reused_outputs(
    store: &Store,
    runs: &[SubmittedRun],
    signals: Option<&SignalReceiver>,
) -> Result<Exit> {
    let mut exit = Exit::Success;
    let mut pending_outputs = Vec::new();
    for submitted_run in runs {
        let SubmittedRun { run_id, started_attempt_id: None, output: Some(ref output) } =
            *submitted_run
        else {
            continue;
        };
        let run = store.get_run(run_id);
        let is_written_by_supervisor = run
            .read_request()?
            .output
            .is_some_and(|own_output| own_output.iter_paths().eq(output.iter_paths()));

        match write_if_completed(&run, output, signals) {
            Ok(state) if state.is_live() && !is_written_by_supervisor => {
                pending_outputs.push(PendingOutput { run_id, output });
            }
            Ok(_) => {}
            Err(error) => {
                exit = exit.max(error.get_exit());
                report_error(&error);
            }
        }
    }

    if !pending_outputs.is_empty() {
        fork_pending_daemon(&[], || write_pending_outputs(store, &pending_outputs))
            .and_then(PendingDaemon::start_daemon)
            .map_err(|error| {
                Error::from_io("start the process that writes -o", error)
                    .with_hint("check the limits on processes and open files")
            })?;
    }
    Ok(exit)
}

/// Runs in a daemon, which has no stderr, so errors are discarded.
fn write_pending_outputs(store: &Store, pending_outputs: &[PendingOutput]) {
    let run_ids: Vec<RunId> = pending_outputs.iter().map(|pending| pending.run_id).collect();
    let _gc_lease = store.get_gc().acquire_lease(&run_ids);
    let mut watcher = store.create_watcher();

    for pending in pending_outputs {
        while watcher.watch_run(pending.run_id).is_ok_and(|record| record.state.is_live()) {
            if watcher.wait_for_changes(&[], None).is_err() {
                break;
            }
        }
        let _ = write_if_completed(&store.get_run(pending.run_id), pending.output, None);
    }
}

/// Returns the state of `run`.
fn write_if_completed(
    run: &Run,
    output: &OutputFile,
    signals: Option<&SignalReceiver>,
) -> Result<RunState> {
    let record = run.read_record()?;
    if record.state == RunState::Completed {
        let answer = open_printable_answer(run, &record)?;
        write_output_file(run, output, answer, |file| wait_until_writable(file, signals))
            .map_err(|error| Error::from_io(format!("write {}", output.path.display()), error))?;
    }
    Ok(record.state)
}

/// Exits the process if a termination signal arrives first.
fn wait_until_writable(file: PollFd, signals: Option<&SignalReceiver>) -> io::Result<()> {
    let Some(signals) = signals else { return poll_until(&mut [file], None) };
    poll_until(&mut [file, PollFd::new(signals, PollFlags::IN)], None)?;
    match signals.take_termination_signal() {
        Some(signal) => exit_with_signal(signal),
        None => Ok(()),
    }
}
