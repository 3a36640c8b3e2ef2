//! Implements `--stop`.

use sa_cli::input::build_missing_run_error;
use sa_cli::output::Stdout;
use sa_cli::render::json::RunSummary;
use sa_cli::render::record::format_outcome_warnings;
use sa_cli::{Exit, Result, print_diagnostic};
use sa_runs::authorization::Caller;
use sa_runs::stop::stop_runs;
use sa_store::Store;

use crate::args::Args;
use crate::operands::select_target_runs;

pub fn stop_selected_runs(args: &Args, store: &Store, caller: &Caller) -> Result<Exit> {
    if args.operands.is_empty() && args.selectors.is_empty() {
        return Err(build_missing_run_error("sa-steer --stop NAME"));
    }
    let run_ids = select_target_runs(args, &args.operands, store, caller)?;

    // An agent needs no notification about a run that it has stopped itself.
    let notification_lock = store.defer_notifications();
    stop_runs(store, &run_ids)?;
    for record in store.get_index().read_runs(run_ids.iter().copied()).records {
        if let Some(lock) = &notification_lock {
            lock.mark_notified(&record);
        }
        // A remaining worktree can hold changes that were not saved.
        if record.worktree.as_ref().is_some_and(|worktree| worktree.path.is_some()) {
            for warning in format_outcome_warnings(&record) {
                print_diagnostic(warning);
            }
        }
    }

    if args.json {
        let mut stdout = Stdout::new();
        for run_id in run_ids {
            let run = store.get_run(run_id);
            stdout.write_json_line(&RunSummary::read_from_run(&run, &run.read_record()?))?;
        }
    }
    Ok(Exit::Success)
}
