//! Prints listings, which have one line for each run.

use core::fmt::NumBuffer;
use std::collections::HashSet;
use std::io::Write;

use sa_cli::output::append_json_line;
use sa_cli::render::json::RunSummary;
use sa_cli::render::record::{format_agent_name, get_run_time};
use sa_cli::render::style::StyledText;
use sa_cli::render::table::RunTable;
use sa_cli::render::tree::RunRow;
use sa_cli::terminal::to_single_line;
use sa_cli::{Result, print_diagnostic};
use sa_store::{FailureReason, Record, RunId, Store, Timestamp};

use crate::args::Args;
use crate::printer::Printer;

const TYPICAL_LINE_BYTES: usize = 80;
const TYPICAL_JSON_LINE_BYTES: usize = 640;

/// A listing format in which each line depends on one record only.
pub enum LineFormat {
    Id,
    Json { pinned_ids: HashSet<RunId> },
    TabSeparated { now: Timestamp },
}

impl LineFormat {
    /// Returns `None` if the listing is a table.
    pub fn from_args(args: &Args, store: &Store, printer: &Printer) -> Result<Option<Self>> {
        Ok(if args.quiet {
            Some(Self::Id)
        } else if args.json {
            Some(Self::Json { pinned_ids: store.get_index().list_pinned_ids()? })
        } else if printer.get_terminal_width().is_none() {
            Some(Self::TabSeparated { now: Timestamp::from_current_time() })
        } else {
            None
        })
    }

    pub fn format_line(&self, record: &Record) -> Vec<u8> {
        let is_json = matches!(self, Self::Json { .. });
        let mut line =
            Vec::with_capacity(if is_json { TYPICAL_JSON_LINE_BYTES } else { TYPICAL_LINE_BYTES });
        match self {
            Self::Id => {
                line.extend_from_slice(record.id.as_str().as_bytes());
                line.push(b'\n');
            }
            Self::Json { pinned_ids } => {
                append_json_line(&mut line, &RunSummary::from_listing(record, pinned_ids))
                    .expect("the paths in a stored record are UTF-8")
            }
            Self::TabSeparated { now } => append_fields(&mut line, record, *now),
        }
        line
    }
}

pub fn print_listing(
    printer: &mut Printer,
    args: &Args,
    store: &Store,
    rows: &[RunRow],
) -> Result<()> {
    let Some(format) = LineFormat::from_args(args, store, printer)? else {
        return print_table(printer, args, rows);
    };
    for RunRow { record, tree_prefix } in rows {
        if let LineFormat::TabSeparated { .. } = format {
            let indent = tree_prefix.chars().count();
            write!(printer.stdout, "{:indent$}", "")?;
        }
        printer.stdout.write_bytes(&format.format_line(record))?;
    }
    Ok(())
}

fn print_table(printer: &mut Printer, args: &Args, rows: &[RunRow]) -> Result<()> {
    if rows.is_empty() {
        let is_unfiltered = args.selectors.is_empty();
        print_diagnostic(if is_unfiltered {
            "no runs; sa-launch starts one"
        } else {
            "no run matches"
        });
        return Ok(());
    }

    let width = printer.get_terminal_width().unwrap_or_default();
    let table = RunTable::new(rows, width, Timestamp::from_current_time());
    print_cells(printer, &table.render_header())?;
    for row in rows {
        print_cells(printer, &table.render_row(row))?;
    }
    Ok(())
}

fn print_cells(printer: &mut Printer, cells: &[StyledText]) -> Result<()> {
    for cell in cells {
        printer.write_styled(cell.style, &cell.text)?;
    }
    writeln!(printer.stdout)
}

/// Avoids `write!` where it can, because formatting would dominate the time of a long listing.
fn append_fields(line: &mut Vec<u8>, record: &Record, now: Timestamp) {
    append_field(line, record.id.as_str());
    append_field(line, record.state.as_str());
    append_field(line, record.get_failure_reason().map_or("", FailureReason::as_str));
    append_field(line, &to_single_line(record.name.as_deref().unwrap_or_default()));
    append_field(line, &format_agent_name(record));
    write!(line, "{}\t", humantime::format_rfc3339_seconds(record.created_at.0))
        .expect("a stored timestamp has an RFC 3339 form");
    append_decimal_field::<3>(line, get_run_time(record, now).map(|time| time.as_millis() as u64));
    append_field(line, record.usage.count_uncached_tokens().format_into(&mut NumBuffer::new()));
    append_decimal_field::<6>(line, record.usage.cost.map(|cost| (cost * 1e6).round() as u64));
    append_field(line, &to_single_line(&record.title));
    line.pop();
    line.push(b'\n');
}

fn append_field(line: &mut Vec<u8>, value: &str) {
    line.extend_from_slice(if value.is_empty() { b"-" } else { value.as_bytes() });
    line.push(b'\t');
}

/// Appends `scaled_value`, divided by 10 to the power of `DECIMAL_PLACES`.
fn append_decimal_field<const DECIMAL_PLACES: u32>(line: &mut Vec<u8>, scaled_value: Option<u64>) {
    let Some(scaled_value) = scaled_value else {
        append_field(line, "");
        return;
    };
    let scale = 10_u64.pow(DECIMAL_PLACES);
    let mut digits = NumBuffer::new();
    line.extend_from_slice((scaled_value / scale).format_into(&mut digits).as_bytes());
    line.push(b'.');
    // Adding `scale` preserves the fraction's leading zeros.
    append_field(line, &(scale + scaled_value % scale).format_into(&mut digits)[1..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_field_has_fixed_number_of_places() {
        let mut line = Vec::new();
        for milliseconds in [None, Some(0), Some(7), Some(1_000), Some(123_045)] {
            append_decimal_field::<3>(&mut line, milliseconds);
        }
        assert_eq!(line, b"-\t0.000\t0.007\t1.000\t123.045\t");
    }
}
