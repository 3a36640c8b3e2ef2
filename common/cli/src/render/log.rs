//! Renders log entries in full or as one-line summaries.

use sa_store::{LogEntry, LogEntryKind, Timestamp};
use serde_json::{Map, Value};

use super::quantity::{format_count, format_duration};
use super::style::{Paragraph, TextStyle};
use crate::terminal::{to_single_line, truncate_line};

const MAX_SUMMARY_CHARS: usize = 200;

/// Returns the fixed-width prefix of an entry: the time since `launched_at`, and `kind`.
pub fn format_entry_label(launched_at: Timestamp, logged_at: Timestamp, kind: &str) -> String {
    format!("{:>8}  {kind:<9}  ", format_duration(logged_at.duration_since(launched_at)))
}

pub fn render_full_entry(entry: &LogEntry, launched_at: Timestamp) -> Paragraph {
    render_entry(entry, launched_at, &entry.text)
}

/// Renders the first line of `entry`, followed by the number of omitted lines.
pub fn render_entry_summary(entry: &LogEntry, launched_at: Timestamp) -> Paragraph {
    let tool_arguments = match entry.kind {
        LogEntryKind::ToolCall => format_tool_arguments(&entry.text),
        _ => None,
    };
    let mut lines = tool_arguments.as_ref().unwrap_or(&entry.text).trim().lines();

    let mut summary = truncate_line(lines.next().unwrap_or_default(), MAX_SUMMARY_CHARS);
    let omitted_count = lines.count();
    if omitted_count > 0 {
        summary += &format!(" (+{})", format_count(omitted_count, "line"));
    }
    Paragraph { is_single_line: true, ..render_entry(entry, launched_at, &summary) }
}

/// Returns `tool: arguments`, for a record's activity. The result is not escaped.
pub fn format_tool_call(tool: &str, arguments_json: &str) -> String {
    let arguments = format_tool_arguments(arguments_json);
    format!("{tool}: {}", arguments.as_deref().unwrap_or(arguments_json))
}

/// Appends `new_entries` to `entries`. Stderr is logged in arbitrary chunks, so partial lines are joined.
pub fn append_entries(entries: &mut Vec<LogEntry>, new_entries: Vec<LogEntry>) {
    for entry in new_entries {
        if let Some(last_entry) = entries.last_mut()
            && last_entry.kind == LogEntryKind::Stderr
            && entry.kind == LogEntryKind::Stderr
            && !last_entry.text.ends_with('\n')
        {
            last_entry.text += &entry.text;
        } else {
            entries.push(entry);
        }
    }
}

fn render_entry(entry: &LogEntry, launched_at: Timestamp, text: &str) -> Paragraph {
    let style = get_entry_style(entry.kind);
    let label = format_entry_label(launched_at, entry.timestamp, entry.kind.as_str());
    match &entry.tool {
        Some(tool) => Paragraph::new(style, &label, &format!("{}: {text}", to_single_line(tool))),
        None => Paragraph::new(style, &label, text),
    }
}

fn get_entry_style(kind: LogEntryKind) -> TextStyle {
    match kind {
        LogEntryKind::User => TextStyle::Attention,
        LogEntryKind::Assistant => TextStyle::Success,
        LogEntryKind::ToolCall => TextStyle::Active,
        LogEntryKind::ToolError => TextStyle::Error,
        LogEntryKind::ToolResult | LogEntryKind::Stderr | LogEntryKind::Diagnostic => {
            TextStyle::Dim
        }
    }
}

/// Formats a JSON object like a command line: strings without their names, other values as `name=value`.
fn format_tool_arguments(arguments_json: &str) -> Option<String> {
    let arguments: Map<String, Value> = serde_json::from_str(arguments_json).ok()?;
    let mut words = Vec::new();
    for (name, value) in arguments {
        match value {
            Value::String(text) => words.push(text),
            _ => words.push(format!("{name}={value}")),
        }
    }
    Some(words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tool_call_omits_names_of_string_arguments() {
        assert_eq!(format_tool_call("read", r#"{"path":"a.rs","limit":5}"#), "read: a.rs limit=5");
        assert_eq!(format_tool_call("bash", "not JSON"), "bash: not JSON");
    }
}
