//! Formats child runs for a parent agent, as the result of a wait or as a notification.

use std::io::{self, Read, Seek, SeekFrom};

use sa_model::Usage;
use sa_runs::messaging::question::get_open_question;
use sa_store::{Notice, PendingNotification, Record, Run, RunId, RunState, Store, VerifiedFile};

use super::answer::{TextPrefix, read_text_prefix};
use super::quantity::{format_count, format_usage};
use super::record::{format_activity, format_short_label};
use crate::error::Result;
use crate::terminal::truncate_line;

/// The maximum size of one tool result or notification in a parent's conversation.
pub const MAX_REPORT_BYTES: usize = 16 << 10;
/// The space that each report reserves for its truncation line and the blank lines around its content.
const FRAMING_BYTES: usize = 140;
const MAX_ACTIVITY_CHARS: usize = 120;
/// Once the notices of one run reach this size, older ones are omitted.
const MAX_NOTICES_BYTES: usize = 2 << 10;
const MAX_NOTICE_CHARS: usize = MAX_NOTICES_BYTES / 4;
/// A notification arrives with the user role, so this line identifies its real origin.
const NOTIFICATION_PREAMBLE: &str =
    "Update on work that you started in the background (not from the user):\n\n";

/// The state of one run, and optionally its answer or question.
pub struct RunReport {
    run_id: RunId,
    heading: String,
    content: Option<ReportContent>,
    /// The number of content bytes that the parent has already read.
    offset: u64,
}

trait ContentReader: Read + Seek {}

impl<T: Read + Seek> ContentReader for T {}

struct ReportContent {
    byte_count: u64,
    reader: Box<dyn ContentReader>,
}

/// The message that informs a parent of the end of one or more children.
#[derive(Default)]
pub struct EndNotification {
    reports: Vec<RunReport>,
    /// The usage that the message reports.
    pub usage: Usage,
}

impl EndNotification {
    /// Adds the report of an ended run, and records that the parent has received it. Adds nothing if the
    /// notification is suppressed or the parent has already received it.
    pub fn add_ended_run(&mut self, run: &Run, record: &Record) -> Result<()> {
        if run.get_notifications().is_suppressed(record)? {
            return Ok(());
        }
        let notification = run.get_notifications().take_pending_notification(record)?;
        if !notification.has_ended {
            return Ok(());
        }

        let first_index = self.reports.len();
        self.usage += notification.usage;
        self.reports.push(RunReport::with_content(run, record, &notification));

        // The earlier runs of a chain have suppressed their notifications, so this one includes them.
        let store = Store::from_run(run);
        let mut current_run = run.clone();
        while let [dependency_id] = current_run.read_request()?.dependency_ids[..]
            && let dependency = store.get_run(dependency_id)
            && let Ok(dependency_record) = dependency.read_record()
            && dependency.get_notifications().is_suppressed(&dependency_record)?
        {
            let notification =
                dependency.get_notifications().take_pending_notification(&dependency_record)?;
            self.usage += notification.usage;
            self.reports
                .insert(first_index, RunReport::from_record(&dependency_record, &notification));
            current_run = dependency;
        }
        Ok(())
    }

    pub fn count_reports(&self) -> usize {
        self.reports.len()
    }

    /// Returns `None` if the message has no report.
    pub fn into_text(self) -> Option<String> {
        (!self.reports.is_empty()).then(|| format_notification(self.reports))
    }
}

impl RunReport {
    /// Returns a report without the answer or question.
    pub fn from_record(record: &Record, notification: &PendingNotification) -> Self {
        let heading = format_heading(record, notification);
        Self { run_id: record.id, heading, content: None, offset: 0 }
    }

    /// Returns a report with the run's open question, or with its answer if it has completed.
    pub fn with_content(run: &Run, record: &Record, notification: &PendingNotification) -> Self {
        Self::with_content_from(record, notification, || run.get_output().open_verified(record))
    }

    /// Like [`Self::with_content`], but the answer comes from `open_answer`.
    pub fn with_content_from(
        record: &Record,
        notification: &PendingNotification,
        open_answer: impl FnOnce() -> sa_store::Result<VerifiedFile>,
    ) -> Self {
        let mut report = Self::from_record(record, notification);
        if let Some(question) = get_open_question(record) {
            let reader = Box::new(io::Cursor::new(question.to_owned()));
            report.content = Some(ReportContent { byte_count: question.len() as u64, reader });
        } else if record.state == RunState::Completed {
            match open_answer() {
                Ok(answer) => {
                    let byte_count = answer.get_byte_count();
                    report.content = Some(ReportContent { byte_count, reader: Box::new(answer) });
                }
                Err(error) => report.heading += &format!("\nIts answer cannot be read: {error}"),
            }
        }
        report
    }

    /// Skips the first `offset` bytes of the content.
    pub fn with_offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    fn get_unread_bytes(&self) -> Option<u64> {
        Some(self.content.as_ref()?.byte_count.saturating_sub(self.offset))
    }

    fn into_text(self, max_heading_bytes: usize, max_content_bytes: usize) -> String {
        let Self { run_id, mut heading, content, offset } = self;
        if heading.len() > max_heading_bytes {
            heading.truncate(heading.floor_char_boundary(max_heading_bytes));
            heading.push('…');
        }

        let Some(ReportContent { byte_count, reader }) = content else { return heading };
        match read_page(reader, offset.min(byte_count), max_content_bytes) {
            Ok(TextPrefix { text, truncated_at: None }) => {
                format!("{heading}\n\n{}", text.trim_end())
            }
            Ok(TextPrefix { text, truncated_at: Some(page_bytes) }) => {
                let next_offset = offset + page_bytes as u64;
                format!(
                    "{heading}\n\n{text}\n\n[Truncated at byte {next_offset} of {byte_count}. \
                     To continue, wait for run {run_id} with offset {next_offset}.]"
                )
            }
            Err(error) => format!("{heading}\nIts answer cannot be read: {error}"),
        }
    }
}

