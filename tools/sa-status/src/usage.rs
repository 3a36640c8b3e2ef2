//! Prints totals of tokens and cost. A record's usage excludes its descendants, so nothing is counted twice.

use std::collections::BTreeMap;

use sa_cli::render::quantity::{format_count, format_dollars};
use sa_cli::render::style::TextStyle;
use sa_cli::render::width::get_display_width;
use sa_cli::terminal::to_single_line;
use sa_cli::{Result, print_diagnostic};
use sa_model::Usage;
use serde_json::{Value, json};

use crate::args::UsageGroup;
use crate::printer::Printer;
use crate::usage_scan::RunUsage;

const COLUMN_COUNT: usize = 7;

type TableRow = [String; COLUMN_COUNT];

#[derive(Clone, Copy, Default)]
pub struct UsageTotal {
    run_count: usize,
    /// The number of runs that used tokens at an unknown price, and are missing from the cost.
    pub unpriced_run_count: usize,
    pub usage: Usage,
}

impl UsageTotal {
    pub fn from_usages(usages: impl IntoIterator<Item = Usage>) -> Self {
        let mut total = Self::default();
        for usage in usages {
            total.add_run(usage);
        }
        total
    }

    fn add_run(&mut self, usage: Usage) {
        self.run_count += 1;
        if usage.cost.is_none() && usage != Usage::default() {
            self.unpriced_run_count += 1;
        }
        self.usage += usage;
    }

    fn to_json(self) -> Value {
        json!({ "runs": self.run_count, "unpriced_runs": self.unpriced_run_count, "usage": self.usage })
    }

    fn to_row(self, name: &str) -> TableRow {
        [
            to_single_line(name).into_owned(),
            self.run_count.to_string(),
            self.usage.input.to_string(),
            self.usage.output.to_string(),
            self.usage.cache_read.to_string(),
            self.usage.cache_write.to_string(),
            self.usage.cost.map_or("-".into(), format_dollars),
        ]
    }
}

/// Returns the total of each group: days in ascending order, other groups by descending cost.
fn sum_by_group(runs: &[RunUsage], group: UsageGroup) -> Vec<(Option<&str>, UsageTotal)> {
    let mut totals: BTreeMap<Option<&str>, UsageTotal> = BTreeMap::new();
    for (name, &usage) in runs.iter().flat_map(|run| &run.usage_by_group) {
        totals.entry(name.as_deref()).or_default().add_run(usage);
    }

    let mut totals = Vec::from_iter(totals);
    if group == UsageGroup::Day {
        return totals;
    }
    totals.sort_by(|(_, left), (_, right)| {
        let cost_order =
            right.usage.cost.unwrap_or_default().total_cmp(&left.usage.cost.unwrap_or_default());
        cost_order
            .then(right.usage.count_uncached_tokens().cmp(&left.usage.count_uncached_tokens()))
    });
    totals
}

/// Returns the JSON key and column name of `group`.
fn get_group_key(group: UsageGroup) -> &'static str {
    match group {
        UsageGroup::Agent => "agent",
        UsageGroup::Cwd => "cwd",
        UsageGroup::Day => "day",
        UsageGroup::Model => "model",
        UsageGroup::Tag => "tag",
    }
}

fn sum_all(runs: &[RunUsage]) -> UsageTotal {
    UsageTotal::from_usages(runs.iter().map(|run| run.usage))
}

pub fn print_json_totals(
    printer: &mut Printer,
    runs: &[RunUsage],
    group: Option<UsageGroup>,
) -> Result<()> {
    let Some(group) = group else {
        return printer.stdout.write_json_line(&sum_all(runs).to_json());
    };
    let group_key = get_group_key(group);
    for (name, total) in sum_by_group(runs, group) {
        let mut line = total.to_json();
        line[group_key] = json!(name);
        printer.stdout.write_json_line(&line)?;
    }
    Ok(())
}

pub fn print_totals_table(
    printer: &mut Printer,
    runs: &[RunUsage],
    group: Option<UsageGroup>,
) -> Result<()> {
    let group_key = group.map_or("", get_group_key);
    let header = [group_key, "runs", "input", "output", "cache_read", "cache_write", "cost"];
    let mut rows = vec![header.map(str::to_uppercase)];
    if let Some(group) = group {
        for (name, total) in sum_by_group(runs, group) {
            rows.push(total.to_row(name.unwrap_or("-")));
        }
    }
    let total = sum_all(runs);
    rows.push(total.to_row("total"));
    print_aligned_rows(printer, &rows)?;

    if total.unpriced_run_count > 0 {
        printer.stdout.flush_buffer()?;
        let unpriced_runs = format_count(total.unpriced_run_count, "run");
        print_diagnostic(format!("the cost excludes {unpriced_runs} with no prices"));
    }
    Ok(())
}

/// Prints the first row in bold. The first column is left-aligned, and the others are right-aligned.
fn print_aligned_rows(printer: &mut Printer, rows: &[TableRow]) -> Result<()> {
    let mut column_widths = [0; COLUMN_COUNT];
    for row in rows {
        for (width, cell) in column_widths.iter_mut().zip(row) {
            *width = get_display_width(cell).max(*width);
        }
    }

    for (index, row) in rows.iter().enumerate() {
        let mut line = row[0].clone() + &" ".repeat(column_widths[0] - get_display_width(&row[0]));
        for (cell, width) in row.iter().zip(column_widths).skip(1) {
            line += &format!("  {cell:>width$}");
        }
        printer.write_styled(if index == 0 { TextStyle::Bold } else { TextStyle::Plain }, &line)?;
        writeln!(printer.stdout)?;
    }
    Ok(())
}
