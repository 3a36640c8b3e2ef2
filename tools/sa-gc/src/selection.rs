//! The runs that `--pin`, `--unpin` and `--force` apply to.

use std::collections::HashSet;

use sa_cli::input::{build_empty_selection_error, build_missing_run_error};
use sa_cli::{Result, print_diagnostic};
use sa_store::{Run, Store};

use crate::args::Args;

/// Returns the runs that the arguments and selectors name, without duplicates.
pub fn select_runs(args: &Args, store: &Store) -> Result<Vec<Run>> {
    if !args.has_selection() {
        return Err(build_missing_run_error("sa-gc --pin NAME"));
    }

    let selection = args.selectors.select_runs(store, &args.runs)?;
    for error in &selection.read_errors {
        print_diagnostic(error);
    }
    if selection.run_ids.is_empty() && !args.allow_empty {
        return Err(build_empty_selection_error());
    }

    let mut seen_ids = HashSet::new();
    let mut runs = Vec::new();
    for run_id in selection.run_ids {
        if seen_ids.insert(run_id) {
            runs.push(store.get_run(run_id));
        }
    }
    Ok(runs)
}
