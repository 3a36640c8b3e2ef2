//! sa-wait: waits for runs and prints their answers.

mod args;

use std::process::ExitCode;

use sa_cli::args::RunSelection;
use sa_cli::input::build_empty_selection_error;
use sa_cli::wait::{AwaitedRuns, WaitOptions, WaitOutcome, select_awaited_runs, wait_and_print};
use sa_cli::{Error, Exit, Result};
use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS, exit_with_signal, is_signal_ignored};
use sa_store::Store;

use crate::args::Args;

const EXAMPLE_COMMAND: &str = "sa-wait \"$(sa-launch 'Explain this project')\"";

fn main() -> ExitCode {
    sa_cli::run_main(wait_for_runs)
}

fn wait_for_runs(args: Args) -> Result<Exit> {
    let store = Store::open_default()?;
    let awaited = AwaitedRuns {
        arguments: &args.runs,
        selectors: &args.selectors,
        may_end_early: args.timeout.is_some() || args.any,
        allows_empty: args.allow_empty,
        example_command: EXAMPLE_COMMAND,
    };
    let RunSelection { run_ids, read_errors } = select_awaited_runs(&store, awaited)?;
    if run_ids.is_empty() && read_errors.is_empty() && !args.allow_empty {
        return Err(build_empty_selection_error());
    }

    let mut signals = TERMINATION_SIGNALS.to_vec();
    signals.retain(|&signal| !is_signal_ignored(signal));
    let signal_receiver = SignalReceiver::catch_signals(&signals)
        .map_err(|error| Error::from_io("install signal handlers", error))?;
    let lease = store.get_gc().acquire_waiter_lease(&run_ids);

    let options = WaitOptions { signals: Some(&signal_receiver), ..args.to_wait_options() };
    let exit = match wait_and_print(&store, &run_ids, &options)? {
        WaitOutcome::Finished(exit) | WaitOutcome::StdoutClosed(exit) => exit,
        WaitOutcome::Interrupted(signal) => {
            lease.release_after_signal();
            exit_with_signal(signal);
        }
    };
    // An unreadable run might have matched the selectors.
    Ok(if read_errors.is_empty() { exit } else { exit.max(Exit::InternalError) })
}
