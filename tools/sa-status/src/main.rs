//! sa-status: prints listings, details, logs, patches, usage totals and CI reports. It changes no run.

mod args;
mod detail;
mod format;
mod list;
mod log;
mod patch;
mod printer;
mod select;
mod usage;
mod usage_scan;
mod watch;

use std::process::ExitCode;

use sa_cli::render::tree::{self, RunRow};
use sa_cli::{Exit, Result};
use sa_store::{Listing, Record, Store};

use crate::args::{Args, ReportFormat};
use crate::list::LineFormat;
use crate::printer::Printer;
use crate::select::select_runs;
use crate::usage_scan::scan_usage;

fn main() -> ExitCode {
    sa_cli::run_main(print_status)
}

fn print_status(args: Args) -> Result<Exit> {
    let store = Store::open_default()?;
    let mut printer = Printer::new();

    if args.watch {
        return watch::watch_runs(printer, &args, &store);
    }

    // Totals and line formats are used on very many runs, so they keep only what they print of each record.
    if let Some(usage_group) = args.usage {
        let group = args.by.or(usage_group);
        let listing = scan_usage(&args, &store, group)?;
        let result = if args.json {
            usage::print_json_totals(&mut printer, &listing.records, group)
        } else {
            usage::print_totals_table(&mut printer, &listing.records, group)
        };
        return printer.finish_output(result, listing);
    }

    let filter = args.selectors.to_filter(&store)?;
    if args.is_listing()
        && !args.tree
        && let Some(format) = LineFormat::from_args(&args, &store, &printer)?
    {
        let listing = select_runs(&args, &store, &filter, |record| format.format_line(record))?;
        let result = listing.records.iter().try_for_each(|line| printer.stdout.write_bytes(line));
        return printer.finish_output(result, listing);
    }

    let listing = select_runs(&args, &store, &filter, Record::clone)?;
    let result = print_records(&mut printer, &args, &store, &listing);
    printer.finish_output(result, listing)
}

fn print_records(
    printer: &mut Printer,
    args: &Args,
    store: &Store,
    listing: &Listing,
) -> Result<()> {
    let build_rows = if args.tree { tree::build_tree_rows } else { tree::build_flat_rows };
    let rows = build_rows(&listing.records);
    let unreadable_runs = &listing.unreadable_runs;
    match args.format {
        Some(ReportFormat::Markdown) => {
            format::markdown::print_report(printer, store, &rows, unreadable_runs)
        }
        Some(ReportFormat::Junit) => {
            format::junit::print_report(printer, store, &rows, unreadable_runs)
        }
        None if args.is_listing() => list::print_listing(printer, args, store, &rows),
        None => print_each_run(printer, args, store, &rows),
    }
}

fn print_each_run(
    printer: &mut Printer,
    args: &Args,
    store: &Store,
    rows: &[RunRow],
) -> Result<()> {
    for (index, RunRow { record, .. }) in rows.iter().enumerate() {
        if index > 0 && !args.json {
            writeln!(printer.stdout)?;
        }
        if args.log && rows.len() > 1 && !args.json {
            printer.write_heading(&format!("==> {} <==", record.format_label()))?;
        }
        match print_run(printer, args, store, record) {
            Err(error) if !error.is_closed_stdout() => printer.report_error(&error),
            result => result?,
        }
    }
    Ok(())
}

fn print_run(printer: &mut Printer, args: &Args, store: &Store, record: &Record) -> Result<()> {
    let run = store.get_run(record.id);
    let log_format = if args.json { log::LogFormat::Json } else { log::LogFormat::Text };
    if args.follow {
        log::follow_log(printer, &run, record, log_format)
    } else if args.log {
        log::print_log(printer, &run, record, log_format)
    } else if args.patch {
        patch::print_patch(printer, &run, record)
    } else if args.prompt {
        detail::print_task(printer, &run, record)
    } else if args.json {
        detail::print_json_record(printer, &run, record)
    } else {
        detail::print_page(printer, &run, record)
    }
}
