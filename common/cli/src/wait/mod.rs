//! Waits for runs and prints their answers. This implements sa-wait and `sa-launch -w`.

mod halt_report;
mod options;
mod printer;
mod progress;
mod result_queue;
mod selection;
mod workflow_progress;

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use sa_os::signal::SignalReceiver;
use sa_runs::wait::RunWaiter;
use sa_store::{RunId, Store};

pub use options::{WaitFormat, WaitOptions, WaitOrder, WaitOutcome};
use printer::WaitPrinter;
use result_queue::ResultQueue;
pub use selection::{AwaitedRuns, select_awaited_runs};

use crate::error::Result;
use crate::exit::Exit;

/// Waits for `run_ids` and prints their results. The caller should hold a `WaiterLease` on them.
pub fn wait_and_print(
    store: &Store,
    run_ids: &[RunId],
    options: &WaitOptions,
) -> Result<WaitOutcome> {
    let mut printer = WaitPrinter::new(store, options);
    let mut waiter = RunWaiter::new(store, run_ids).with_notices();
    match process_events(store, &mut waiter, &mut printer, run_ids, options) {
        // A closed stdout keeps the outcome so far. Runs that are still live have not completed.
        Err(error) if error.is_closed_stdout() => {
            if options.order != WaitOrder::FirstOnly && waiter.has_pending_runs() {
                return Ok(WaitOutcome::StdoutClosed(printer.get_exit().max(Exit::TimedOut)));
            }
            Ok(WaitOutcome::Finished(printer.get_exit()))
        }
        result => result,
    }
}

fn process_events(
    store: &Store,
    waiter: &mut RunWaiter,
    printer: &mut WaitPrinter,
    run_ids: &[RunId],
    options: &WaitOptions,
) -> Result<WaitOutcome> {
    let deadline = options.timeout.map(|timeout| Instant::now() + timeout);
    let interrupt_fds: Vec<BorrowedFd> = options.signals.iter().map(AsFd::as_fd).collect();

    let mut events = waiter.wait_for_events(&interrupt_fds, deadline)?;
    let mut results = ResultQueue::new(store, waiter, run_ids, options);
    let mut caught_signal = None;
    loop {
        printer.print_read_errors(events.read_errors);
        printer.print_notices(waiter, &events.notices);
        if !events.askers.is_empty() && caught_signal.is_none() {
            printer.print_questions(&events.askers, run_ids)?;
            break;
        }

        let mut ended_ids = events.ended_ids;
        if options.order == WaitOrder::FirstOnly {
            ended_ids.truncate(1);
        }
        printer.print_outcome_warnings(waiter, &ended_ids);

        if let Some(signal) = caught_signal {
            // The reader of stdout may have received the signal too, and the caller must still handle it.
            let _ = printer.print_results(waiter, &results.take_ended(waiter, ended_ids));
            return Ok(WaitOutcome::Interrupted(signal));
        }

        let is_finished = !waiter.has_pending_runs()
            || (options.order == WaitOrder::FirstOnly && !ended_ids.is_empty());
        printer.print_results(waiter, &results.take_printable(waiter, ended_ids))?;
        if is_finished {
            printer.print_halt_summary();
            break;
        }
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            printer.print_timeout(waiter, run_ids, &results.list_unprinted(waiter))?;
            break;
        }

        let redraw_at = printer.draw_progress(waiter);
        let wake_at = deadline.into_iter().chain(redraw_at).min();
        events = waiter.wait_for_events(&interrupt_fds, wake_at)?;
        caught_signal = options.signals.and_then(SignalReceiver::take_termination_signal);
        if caught_signal.is_some() {
            waiter.reread_pending_runs(&mut events);
        }
    }
    Ok(WaitOutcome::Finished(printer.get_exit()))
}
