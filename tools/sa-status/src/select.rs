//! Selects the runs that the command line refers to.

use std::collections::HashSet;

use clap::ValueEnum;
use sa_cli::args::{STDIN_ARGUMENT, resolve_run_arguments};
use sa_cli::{Error, Result, input};
use sa_runs::select::RunFilter;
use sa_store::{Listing, Record, Store, UnreadableRun};

use crate::args::{Args, UsageGroup};

/// The number of ended runs in the default listing.
const RECENT_RUN_COUNT: usize = 20;

/// Returns the result of `map_record` for each selected run. `filter` stands for the selectors in `args`.
pub fn select_runs<T: Send>(
    args: &Args,
    store: &Store,
    filter: &RunFilter,
    map_record: impl Fn(&Record) -> T + Sync,
) -> Result<Listing<T>> {
    let has_selection = !args.runs.is_empty() || !args.selectors.is_empty() || args.all;
    if (args.requires_single_run() || args.log) && !has_selection {
        return Err(input::build_missing_run_error("sa-status --log NAME"));
    }
    reject_group_as_run(args, store)?;

    let listing = if !args.runs.is_empty() {
        read_named_runs(args, store, filter)?.map_records(map_record)
    } else if has_selection
        || args.usage.is_some()
        || args.format.is_some()
        || filter.visible_ids.is_some()
    {
        filter.scan_runs(store, map_record)?
    } else {
        store.get_index().list_recent_runs(RECENT_RUN_COUNT)?.map_records(map_record)
    };

    // An empty report, or an upstream command that printed no ids, must not look like success.
    let requires_a_run = args.requires_single_run()
        || args.format.is_some()
        || args.runs.iter().any(|run| run == STDIN_ARGUMENT);
    let run_count = listing.records.len();
    if requires_a_run && run_count == 0 && listing.unreadable_runs.is_empty() && !args.allow_empty {
        return Err(input::build_empty_selection_error());
    }
    if args.requires_single_run() && run_count > 1 {
        let message =
            format!("--follow, --patch and --prompt take one run, and {run_count} are selected");
        return Err(Error::new_usage(message).with_hint("name one"));
    }
    Ok(listing)
}

/// Rejects `--usage model`, in which `model` is parsed as a RUN, unless such a run exists.
fn reject_group_as_run(args: &Args, store: &Store) -> Result<()> {
    if args.usage == Some(None)
        && let [argument] = &args.runs[..]
        && UsageGroup::from_str(argument, false).is_ok()
        && store.find_run(argument).is_err()
    {
        let error = Error::new_usage(format!("no run has the name '{argument}'"));
        return Err(error.with_hint(format!("--usage={argument} groups by it")));
    }
    Ok(())
}

/// Reads the RUN arguments in order, without duplicates. With `--tree`, each is followed by its descendants.
fn read_named_runs(args: &Args, store: &Store, filter: &RunFilter) -> Result<Listing> {
    let mut listing = Listing::default();
    let mut seen_ids = HashSet::new();
    for run_id in resolve_run_arguments(store, &args.runs)? {
        if !seen_ids.insert(run_id) {
            continue;
        }
        let run = store.get_run(run_id);
        match run.read_record() {
            Ok(record) if !filter.is_match(&record) => continue,
            Ok(record) => listing.records.push(record),
            Err(error) => listing.unreadable_runs.push(UnreadableRun { run_id, error }),
        }

        if args.tree {
            let mut descendant_ids = run.get_descendants().read_ids()?;
            descendant_ids.retain(|&descendant_id| seen_ids.insert(descendant_id));
            let descendants = store.get_index().read_runs(descendant_ids);
            listing.records.extend(descendants.records);
            listing.unreadable_runs.extend(descendants.unreadable_runs);
        }
    }
    Ok(listing)
}
