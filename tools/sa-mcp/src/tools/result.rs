//! The result of a tool call, and the limits on its size.

use sa_cli::Error;
use sa_cli::render::parent_report::MAX_REPORT_BYTES;
use sa_cli::terminal::to_single_line;
use sa_model::Usage;
use serde_json::{Value, json};

/// The limit on an error message, and on all warnings of a launch together.
const MAX_DIAGNOSTIC_BYTES: usize = 2 << 10;
/// The space that a list reserves for its truncation line.
const TRUNCATION_LINE_BYTES: usize = 200;

#[derive(Default)]
pub struct ToolResult {
    pub text: String,
    pub is_error: bool,
    /// The usage of children that no earlier result or notification has reported.
    pub usage: Usage,
}

impl ToolResult {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn from_error(error: &Error) -> Self {
        let text = truncate_diagnostic(to_single_line(&error.to_string()).into_owned());
        Self { text, is_error: true, ..Self::default() }
    }

    /// Returns the longest prefix of `lines` that fits in a result. If lines are omitted, `format_hint`
    /// receives the length of that prefix, and returns how to read the remainder.
    pub fn from_lines(lines: &[String], format_hint: impl FnOnce(usize) -> String) -> Self {
        let shown_count = count_fitting_lines(lines);
        let mut text = lines[..shown_count].join("\n");
        if shown_count < lines.len() {
            let omitted_count = lines.len() - shown_count;
            let hint = format_hint(shown_count);
            text += &format!("\n[Truncated: {omitted_count} more lines. {hint}]");
        }
        Self::from_text(text)
    }

    pub fn into_json(self) -> Value {
        let mut result =
            json!({"content": [{"type": "text", "text": self.text}], "isError": self.is_error});
        if self.usage.count_uncached_tokens() > 0 {
            result["_meta"]["sa/usage"] = json!(self.usage);
        }
        result
    }
}

pub fn truncate_diagnostic(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_DIAGNOSTIC_BYTES));
    text
}

fn count_fitting_lines(lines: &[String]) -> usize {
    let mut total_bytes = TRUNCATION_LINE_BYTES;
    for (index, line) in lines.iter().enumerate() {
        total_bytes += line.len() + 1;
        if total_bytes > MAX_REPORT_BYTES {
            return index;
        }
    }
    lines.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_list_is_truncated_at_line_boundary_with_hint() {
        let lines = vec!["x".repeat(999); 20];
        let result = ToolResult::from_lines(&lines, |shown_count| format!("offset {shown_count}"));
        assert!(result.text.len() <= MAX_REPORT_BYTES);
        assert!(result.text.ends_with("x\n[Truncated: 4 more lines. offset 16]"));
    }

    #[test]
    fn short_list_has_no_truncation_line() {
        let result = ToolResult::from_lines(&["a".into(), "b".into()], |_| "hint".into());
        assert_eq!(result.text, "a\nb");
    }

    #[test]
    fn long_error_is_truncated_at_character_boundary() {
        let result = ToolResult::from_error(&Error::new_usage("日".repeat(1000)));
        assert_eq!(result.text, "日".repeat(MAX_DIAGNOSTIC_BYTES / 3));
    }
}
