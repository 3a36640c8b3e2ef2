//! A JUnit XML report with one test case for each run. Only a completed run with a valid answer passes.

use std::collections::HashMap;
use std::fmt::{self, Display, Write};

use sa_cli::Result;
use sa_cli::output::Stdout;
use sa_cli::render::record::{format_agent_name, format_title, get_run_time};
use sa_cli::render::tree::RunRow;
use sa_cli::terminal::{escape_control_characters, to_single_line, truncate_line};
use sa_store::{Record, RunState, Store, Timestamp, UnreadableRun};

use super::priority::{ReportPriority, format_omission};
use super::run_output::read_output_prefix;
use crate::printer::Printer;

/// libxml2 and some CI servers reject a report above 10 MB. The rest is left for the enclosing elements.
const MAX_REPORT_BYTES: usize = 9_500_000;
/// The limit for the test cases without their outputs.
const MAX_CASES_BYTES: usize = 7_500_000;
/// An upper bound for the text around a run's output.
const OUTPUT_OVERHEAD_BYTES: usize = 160;
const MAX_NAME_CHARS: usize = 1000;
const MIN_RUN_OUTPUT_BYTES: usize = 2000;
/// The `type` attribute for a run that cannot be read.
const CORRUPT_RUN_TYPE: &str = "damaged";

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum FailureElement {
    /// The run failed or was stopped.
    Failure,
    /// The run's outcome is unknown.
    Error,
    /// Completed runs were omitted.
    Skipped,
}

/// The reason that a test case is not reported as passed.
struct CaseFailure {
    element: FailureElement,
    failure_type: String,
    message: String,
}

impl CaseFailure {
    fn from_record(record: &Record) -> Option<Self> {
        let state = record.state;
        let (element, failure_type, message) = match (state, &record.failure) {
            (RunState::Completed, _) => return None,
            (_, Some(failure)) => {
                (FailureElement::Failure, failure.reason.as_str(), failure.message.clone())
            }
            _ if state.is_live() => {
                (FailureElement::Error, state.as_str(), format!("the run is still {state}"))
            }
            _ => (FailureElement::Failure, state.as_str(), format!("the run was {state}")),
        };
        Some(Self { element, failure_type: failure_type.to_owned(), message })
    }

    fn from_read_error(error: impl Display) -> Self {
        Self {
            element: FailureElement::Error,
            failure_type: CORRUPT_RUN_TYPE.into(),
            message: error.to_string(),
        }
    }
}

struct TestCase<'a> {
    class_name: String,
    name: String,
    seconds: f64,
    priority: ReportPriority,
    failure: Option<CaseFailure>,
    /// `None` if the case has no output that can be read.
    record: Option<&'a Record>,
}

impl<'a> TestCase<'a> {
    fn from_record(record: &'a Record, now: Timestamp) -> Self {
        Self {
            class_name: format!("sa.{}", format_agent_name(record)),
            name: truncate_line(&format_title(record), MAX_NAME_CHARS),
            seconds: get_run_time(record, now).unwrap_or_default().as_secs_f64(),
            priority: ReportPriority::from_record(record),
            failure: CaseFailure::from_record(record),
            record: Some(record),
        }
    }

    fn from_failure(name: String, failure: CaseFailure) -> Self {
        let priority = ReportPriority::Failure;
        Self {
            class_name: "sa".into(),
            name,
            seconds: 0.0,
            priority,
            failure: Some(failure),
            record: None,
        }
    }

    /// Returns the case that stands for `omitted_cases`. It fails unless all of them passed.
    fn from_omitted_cases(omitted_cases: &[Self]) -> Self {
        let priorities = Vec::from_iter(omitted_cases.iter().map(|case| case.priority));
        let has_failure = omitted_cases.iter().any(|case| case.failure.is_some());
        let failure = CaseFailure {
            element: if has_failure { FailureElement::Failure } else { FailureElement::Skipped },
            failure_type: "omitted".into(),
            message: format!("the report omits {}", format_omission(&priorities)),
        };
        Self::from_failure("omitted runs".into(), failure)
    }

    /// Returns the element up to its output.
    fn format_start(&self) -> String {
        let mut xml = format!(
            "    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3}\">\n",
            XmlText(&self.class_name),
            XmlText(&self.name),
            self.seconds,
        );
        if let Some(CaseFailure { element, failure_type, message }) = &self.failure {
            // The schema allows no `type` on `skipped`.
            let type_attribute = match element {
                FailureElement::Skipped => String::new(),
                _ => format!(" type=\"{}\"", XmlText(failure_type)),
            };
            xml += &format!(
                "      <{element}{type_attribute} message=\"{}\">{}</{element}>\n",
                XmlText(&to_single_line(message)),
                XmlText(message),
            );
        }
        xml
    }
}

pub fn print_report(
    printer: &mut Printer,
    store: &Store,
    rows: &[RunRow],
    unreadable_runs: &[UnreadableRun],
) -> Result<()> {
    let now = Timestamp::from_current_time();
    let mut cases = Vec::new();
    for RunRow { record, .. } in rows {
        let mut case = TestCase::from_record(record, now);
        if let Err(error) = store.get_run(record.id).get_output().open_verified(record) {
            case.priority = ReportPriority::Failure;
            case.failure = Some(CaseFailure::from_read_error(&error));
            case.record = None;
            printer.report_error(&error.into());
        }
        cases.push(case);
    }
    for UnreadableRun { run_id, error } in unreadable_runs {
        cases.push(TestCase::from_failure(run_id.to_string(), CaseFailure::from_read_error(error)));
    }

    // Before the sort, so that a name does not depend on the outcomes.
    make_names_unique(&mut cases);
    cases.sort_by_key(|case| case.priority);
    let cases_bytes = limit_cases(&mut cases);

    write_suite_start(&mut printer.stdout, &cases)?;
    write_cases(printer, store, &cases, MAX_REPORT_BYTES - cases_bytes)?;
    writeln!(printer.stdout, "  </testsuite>\n</testsuites>")
}

