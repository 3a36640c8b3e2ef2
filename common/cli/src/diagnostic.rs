//! Writes warnings and errors to stderr, as text for a user or as JSON for a calling tool, and parses the JSON.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::terminal::to_single_line;

/// Makes a tool write each diagnostic as a JSON line. It must be the first argument.
///
/// This is not an environment variable, because every descendant process would inherit that.
pub const JSON_DIAGNOSTICS_FLAG: &str = "--json-diagnostics";
/// Precedes the name of the tool that a process has replaced, and that its diagnostics name. It must be the first
/// argument.
const TOOL_NAME_FLAG_PREFIX: &str = "--diagnostics-of=";

/// Set once, before the arguments are parsed.
static DIAGNOSTIC_FORMAT: OnceLock<DiagnosticFormat> = OnceLock::new();

pub(crate) enum DiagnosticFormat {
    Text { tool_name: String },
    Json,
}

impl DiagnosticFormat {
    pub(crate) fn from_flag(flag: &OsStr) -> Option<Self> {
        if flag == JSON_DIAGNOSTICS_FLAG {
            return Some(Self::Json);
        }
        let tool_name = flag.to_str()?.strip_prefix(TOOL_NAME_FLAG_PREFIX)?;
        Some(Self::Text { tool_name: tool_name.to_owned() })
    }
}

/// One line of stderr. `E` is `&Error` for writing and `Error` for reading.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Diagnostic<E> {
    Warning(String),
    Error(E),
}

/// The diagnostics of a tool that ran with [`JSON_DIAGNOSTICS_FLAG`].
#[derive(Debug, Default)]
pub struct ToolDiagnostics {
    /// The warnings, all errors except the last, and any line that is not JSON, such as a panic message.
    pub warnings: Vec<String>,
    pub error: Option<Error>,
}

impl ToolDiagnostics {
    pub fn from_stderr(stderr: &[u8]) -> Self {
        let mut diagnostics = Self::default();
        for line in String::from_utf8_lossy(stderr).lines() {
            match serde_json::from_str(line) {
                Ok(Diagnostic::Warning(message)) => diagnostics.add_warning(message),
                Ok(Diagnostic::Error(error)) => {
                    if let Some(earlier_error) = diagnostics.error.replace(error) {
                        diagnostics.add_warning(earlier_error);
                    }
                }
                Err(_) => diagnostics.add_warning(line),
            }
        }
        diagnostics
    }

    fn add_warning(&mut self, message: impl Display) {
        let line = to_single_line(&message.to_string()).into_owned();
        if !line.is_empty() {
            self.warnings.push(line);
        }
    }
}

pub(crate) fn set_diagnostic_format(format: DiagnosticFormat) {
    DIAGNOSTIC_FORMAT.get_or_init(|| format);
}

/// Returns the flag that makes another tool write its diagnostics as this process does.
pub(crate) fn build_diagnostics_flag() -> Option<String> {
    match DIAGNOSTIC_FORMAT.get()? {
        DiagnosticFormat::Json => Some(JSON_DIAGNOSTICS_FLAG.to_owned()),
        DiagnosticFormat::Text { tool_name } => Some(format!("{TOOL_NAME_FLAG_PREFIX}{tool_name}")),
    }
}

/// Prints `TOOL: message` on stderr as one line, with control characters escaped.
pub fn print_diagnostic(message: impl Display) {
    write_diagnostic(&Diagnostic::Warning(message.to_string()));
}

/// Prints `error` like [`print_diagnostic`]. In JSON format it keeps its kind, location and detail.
pub fn report_error(error: &Error) {
    write_diagnostic(&Diagnostic::Error(error));
}

fn write_diagnostic(diagnostic: &Diagnostic<&Error>) {
    let mut line = match DIAGNOSTIC_FORMAT.get() {
        Some(DiagnosticFormat::Json) => format_as_json(diagnostic),
        Some(DiagnosticFormat::Text { tool_name }) => format_as_text(tool_name, diagnostic),
        None => format_as_text("sa", diagnostic),
    };
    line.push('\n');
    // A failure to write to stderr cannot be reported anywhere.
    let _ = io::stderr().write_all(line.as_bytes());
}

fn format_as_json(diagnostic: &Diagnostic<&Error>) -> String {
    serde_json::to_string(diagnostic).expect("every field serializes infallibly")
}

fn format_as_text(tool_name: &str, diagnostic: &Diagnostic<&Error>) -> String {
    let message = match diagnostic {
        Diagnostic::Warning(message) => message,
        Diagnostic::Error(error) => &error.to_string(),
    };
    format!("{tool_name}: {}", to_single_line(message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{ErrorDetail, ErrorKind, InputLocation};

    #[test]
    fn last_error_keeps_its_structure_across_json_round_trip() {
        let detail = ErrorDetail::MissingTool { operation: "--gate".into(), tool: "bash".into() };
        let last_error = Error::new_usage("denied")
            .with_context("agent")
            .with_hint("remove it")
            .with_location(InputLocation::Line(2))
            .with_detail(detail.clone());
        let stderr_lines = [
            format_as_json(&Diagnostic::Warning("two\nlines".into())),
            "not JSON".into(),
            format_as_json(&Diagnostic::Error(&Error::new_failure("earlier"))),
            format_as_json(&Diagnostic::Error(&last_error)),
        ];

        let diagnostics = ToolDiagnostics::from_stderr(stderr_lines.join("\n").as_bytes());
        assert_eq!(diagnostics.warnings, ["two lines", "not JSON", "earlier"]);

        let mut error = diagnostics.error.unwrap();
        assert_eq!(error.get_kind(), ErrorKind::Usage);
        assert_eq!(error.get_detail(), Some(&detail));
        assert_eq!(error.take_location(), Some(InputLocation::Line(2)));
        assert_eq!(error.to_string(), "agent: denied; remove it");
    }
}
