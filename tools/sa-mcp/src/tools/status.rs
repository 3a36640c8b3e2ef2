//! The `status` tool, which lists the parent's runs or shows one run's log. It marks nothing as reported.

use sa_cli::Result;
use sa_cli::render::log::{append_entries, render_entry_summary};
use sa_cli::render::quantity::{format_dollars, format_duration};
use sa_cli::render::record::{format_activity, format_short_label, get_run_time};
use sa_cli::render::sections::{render_log, render_messages};
use sa_cli::terminal::truncate_line;
use sa_store::{Record, Run, RunKind, Store, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

use super::context::ToolContext;
use super::definition::{Tool, ToolDefinition, ToolEffect};
use super::result::ToolResult;

const MAX_LOG_ENTRY_COUNT: usize = 12;
const MAX_SUMMARY_CHARS: usize = 240;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusTool {
    /// An id or a name
    run: Option<String>,
}

impl Tool for StatusTool {
    const NAME: &str = "status";

    fn build_definition(_: &ToolContext) -> ToolDefinition {
        let description =
            "List your runs, or show one's recent activity. To get answers, use wait.";
        ToolDefinition::new::<Self>(ToolEffect::ReadOnly, description)
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        let own_runs = &context.conversation.own_runs;
        let lines = match self.run {
            Some(reference) => format_run_detail(&own_runs.find_run(&reference)?)?,
            None => {
                let records = sort_for_listing(own_runs.read_records()?);
                records
                    .iter()
                    .map(|record| format_run_summary(&context.session.store, record))
                    .collect()
            }
        };
        if lines.is_empty() {
            return Ok(ToolResult::from_text("You have launched no runs."));
        }
        Ok(ToolResult::from_lines(&lines, |_| "sa-status shows everything.".into()))
    }
}

/// Puts the live runs first, and each group newest first. `records` must be oldest first.
pub fn sort_for_listing(mut records: Vec<Record>) -> Vec<Record> {
    records.reverse();
    records.sort_by_key(|record| !record.state.is_live());
    records
}

pub fn format_run_detail(run: &Run) -> Result<Vec<String>> {
    let record = run.read_record()?;
    let mut log_entries = Vec::new();
    append_entries(&mut log_entries, run.get_log().create_reader().read_new_entries()?);

    let mut paragraphs = render_log(&log_entries, MAX_LOG_ENTRY_COUNT, |entry| {
        render_entry_summary(entry, record.created_at)
    });
    paragraphs.extend(render_messages(run, &record)?);

    let mut lines = vec![format_run_summary(&Store::from_run(run), &record)];
    for paragraph in paragraphs {
        lines.push(paragraph.label + &paragraph.text);
    }
    Ok(lines)
}

pub fn format_run_summary(store: &Store, record: &Record) -> String {
    let run_time = get_run_time(record, Timestamp::from_current_time());
    let usage = store.get_run(record.id).read_total_usage(record).unwrap_or(record.usage);
    let title_prefix = if record.kind == RunKind::Workflow { "workflow " } else { "" };
    let mut columns = vec![
        format_short_label(record),
        record.state.to_string(),
        run_time.map_or_default(format_duration),
        usage.cost.map_or_default(format_dollars),
        format_activity(record),
        format!("{title_prefix}{}", record.title),
    ];
    columns.retain(|column| !column.is_empty());
    truncate_line(&columns.join(" | "), MAX_SUMMARY_CHARS)
}
