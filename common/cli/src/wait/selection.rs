//! Selects the runs that a tool is about to wait for.

use std::io::{self, IsTerminal};

use sa_os::stdin::RedirectedStdin;
use sa_runs::authorization::Caller;
use sa_runs::deadlock;
use sa_store::Store;

use crate::args::{RunSelection, STDIN_ARGUMENT, Selectors};
use crate::diagnostic::print_diagnostic;
use crate::error::Result;
use crate::input::build_missing_run_error;

/// The command line of a wait. Without `arguments` and `selectors`, stdin names the runs.
pub struct AwaitedRuns<'a> {
    pub arguments: &'a [String],
    pub selectors: &'a Selectors,
    /// Whether the wait can end while some runs are blocked, as it can with a timeout.
    pub may_end_early: bool,
    pub allows_empty: bool,
    /// A valid call of the tool, for the error of a call that names no run.
    pub example_command: &'a str,
}

/// Prints the error of each unreadable run, and rejects a wait that would deadlock.
pub fn select_awaited_runs(store: &Store, awaited: AwaitedRuns) -> Result<RunSelection> {
    let mut arguments = awaited.arguments.to_vec();
    let has_operand = !arguments.is_empty() || !awaited.selectors.is_empty();
    if !has_operand {
        if io::stdin().is_terminal() {
            return Err(build_missing_run_error(awaited.example_command));
        }
        arguments.push(STDIN_ARGUMENT.into());
    }

    let caller = Caller::from_environment(store, None)?;
    let mut selection = awaited.selectors.select_runs(store, &arguments)?;
    // An empty pipe indicates an upstream failure instead, which the caller reports.
    if !has_operand
        && selection.run_ids.is_empty()
        && !awaited.allows_empty
        && RedirectedStdin::detect_redirection().is_none()
    {
        return Err(build_missing_run_error(awaited.example_command));
    }
    if arguments.is_empty() {
        caller.exclude_ancestry(&mut selection.run_ids);
    }

    if awaited.may_end_early {
        deadlock::check_self_wait(store, &caller, &selection.run_ids)?;
    } else {
        deadlock::check_wait(store, &caller, &selection.run_ids)?;
    }
    for error in &selection.read_errors {
        print_diagnostic(error);
    }
    Ok(selection)
}