/// Formats `reports` in at most `max_bytes`. Short contents stay complete, and long ones share the rest equally.
pub fn format_reports(reports: Vec<RunReport>, max_bytes: usize) -> String {
    let max_heading_bytes = (max_bytes / reports.len().max(1)).saturating_sub(FRAMING_BYTES);
    let mut available_bytes = max_bytes;
    for report in &reports {
        let overhead_bytes = report.heading.len().min(max_heading_bytes) + FRAMING_BYTES;
        available_bytes = available_bytes.saturating_sub(overhead_bytes);
    }

    let content_sizes = reports.iter().filter_map(RunReport::get_unread_bytes).collect();
    let max_content_bytes = compute_fair_share(content_sizes, available_bytes);
    let texts: Vec<String> = reports
        .into_iter()
        .map(|report| report.into_text(max_heading_bytes, max_content_bytes))
        .collect();
    texts.join("\n\n")
}

/// Returns the notification for a run that has an open question.
pub fn format_question_notification(run: &Run, record: &Record) -> String {
    format_notification(vec![RunReport::with_content(run, record, &PendingNotification::default())])
}

fn format_notification(reports: Vec<RunReport>) -> String {
    let body = format_reports(reports, MAX_REPORT_BYTES - NOTIFICATION_PREAMBLE.len());
    format!("{NOTIFICATION_PREAMBLE}{body}")
}

fn format_heading(record: &Record, notification: &PendingNotification) -> String {
    let mut lines = vec![format!("Run {} {}", format_short_label(record), format_state(record))];
    if notification.usage.count_uncached_tokens() > 0 {
        lines.push(format!("Usage: {}", format_usage(notification.usage)));
    }
    if !record.denied_tools.is_empty() {
        lines.push(format!("It was denied these tools: {}", record.denied_tools.join(", ")));
    }

    if let Some(worktree) = &record.worktree
        && !record.state.is_live()
    {
        if worktree.patch_checksum.is_some_and(|checksum| checksum.byte_count > 0) {
            let command = format!("sa-status --patch {} | git apply", record.id);
            lines.push(format!("Its changes are not in the checkout until you run: {command}"));
        }
        if let Some(path) = &worktree.path {
            lines.push(format!("Its worktree: {}", path.display()));
        }
    }

    lines.extend(format_notices(&notification.notices));
    lines.join("\n")
}

/// Returns a predicate such as `has completed`, to follow the run's label.
fn format_state(record: &Record) -> String {
    if get_open_question(record).is_some() {
        return "is waiting for your reply".into();
    }
    if let Some(failure) = &record.failure {
        return format!("failed ({}): {}", failure.reason, failure.message);
    }

    match record.state {
        RunState::Completed => "has completed".into(),
        RunState::Stopped => "was stopped".into(),
        RunState::Queued => "is still queued".into(),
        _ => {
            let activity = format_activity(record);
            // A question that an `--on-ask` command is handling is not for the parent.
            if activity.is_empty() || record.question.is_some() {
                return "is still running".into();
            }
            format!("is still running: {}", truncate_line(&activity, MAX_ACTIVITY_CHARS))
        }
    }
}

/// Returns one line for each of the newest notices, oldest first.
fn format_notices(notices: &[Notice]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut total_bytes = 0;
    for notice in notices.iter().rev() {
        if total_bytes >= MAX_NOTICES_BYTES {
            let omitted_count = notices.len() - lines.len();
            lines.push(format!("[{} omitted]", format_count(omitted_count, "earlier notice")));
            break;
        }
        let text = truncate_line(&notice.text, MAX_NOTICE_CHARS);
        let line = format!("Notice ({}): {text}", notice.level);
        total_bytes += line.len();
        lines.push(line);
    }
    lines.reverse();
    lines
}

/// Returns the max-min fair limit: with each of `sizes` clamped to it, their sum fits in `available_bytes`.
fn compute_fair_share(mut sizes: Vec<u64>, mut available_bytes: usize) -> usize {
    sizes.sort_unstable();
    let mut share_bytes = available_bytes;
    for (index, &size) in sizes.iter().enumerate() {
        share_bytes = available_bytes / (sizes.len() - index);
        if size > share_bytes as u64 {
            break;
        }
        available_bytes -= size as usize;
    }
    share_bytes
}

fn read_page(
    mut reader: impl Read + Seek,
    offset: u64,
    max_bytes: usize,
) -> io::Result<TextPrefix> {
    reader.seek(SeekFrom::Start(offset))?;
    read_text_prefix(reader, max_bytes)
}

#[cfg(test)]
mod tests {
    use sa_store::NoticeLevel;

    use super::*;

    #[test]
    fn long_contents_share_bytes_that_short_contents_leave() {
        assert_eq!(compute_fair_share(vec![500, 10, 900], 210), 100);
    }

    #[test]
    fn oldest_notices_are_omitted_above_size_limit() {
        let create_notice =
            |digit: &str| Notice { level: NoticeLevel::Info, text: digit.repeat(MAX_NOTICE_CHARS) };
        let lines = format_notices(&["1", "2", "3", "4", "5", "6"].map(create_notice));
        assert_eq!(lines.len(), 5);
        assert_eq!(lines[0], "[2 earlier notices omitted]");
        assert!(lines[1].ends_with('3') && lines[4].ends_with('6'));
    }
}
