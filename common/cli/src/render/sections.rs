//! Renders the sections of the detail view of one run.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use sa_model::Usage;
use sa_store::{
    DeliveryState, LogEntry, PatchStats, Record, Run, RunKind, RunState, Timestamp, Work,
    WorktreeRecord,
};

use super::answer::{open_latest_output, read_latest_task, read_text_prefix};
use super::quantity::{format_age, format_count, format_duration, format_tokens, format_usage};
use super::record::{format_activity, get_run_time};
use super::style::{Paragraph, TextStyle};
use crate::error::{Error, Result};
use crate::terminal::truncate_line;

const INDENT: &str = "  ";
const LABEL_WIDTH: usize = 11;
const MAX_PROMPT_BYTES: usize = 4000;
const MAX_MESSAGE_CHARS: usize = 200;
const MAX_TAIL_BYTES: usize = 2000;

/// Renders one paragraph for each field of `record` that has a value.
pub fn render_fields(run: &Run, record: &Record, now: Timestamp) -> Vec<Paragraph> {
    let activity_name = match record.state {
        RunState::Asking => "question",
        RunState::Failed => "error",
        _ => "activity",
    };
    let activity = match &record.question {
        Some(question) => question.text.clone(),
        None => format_activity(record),
    };
    let job = record.job.as_ref().map(|job| {
        let job_id = job.id.as_deref().unwrap_or("?");
        format!("{job_id} at {}", job.provider)
    });
    let launch_time = format!(
        "{}, {} ago",
        humantime::format_rfc3339_seconds(record.created_at.0),
        format_age(now.duration_since(record.created_at))
    );
    let wrap_up_suffix = if record.wrapped_up { ", told to wrap up" } else { "" };

    let fields = [
        ("id", Some(record.id.to_string())),
        ("state", Some(record.state.to_string())),
        (activity_name, Some(activity)),
        ("name", record.name.clone()),
        ("item", record.item.clone()),
        ("tags", Some(record.tags.join(", "))),
        ("agent", record.agent.clone()),
        ("runner", Some(record.runner.clone())),
        ("model", record.model.clone()),
        ("job", job),
        ("directory", Some(record.cwd.display().to_string())),
        ("output", record.output_path.as_ref().map(|path| path.display().to_string())),
        ("pool", record.pool_name.clone()),
        ("pinned", run.get_pin().is_set().then(|| "yes".into())),
        ("parent", record.parent_id.map(|parent_id| parent_id.to_string())),
        ("launched", Some(launch_time)),
        ("attempt", (record.attempt > 1).then(|| record.attempt.to_string())),
        ("time", get_run_time(record, now).map(format_duration)),
        ("exit code", record.exit_code.map(|exit_code| exit_code.to_string())),
        (
            "turns",
            (record.turn_count > 0).then(|| format!("{}{wrap_up_suffix}", record.turn_count)),
        ),
        ("usage", (record.usage != Usage::default()).then(|| format_usage(record.usage))),
        ("context", record.context_tokens.map(|count| format!("{} tokens", format_tokens(count)))),
        ("below it", format_descendants(run)),
        ("denied", Some(record.list_denials().join(", "))),
        ("sandbox", record.sandbox.as_ref().map(|sandbox| sandbox.enforced.join(", "))),
        ("worktree", record.worktree.as_deref().map(format_worktree)),
    ];

    let mut paragraphs = Vec::new();
    for (name, value) in fields {
        let Some(value) = value.filter(|value| !value.is_empty()) else { continue };
        let style =
            if name == "state" { TextStyle::from_state(record.state) } else { TextStyle::Dim };
        paragraphs.push(Paragraph::new(style, &format!("{name:<LABEL_WIDTH$}"), &value));
    }
    paragraphs
}

/// Renders the command, if the run has one, and the start of its latest task.
pub fn render_prompt(run: &Run, record: &Record) -> Result<Vec<Paragraph>> {
    let mut paragraphs = Vec::new();
    if let Work::Command { argv } = run.read_request()?.work {
        paragraphs = render_section("Command", vec![render_body_text(&shell_words::join(argv))]);
    }

    let task = read_latest_task(run, record)?;
    let body = render_prefix(task.as_slice(), MAX_PROMPT_BYTES, "sa-status --prompt")
        .map_err(|error| Error::from_io(format!("read the task of run {}", record.id), error))?;
    paragraphs.extend(render_section("Prompt", body));
    Ok(paragraphs)
}

/// Renders the last `max_entry_count` of `entries` with `render_entry`.
pub fn render_log(
    entries: &[LogEntry],
    max_entry_count: usize,
    render_entry: impl Fn(&LogEntry) -> Paragraph,
) -> Vec<Paragraph> {
    let mut body = Vec::new();
    let omitted_count = entries.len().saturating_sub(max_entry_count);
    if omitted_count > 0 {
        let omitted = format_count(omitted_count, "earlier step");
        body.push(render_omission(&format!("{omitted}; sa-status --log has all")));
    }
    body.extend(entries[omitted_count..].iter().map(render_entry));
    render_section("Steps", body)
}

