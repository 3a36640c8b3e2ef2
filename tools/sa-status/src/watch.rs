//! `--watch`: prints each change of state of the selected runs.

use std::collections::HashSet;
use std::io;

use sa_cli::args::resolve_run_arguments;
use sa_cli::input::build_empty_selection_error;
use sa_cli::render::json::RunSummary;
use sa_cli::{Exit, Result};
use sa_os::poll;
use sa_store::{Listing, Record, RunId, Store, Timestamp};

use crate::args::Args;
use crate::list::LineFormat;
use crate::printer::{Printer, get_pipe_fd};

/// Runs until the process is interrupted or the reader of stdout exits.
pub fn watch_runs(mut printer: Printer, args: &Args, store: &Store) -> Result<Exit> {
    let filter = args.selectors.to_filter(store)?;
    let named_ids: HashSet<RunId> = resolve_run_arguments(store, &args.runs)?.into_iter().collect();
    if !args.runs.is_empty() && named_ids.is_empty() {
        return if args.allow_empty {
            Ok(Exit::Success)
        } else {
            Err(build_empty_selection_error())
        };
    }
    let is_selected = |record: &Record| {
        (named_ids.is_empty() || named_ids.contains(&record.id)) && filter.is_match(record)
    };

    let stdout = io::stdout();
    let stdout_pipe = get_pipe_fd(&stdout);
    let mut reader = store.create_change_reader()?;
    let mut changes = reader.read_current_states(&named_ids)?;
    loop {
        changes.records.retain(is_selected);
        changes
            .unreadable_runs
            .retain(|run| named_ids.is_empty() || named_ids.contains(&run.run_id));
        let result = print_changes(&mut printer, args, store, changes);
        if result.is_err() || stdout_pipe.is_some_and(poll::is_readable) {
            return printer.finish_output(result, Listing::<()>::default());
        }
        changes = reader.wait_for_changes(stdout_pipe.as_slice())?;
    }
}

fn print_changes(
    printer: &mut Printer,
    args: &Args,
    store: &Store,
    changes: Listing,
) -> Result<()> {
    let format = if args.quiet {
        LineFormat::Id
    } else {
        LineFormat::TabSeparated { now: Timestamp::from_current_time() }
    };
    for record in &changes.records {
        if args.json {
            printer
                .stdout
                .write_json_line(&RunSummary::read_from_run(&store.get_run(record.id), record))?;
        } else {
            printer.stdout.write_bytes(&format.format_line(record))?;
        }
    }

    for unreadable_run in changes.unreadable_runs {
        printer.report_error(&unreadable_run.error.into());
    }
    printer.stdout.flush_buffer()
}
