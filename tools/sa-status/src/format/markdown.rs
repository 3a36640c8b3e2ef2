//! A CI job summary in GitHub's Markdown.
//!
//! Text from agents and users appears only in code spans and blocks, where markup, links and mentions are inert.

use sa_cli::Result;
use sa_cli::output::Stdout;
use sa_cli::render::quantity::{
    format_count, format_dollars, format_duration, format_tokens, format_usage,
};
use sa_cli::render::record::{
    count_by_state, format_agent_name, format_outcome_warnings, format_title, get_run_time,
};
use sa_cli::render::tree::RunRow;
use sa_cli::terminal::{escape_control_characters, truncate_line};
use sa_model::Usage;
use sa_store::{Record, RunId, RunState, Store, Timestamp, UnreadableRun};

use super::priority::{ReportPriority, format_omission};
use super::run_output::read_output_prefix;
use crate::printer::Printer;
use crate::usage::UsageTotal;

/// GitHub discards a summary above 1 MiB. The table and the runs' sections share this limit, and the rest is left
/// for the headline and the notes on what is omitted.
const MAX_REPORT_BYTES: usize = 900 << 10;
const MAX_TABLE_BYTES: usize = MAX_REPORT_BYTES / 2;
const MIN_SECTION_BYTES: usize = 2000;
/// An upper bound for the fixed text around a run's output.
const SECTION_OVERHEAD_BYTES: usize = 120;
const MAX_TITLE_CHARS: usize = 80;
const MIN_BLOCK_FENCE_LENGTH: usize = 3;
const TABLE_HEADER: &str =
    "| Run | State | Task | Agent | Time | Tokens | Cost |\n|---|---|---|---|--:|--:|--:|\n";
const CORRUPT_STATE: &str = "**corrupt**";

/// One run of the report. A run whose record cannot be read has no `row`.
struct ReportEntry<'a> {
    run_id: RunId,
    row: Option<&'a RunRow<'a>>,
    /// Set if the record or the output cannot be read.
    read_error: Option<String>,
}

impl<'a> ReportEntry<'a> {
    fn get_valid_record(&self) -> Option<&'a Record> {
        if self.read_error.is_some() { None } else { self.row.map(|row| row.record) }
    }

    fn get_priority(&self) -> ReportPriority {
        self.get_valid_record().map_or(ReportPriority::Failure, ReportPriority::from_record)
    }
}

pub fn print_report(
    printer: &mut Printer,
    store: &Store,
    rows: &[RunRow],
    unreadable_runs: &[UnreadableRun],
) -> Result<()> {
    let mut entries = Vec::new();
    for row in rows {
        let run_id = row.record.id;
        let mut read_error = None;
        if let Err(error) = store.get_run(run_id).get_output().open_verified(row.record) {
            read_error = Some(error.to_string());
            printer.report_error(&error.into());
        }
        entries.push(ReportEntry { run_id, row: Some(row), read_error });
    }
    for UnreadableRun { run_id, error } in unreadable_runs {
        entries.push(ReportEntry {
            run_id: *run_id,
            row: None,
            read_error: Some(error.to_string()),
        });
    }

    let stdout = &mut printer.stdout;
    let valid_records: Vec<&Record> =
        entries.iter().filter_map(ReportEntry::get_valid_record).collect();
    writeln!(
        stdout,
        "## {}\n",
        format_headline(&valid_records, entries.len() - valid_records.len())
    )?;
    write_usage(stdout, UsageTotal::from_usages(rows.iter().map(|row| row.record.usage)))?;

    let table = if rows.is_empty() { String::new() } else { format_table(&entries) };
    stdout.write_bytes(table.as_bytes())?;
    entries.sort_by_key(ReportEntry::get_priority);
    write_sections(stdout, store, entries, MAX_REPORT_BYTES - table.len())
}

/// Returns the rows of the highest priority that fit in `MAX_TABLE_BYTES`. A tree keeps its order.
fn format_table(entries: &[ReportEntry]) -> String {
    let now = Timestamp::from_current_time();
    let mut indices = Vec::from_iter(0..entries.len());
    indices.sort_by_key(|&index| entries[index].get_priority());

    let mut indexed_lines = Vec::new();
    let mut table_bytes = 0;
    let mut omitted_priorities = Vec::new();
    let mut is_tree = false;
    for index in indices {
        let entry = &entries[index];
        let Some(row) = entry.row else { continue };
        if table_bytes >= MAX_TABLE_BYTES {
            omitted_priorities.push(entry.get_priority());
            continue;
        }

        let state = entry.get_valid_record().map_or(CORRUPT_STATE.into(), format_state);
        let line = format_table_row(row, &state, now);
        table_bytes += line.len();
        is_tree |= !row.tree_prefix.is_empty();
        indexed_lines.push((index, line));
    }
    if is_tree {
        indexed_lines.sort_by_key(|&(index, _)| index);
    }

    let mut table = String::from(TABLE_HEADER);
    table.extend(indexed_lines.into_iter().map(|(_, line)| line));
    table += "\n";
    if !omitted_priorities.is_empty() {
        table += &format!("The table omits {}.\n\n", format_omission(&omitted_priorities));
    }
    table
}

