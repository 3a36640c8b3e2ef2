//! Draws a progress line on a terminal during a wait.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use sa_model::Usage;
use sa_os::environment::{self, MAKEFLAGS};
use sa_os::terminal::is_background_job;
use sa_runs::wait::RunWaiter;
use sa_store::{Record, RunKind, RunState, Store};

use super::workflow_progress::WorkflowProgress;
use crate::render::quantity::{format_dollars, format_duration};
use crate::render::record::format_activity;
use crate::terminal::supports_escape_sequences;

/// A change of activity or usage does not wake the waiter, so each frame reads the records of the running runs.
const FRAME_INTERVAL: Duration = Duration::from_millis(250);
const BAR_WIDTH: usize = 20;

const ERASE_TO_LINE_END: &str = "\x1b[K";
const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const DISABLE_LINE_WRAP: &str = "\x1b[?7l";
const ENABLE_LINE_WRAP: &str = "\x1b[?7h";

/// Text to the right of the cursor, so that it never erases an answer without a final newline. It is erased on drop.
pub(super) struct ProgressLine {
    text: String,
    is_visible: bool,
    started_at: Instant,
    next_frame_at: Instant,
    workflow: Option<WorkflowProgress>,
}

impl ProgressLine {
    /// Returns `None` unless stderr supports escape sequences. Under `make -j`, other waiters share the line.
    pub fn open_on_stderr() -> Option<Self> {
        if !supports_escape_sequences(io::stderr())
            || environment::get_text(MAKEFLAGS).is_some_and(|flags| flags.contains("--jobserver"))
        {
            return None;
        }
        let started_at = Instant::now();
        Some(Self {
            text: String::new(),
            is_visible: false,
            started_at,
            next_frame_at: started_at,
            workflow: None,
        })
    }

    /// Draws the line if it is outdated or erased. Returns the time of the next required call.
    pub fn draw_frame(&mut self, store: &Store, waiter: &RunWaiter) -> Instant {
        let is_outdated = self.next_frame_at <= Instant::now();
        if is_outdated {
            self.text = self.format_line(store, waiter);
            self.next_frame_at = Instant::now() + FRAME_INTERVAL;
        }
        if is_outdated || !self.is_visible {
            // Without line wrap, a narrow terminal truncates the line instead of scrolling.
            write_frame(&format!(
                "{SAVE_CURSOR}{DISABLE_LINE_WRAP}{}{ENABLE_LINE_WRAP}{RESTORE_CURSOR}",
                self.text
            ));
            self.is_visible = true;
        }
        self.next_frame_at
    }

    /// Erases the line, so that other output can be written.
    pub fn clear_line(&mut self) {
        if self.is_visible {
            write_frame("");
            self.is_visible = false;
        }
    }

    fn format_line(&mut self, store: &Store, waiter: &RunWaiter) -> String {
        let elapsed = format_duration(self.started_at.elapsed());
        let mut records = waiter.iter_records();
        match (records.next(), records.next()) {
            (Some(record), None) if record.kind == RunKind::Workflow => {
                let workflow =
                    self.workflow.get_or_insert_with(|| WorkflowProgress::new(store, record.id));
                workflow.refresh_agents();
                workflow.format_line(&elapsed)
            }
            (Some(record), None) => format_run_line(&reread_record(store, record), &elapsed),
            _ => format_progress_bar(store, waiter, &elapsed),
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.clear_line();
    }
}

fn write_frame(frame: &str) {
    if !is_background_job(io::stderr()) {
        let _ = io::stderr().write_all(format!("{ERASE_TO_LINE_END}{frame}").as_bytes());
    }
}

fn reread_record(store: &Store, record: &Record) -> Record {
    store.get_run(record.id).read_record().unwrap_or_else(|_| record.clone())
}

fn format_run_line(record: &Record, elapsed: &str) -> String {
    format!("{}: {elapsed}{}, {}", record.id, format_cost(record.usage), describe_run(record))
}

/// Ends with the activity of the run that has been running longest.
fn format_progress_bar(store: &Store, waiter: &RunWaiter, elapsed: &str) -> String {
    let mut running_records = Vec::new();
    let mut total_usage = Usage::default();
    let mut ended_count = 0;
    let mut failed_count = 0;
    for record in waiter.iter_records() {
        if matches!(record.state, RunState::Running | RunState::Asking) {
            running_records.push(reread_record(store, record));
            continue;
        }
        total_usage += record.usage;
        ended_count += usize::from(!record.state.is_live());
        failed_count += usize::from(matches!(record.state, RunState::Failed | RunState::Stopped));
    }
    total_usage += running_records.iter().map(|record| record.usage).sum::<Usage>();

    let total_count = waiter.iter_records().count();
    let bar = "#".repeat(ended_count * BAR_WIDTH / total_count.max(1));
    let mut line = format!(
        "[{bar:.<BAR_WIDTH$}] {ended_count}/{total_count} done, {} running, {failed_count} failed, {elapsed}{}",
        running_records.len(),
        format_cost(total_usage)
    );
    if let Some(record) = running_records.iter().min_by_key(|record| record.started_at) {
        line += &format!("; {}: {}", record.id, describe_run(record));
    }
    line
}

/// Returns an empty string if the cost is unknown.
fn format_cost(usage: Usage) -> String {
    usage.cost.map_or_default(|cost| format!(", {}", format_dollars(cost)))
}

fn describe_run(record: &Record) -> String {
    let activity = format_activity(record);
    if activity.is_empty() { record.state.to_string() } else { activity }
}