/// Renders the receipt of each message that was sent to the run.
pub fn render_messages(run: &Run, record: &Record) -> Result<Vec<Paragraph>> {
    let mut body = Vec::new();
    for receipt in run.get_inbox().read_receipts(record)? {
        let style = match receipt.state {
            DeliveryState::Queued => TextStyle::Dim,
            DeliveryState::Delivered => TextStyle::Success,
            DeliveryState::Missed | DeliveryState::Unknown => TextStyle::Error,
        };
        let label = format!("{INDENT}{:<LABEL_WIDTH$}", receipt.state.as_str());
        body.push(Paragraph::new(style, &label, &truncate_line(&receipt.text, MAX_MESSAGE_CHARS)));
    }
    Ok(render_section("Messages", body))
}

/// Renders the first `max_bytes` of an ended run's output, or the last lines of a live run's.
pub fn render_output(run: &Run, record: &Record, max_bytes: usize) -> Result<Vec<Paragraph>> {
    let convert_error =
        |error| Error::from_io(format!("read the output of run {}", record.id), error);
    if record.state.is_live() {
        let body = render_output_tail(run, record).map_err(convert_error)?;
        return Ok(render_section("Output so far", body));
    }

    let (title, full_text_command) = match (record.state, record.kind) {
        (RunState::Completed, _) => ("Result", "sa-wait"),
        (_, RunKind::Agent) => ("Partial text", "sa-status --json"),
        _ => ("Output", "sa-status --log"),
    };
    let output = open_latest_output(run, record)?;
    let body = render_prefix(output, max_bytes, full_text_command).map_err(convert_error)?;
    Ok(render_section(title, body))
}

fn format_descendants(run: &Run) -> Option<String> {
    let mut reader = run.get_descendants().create_reader();
    let totals = reader.refresh_totals().ok()?;
    if totals.descendant_ids.is_empty() {
        return None;
    }

    let run_count = format_count(totals.descendant_ids.len(), "run");
    if totals.total_usage == Usage::default() {
        return Some(run_count);
    }
    Some(format!("{run_count}; {}", format_usage(totals.total_usage)))
}

fn format_worktree(worktree: &WorktreeRecord) -> String {
    let mut lines = vec![format!("from {}", worktree.base)];
    if let Some(path) = &worktree.path {
        lines.push(format!("at {}", path.display()));
    }
    if let Some(git_ref) = &worktree.git_ref {
        lines.push(format!("saved as {git_ref}"));
    }
    if let Some(checksum) = worktree.patch_checksum {
        lines.push(match checksum.byte_count {
            0 => "no changes".into(),
            byte_count => format!("a patch of {byte_count} bytes, which sa-status --patch prints"),
        });
    }
    if let Some(PatchStats { files_changed: file_count @ 1.., insertions, deletions }) =
        worktree.patch_stats
    {
        lines.push(format!(
            "{} changed, +{insertions} -{deletions}",
            format_count(file_count as usize, "file")
        ));
    }
    lines.join("\n")
}

fn render_output_tail(run: &Run, record: &Record) -> io::Result<Vec<Paragraph>> {
    let Ok(mut file) = File::open(run.get_output().get_path(record.attempt)) else {
        return Ok(Vec::new());
    };
    let start_offset = file.metadata()?.len().saturating_sub(MAX_TAIL_BYTES as u64);
    file.seek(SeekFrom::Start(start_offset))?;
    let tail = read_text_prefix(file, MAX_TAIL_BYTES)?.text;
    if start_offset == 0 {
        return Ok(vec![render_body_text(&tail)]);
    }

    // The first line is probably partial, so it is omitted unless it is the only one.
    let complete_lines = tail.trim_end().split_once('\n').map_or(tail.as_str(), |(_, rest)| rest);
    Ok(vec![render_body_text(&format!("…\n{complete_lines}"))])
}

/// Renders the first `max_bytes` of `source`. If there is more, names `full_text_command`, which prints it all.
fn render_prefix(
    source: impl Read,
    max_bytes: usize,
    full_text_command: &str,
) -> io::Result<Vec<Paragraph>> {
    let prefix = read_text_prefix(source, max_bytes)?;
    let mut paragraphs = Vec::new();
    if !prefix.text.is_empty() {
        paragraphs.push(render_body_text(&prefix.text));
    }
    if prefix.truncated_at.is_some() {
        paragraphs
            .push(render_omission(&format!("truncated; {full_text_command} prints all of it")));
    }
    Ok(paragraphs)
}

/// Returns `body` under a heading, or nothing if `body` is empty.
fn render_section(title: &str, body: Vec<Paragraph>) -> Vec<Paragraph> {
    if body.is_empty() {
        return body;
    }
    Paragraph::new_heading(title).into_iter().chain(body).collect()
}

fn render_body_text(text: &str) -> Paragraph {
    Paragraph::new(TextStyle::Plain, INDENT, text)
}

fn render_omission(description: &str) -> Paragraph {
    Paragraph::new(TextStyle::Dim, &format!("{INDENT}[{description}]"), "")
}