fn format_table_row(row: &RunRow, state: &str, now: Timestamp) -> String {
    let RunRow { record, tree_prefix } = row;
    let task = format_table_cell(&truncate_line(&format_title(record), MAX_TITLE_CHARS));
    let agent = format_table_cell(&truncate_line(&format_agent_name(record), MAX_TITLE_CHARS));
    let time = get_run_time(record, now).map_or_default(format_duration);
    let tokens = format_tokens(record.usage.count_uncached_tokens());
    let cost = record.usage.cost.map_or_default(format_dollars);
    format!(
        "| {} | {state} | {tree_prefix}{task} | {agent} | {time} | {tokens} | {cost} |\n",
        record.id
    )
}

/// Returns a line such as `3 runs: 2 completed, 1 failed`.
fn format_headline(valid_records: &[&Record], corrupt_count: usize) -> String {
    let run_count = valid_records.len() + corrupt_count;
    if run_count == 0 {
        return "No runs".into();
    }
    let mut counts = Vec::new();
    for (state, count) in count_by_state(valid_records.iter().copied()) {
        counts.push(format!("{count} {state}"));
    }
    if corrupt_count > 0 {
        counts.push(format!("{corrupt_count} corrupt"));
    }
    format!("{}: {}", format_count(run_count, "run"), counts.join(", "))
}

fn write_usage(stdout: &mut Stdout, total: UsageTotal) -> Result<()> {
    if total.usage == Usage::default() {
        return Ok(());
    }
    write!(stdout, "{}", format_usage(total.usage))?;
    if total.unpriced_run_count > 0 && total.usage.cost.is_some() {
        write!(stdout, ", and {} with no prices", format_count(total.unpriced_run_count, "run"))?;
    }
    writeln!(stdout, "\n")
}

fn format_state(record: &Record) -> String {
    match (record.state, record.get_failure_reason()) {
        (RunState::Completed, _) => "completed".into(),
        (state, Some(reason)) => format!("**{state}** ({reason})"),
        (state, None) => format!("**{state}**"),
    }
}

/// Writes a section for each run in `entries` that has ended, in order, within `max_bytes`.
fn write_sections(
    stdout: &mut Stdout,
    store: &Store,
    mut entries: Vec<ReportEntry>,
    max_bytes: usize,
) -> Result<()> {
    entries.retain(|entry| entry.get_priority() != ReportPriority::Live);

    let mut remaining_bytes = max_bytes;
    for (index, entry) in entries.iter().enumerate() {
        let remaining_entries = &entries[index..];
        let section = match entry.get_valid_record() {
            Some(record) => {
                let share_bytes = remaining_bytes / remaining_entries.len();
                format_section(store, record, share_bytes.max(MIN_SECTION_BYTES))?
            }
            None => {
                let message = format_code_block(entry.read_error.as_deref().unwrap_or_default());
                format!("### {}: {CORRUPT_STATE}\n\n{message}\n", entry.run_id)
            }
        };
        if section.len() > remaining_bytes {
            let priorities =
                Vec::from_iter(remaining_entries.iter().map(ReportEntry::get_priority));
            return writeln!(
                stdout,
                "The report omits the output of {}.",
                format_omission(&priorities)
            );
        }
        remaining_bytes -= section.len();
        stdout.write_bytes(section.as_bytes())?;
    }
    Ok(())
}

/// Returns a run's heading and warnings, and as much of its output as fits in `max_bytes` with them.
fn format_section(store: &Store, record: &Record, max_bytes: usize) -> Result<String> {
    let title = format_code_span(&truncate_line(&format_title(record), MAX_TITLE_CHARS));
    let mut section = format!("### {} {title}: {}\n\n", record.id, format_state(record));
    let warnings = format_outcome_warnings(record);
    if !warnings.is_empty() {
        section += &format_code_block(&warnings.join("\n"));
        section += "\n";
    }

    let max_output_bytes = max_bytes.saturating_sub(section.len() + SECTION_OVERHEAD_BYTES);
    let prefix = read_output_prefix(store, record, max_output_bytes)?;
    // Escaping and the two fences add bytes, so the text is truncated again.
    let escaped_output = escape_control_characters(&prefix.text);
    let fence_bytes =
        2 * build_fence(&escaped_output, MIN_BLOCK_FENCE_LENGTH).len().min(max_output_bytes / 3);
    let output =
        &escaped_output[..escaped_output.floor_char_boundary(max_output_bytes - fence_bytes)];

    if !output.trim().is_empty() {
        if record.state != RunState::Completed {
            section += "Partial output:\n\n";
        }
        section += &format_code_block(output);
        section += "\n";
    }
    if prefix.truncated_at.is_some() || output.len() < escaped_output.len() {
        section += &format!("Truncated; `sa-status --json {}` prints all of it.\n\n", record.id);
    }
    Ok(section)
}

/// Returns at least `min_length` backticks, and more than the longest sequence of them in `text`.
fn build_fence(text: &str, min_length: usize) -> String {
    let longest_sequence =
        text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(min_length.max(longest_sequence + 1))
}

fn format_code_block(text: &str) -> String {
    let fence = build_fence(text, MIN_BLOCK_FENCE_LENGTH);
    format!("{fence}text\n{}\n{fence}\n", escape_control_characters(text.trim_end()))
}

/// `line` must be a single, escaped line.
fn format_code_span(line: &str) -> String {
    if line.is_empty() {
        return String::new();
    }
    let fence = build_fence(line, 1);
    let padding = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{padding}{line}{padding}{fence}")
}

/// A `|` ends a table cell even inside a code span. Parsers disagree on `\|` after a backslash, so the similar
/// character `¦` replaces it.
fn format_table_cell(line: &str) -> String {
    format_code_span(&line.replace('|', "¦"))
}