/// Replaces the cases beyond `MAX_CASES_BYTES` by a single one, and returns the size of the others.
fn limit_cases(cases: &mut Vec<TestCase>) -> usize {
    let mut total_bytes = 0;
    for index in 0..cases.len() {
        let case_bytes = cases[index].format_start().len() + OUTPUT_OVERHEAD_BYTES;
        if total_bytes + case_bytes > MAX_CASES_BYTES {
            let omitted_cases = cases.split_off(index);
            cases.push(TestCase::from_omitted_cases(&omitted_cases));
            break;
        }
        total_bytes += case_bytes;
    }
    total_bytes
}

/// Writes `cases`, whose escaped outputs share `max_output_bytes`.
fn write_cases(
    printer: &mut Printer,
    store: &Store,
    cases: &[TestCase],
    max_output_bytes: usize,
) -> Result<()> {
    let mut remaining_bytes = max_output_bytes;
    for (index, case) in cases.iter().enumerate() {
        printer.stdout.write_bytes(case.format_start().as_bytes())?;
        if let Some(record) = case.record {
            let share_bytes = (remaining_bytes / (cases.len() - index)).max(MIN_RUN_OUTPUT_BYTES);
            match read_escaped_output(store, record, share_bytes.min(remaining_bytes)) {
                Ok(output) => {
                    remaining_bytes -= output.text.len();
                    write_output(&mut printer.stdout, record, &output)?;
                }
                Err(error) => printer.report_error(&error),
            }
        }
        writeln!(printer.stdout, "    </testcase>")?;
    }
    Ok(())
}

/// The start of a run's output as XML character data.
struct EscapedOutput {
    text: String,
    is_truncated: bool,
}

fn read_escaped_output(store: &Store, record: &Record, max_bytes: usize) -> Result<EscapedOutput> {
    let prefix = read_output_prefix(store, record, max_bytes)?;
    let mut text = XmlText(&prefix.text).to_string();
    let is_truncated = prefix.truncated_at.is_some() || text.len() > max_bytes;

    text.truncate(text.floor_char_boundary(max_bytes));
    if let Some(entity_start) = text.rfind('&')
        && !text[entity_start..].contains(';')
    {
        text.truncate(entity_start);
    }
    Ok(EscapedOutput { text, is_truncated })
}

fn write_output(stdout: &mut Stdout, record: &Record, output: &EscapedOutput) -> Result<()> {
    let run_id = record.id;
    write!(stdout, "      <system-out>run {run_id}\n{}", output.text)?;
    if output.is_truncated {
        write!(stdout, "\n[truncated; sa-status --json {run_id} prints all of it]")?;
    }
    writeln!(stdout, "</system-out>")
}

/// CI servers track a test across jobs by name, so a name contains no run id. They also keep only one test of
/// each name, so a duplicate could hide a failure.
fn make_names_unique(cases: &mut [TestCase]) {
    let mut name_counts: HashMap<String, usize> = HashMap::new();
    for case in cases {
        let count = name_counts.entry(case.name.clone()).or_default();
        *count += 1;
        if *count > 1 || case.name.is_empty() {
            case.name += &format!(" #{count}");
        }
    }
}

fn write_suite_start(stdout: &mut Stdout, cases: &[TestCase]) -> Result<()> {
    let count_elements = |element| {
        cases
            .iter()
            .filter_map(|case| case.failure.as_ref())
            .filter(|failure| failure.element == element)
            .count()
    };
    let attributes = format!(
        r#"name="sa" tests="{}" failures="{}" errors="{}" time="{:.3}""#,
        cases.len(),
        count_elements(FailureElement::Failure),
        count_elements(FailureElement::Error),
        // `sum` returns -0.0 for no cases.
        cases.iter().fold(0.0, |total, case| total + case.seconds),
    );

    writeln!(stdout, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    let skipped_count = count_elements(FailureElement::Skipped);
    writeln!(
        stdout,
        "<testsuites {attributes}>\n  <testsuite {attributes} skipped=\"{skipped_count}\">"
    )
}

/// Displays text as XML character data. A character that XML 1.0 forbids becomes a Rust escape sequence.
struct XmlText<'a>(&'a str);

impl Display for XmlText<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Jenkins and GitLab attach the file that this marker names to the report.
        let text = self.0.replace("[[ATTACHMENT|", "[[ATTACHMENT¦");
        for character in escape_control_characters(&text).chars() {
            match character {
                '<' => formatter.write_str("&lt;")?,
                '>' => formatter.write_str("&gt;")?,
                '&' => formatter.write_str("&amp;")?,
                '"' => formatter.write_str("&quot;")?,
                '\u{fffe}' | '\u{ffff}' => character.escape_default().fmt(formatter)?,
                _ => formatter.write_char(character)?,
            }
        }
        Ok(())
    }
}
