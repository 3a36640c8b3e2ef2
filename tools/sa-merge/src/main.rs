//! sa-merge: merges the patches of runs into one branch that passes a gate.

mod args;
mod candidate;
mod error;
mod gate;
mod gate_runner;
mod merge;
mod message;
mod outcome;
mod process;
mod sandbox;
mod series;
mod target;

use std::collections::{HashMap, HashSet};
use std::process::ExitCode;

use sa_cli::output::Stdout;
use sa_cli::wait::{
    AwaitedRuns, WaitFormat, WaitOptions, WaitOutcome, select_awaited_runs, wait_and_print,
};
use sa_cli::{Exit, Result};
use sa_os::signal::exit_with_signal;
use sa_store::{Record, RunId, Store};

use crate::args::Args;
use crate::candidate::MergeCandidate;
use crate::error::{MergeError, MergeResult};
use crate::gate::MergeGate;
use crate::gate_runner::GateRunner;
use crate::outcome::{MergeOutcome, RunOutcome};
use crate::target::MergeTarget;

fn main() -> ExitCode {
    sa_cli::run_main(run_merge)
}

fn run_merge(args: Args) -> Result<Exit> {
    // With an unset variable, `--gate "$CHECK"` would accept every patch.
    if args.gate.as_ref().is_some_and(|command| command.trim().is_empty()) {
        return Err(MergeError::EmptyGate.into());
    }
    let target = MergeTarget::from_args(&args)?;
    let store = Store::open_default()?;

    let awaited = AwaitedRuns {
        arguments: &args.runs,
        selectors: &args.selectors,
        may_end_early: false,
        allows_empty: false,
        example_command: "sa-merge --branch fixes NAME",
    };
    let selection = select_awaited_runs(&store, awaited)?;
    let mut run_ids = selection.run_ids;
    let mut seen_ids = HashSet::new();
    run_ids.retain(|&run_id| seen_ids.insert(run_id));
    if run_ids.is_empty() {
        return Err(MergeError::NoRuns.into());
    }
    candidate::check_runs(&store, &run_ids, &target.repository)?;

    let _waiter_lease = store.get_gc().acquire_waiter_lease(&run_ids);
    let options =
        WaitOptions { format: WaitFormat::Quiet, forces_progress: true, ..WaitOptions::default() };
    let mut exit = match wait_and_print(&store, &run_ids, &options)? {
        WaitOutcome::Finished(Exit::Asking) => return Ok(Exit::Asking),
        WaitOutcome::Finished(exit) | WaitOutcome::StdoutClosed(exit) => exit,
        WaitOutcome::Interrupted(signal) => exit_with_signal(signal),
    };
    // An unreadable run might have matched the selectors.
    if !selection.read_errors.is_empty() {
        exit = exit.max(Exit::InternalError);
    }

    let outcomes = match merge_runs(&args, &store, &target, &run_ids) {
        Err(MergeError::Interrupted(signal)) => exit_with_signal(signal),
        result => result?,
    };
    if outcomes.iter().any(|run| !run.outcome.is_success()) {
        exit = exit.max(Exit::Failed);
    }
    match print_outcomes(&args, &outcomes) {
        Err(error) if !error.is_closed_stdout() => Err(error),
        _ => Ok(exit),
    }
}

/// Returns the outcomes in the order of `run_ids`.
fn merge_runs(
    args: &Args,
    store: &Store,
    target: &MergeTarget,
    run_ids: &[RunId],
) -> MergeResult<Vec<RunOutcome>> {
    let run_refs = target.repository.read_run_refs()?;
    let mut records: HashMap<RunId, Record> = HashMap::new();
    let mut failures = HashMap::new();
    let mut candidates = Vec::new();
    for &run_id in run_ids {
        let run = store.get_run(run_id);
        let result = run.read_record().map_err(Into::into).and_then(|record| {
            MergeCandidate::read_from_run(&run, records.entry(run_id).or_insert(record), &run_refs)
        });
        match result {
            Ok(candidate) => candidates.push(candidate),
            Err(error) => {
                failures.insert(run_id, MergeOutcome::RunFailed { error: error.to_string() });
            }
        }
    }
    let candidates = candidate::order_candidates(candidates);

    let mut gate = None;
    if let Some(command) = &args.gate {
        gate = Some(MergeGate::new(GateRunner::new(store, target, command, &candidates)?));
    }
    let mut outcomes = merge::merge_candidates(store, target, &candidates, gate)?;
    outcomes.extend(failures);

    let build_outcome = |&run_id| RunOutcome {
        run_id,
        record: records.remove(&run_id),
        outcome: outcomes.remove(&run_id).expect("each run is a candidate or has failed"),
    };
    Ok(run_ids.iter().map(build_outcome).collect())
}

fn print_outcomes(args: &Args, outcomes: &[RunOutcome]) -> Result<()> {
    for run in outcomes {
        run.print_error();
    }

    let mut stdout = Stdout::new_buffered();
    for run in outcomes {
        if args.json {
            run.write_json(&mut stdout)?;
        } else {
            run.write_text(&mut stdout)?;
        }
    }
    stdout.flush_buffer()
}
