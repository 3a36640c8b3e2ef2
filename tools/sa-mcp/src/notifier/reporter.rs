//! Sends the notifications of one conversation: its questions, its ended runs and its status line.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sa_cli::render::parent_report::{EndNotification, format_question_notification};
use sa_cli::render::quantity::{format_dollars, format_tokens};
use sa_cli::render::record::count_by_state;
use sa_cli::{Result, report_error};
use sa_model::Usage;
use sa_runs::wait::RunWaiter;
use sa_store::{Record, RunId, Store};
use serde_json::json;

use super::debounce::EndDebouncer;
use crate::jsonrpc::send_notification;
use crate::session::{Conversation, MAX_RUN_COUNT};

/// Carries the text of a report for the model.
const REPORT_METHOD: &str = "notifications/sa/news";
/// Carries a line for the user, which is empty if no run is live.
const STATUS_METHOD: &str = "notifications/sa/status";
/// A change of usage wakes no watcher, so it is polled while a run is live.
const STATUS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum ReportMode {
    /// Sends only the status line.
    Paused,
    /// Delays an end while other runs may end soon.
    Debounced,
    Immediate,
}

/// The conditions for the next call of [`Reporter::send_pending_notifications`].
pub struct NextCheck {
    pub waiter: RunWaiter,
    pub deadline: Option<Instant>,
}

pub struct Reporter {
    store: Store,
    conversation: Arc<Conversation>,
    debouncer: EndDebouncer,
    /// For each run, the latest attempt whose end needs no further notification.
    handled_attempts: HashMap<RunId, u32>,
    status_line: String,
}

impl Reporter {
    pub fn new(store: Store, conversation: Arc<Conversation>) -> Self {
        Self {
            store,
            conversation,
            debouncer: EndDebouncer::default(),
            handled_attempts: HashMap::new(),
            status_line: String::new(),
        }
    }

    pub fn send_pending_notifications(&mut self, mode: ReportMode) -> Result<NextCheck> {
        let own_records = self.conversation.own_runs.read_unreported_records()?;
        let run_ids: Vec<RunId> = own_records.iter().map(|record| record.id).collect();

        // `read_errors` is ignored, because a deleted run needs no notification.
        let mut waiter = RunWaiter::new(&self.store, &run_ids);
        let events = waiter.wait_for_events(&[], None)?;
        let has_live_runs = waiter.has_pending_runs();
        self.send_status_line(&waiter);

        let now = Instant::now();
        let mut deadline = has_live_runs.then_some(now + STATUS_INTERVAL);
        if mode == ReportMode::Paused {
            return Ok(NextCheck { waiter, deadline });
        }

        for asker in &events.askers {
            self.send_question(asker);
        }

        let mut ended_records: Vec<&Record> =
            events.ended_ids.iter().filter_map(|&run_id| waiter.get_record(run_id)).collect();
        ended_records.retain(|record| self.needs_end_notification(record));
        if let Some(due_at) = self.debouncer.update_deadline(ended_records.len(), now) {
            if mode == ReportMode::Immediate || !has_live_runs || due_at <= now {
                self.send_ends(&ended_records);
            } else {
                deadline = deadline.min(Some(due_at));
            }
        }
        Ok(NextCheck { waiter, deadline })
    }

    fn needs_end_notification(&self, record: &Record) -> bool {
        let run = self.store.get_run(record.id);
        self.handled_attempts.get(&record.id) != Some(&record.attempt)
            && !run.get_notifications().is_suppressed(record).unwrap_or(false)
    }

    fn send_question(&self, asker: &Record) {
        let shown_questions = &self.conversation.shown_questions;
        if !shown_questions.has_unshown_question(asker) {
            return;
        }
        shown_questions.mark_shown(asker);
        let text = format_question_notification(&self.store.get_run(asker.id), asker);
        send_notification(REPORT_METHOD, json!({"text": text}));
    }

    fn send_ends(&mut self, records: &[&Record]) {
        self.debouncer = EndDebouncer::default();
        let mut notification = EndNotification::default();
        for &record in records {
            self.handled_attempts.insert(record.id, record.attempt);
            if let Err(error) = notification.add_ended_run(&self.store.get_run(record.id), record) {
                report_error(&error);
            }
            if notification.count_reports() >= MAX_RUN_COUNT {
                send_end_notification(std::mem::take(&mut notification));
            }
        }
        send_end_notification(notification);
    }

    fn send_status_line(&mut self, waiter: &RunWaiter) {
        let live_records = waiter.iter_records().filter(|record| record.state.is_live());
        let mut usage = Usage::default();
        for record in live_records.clone() {
            usage += self.store.get_run(record.id).read_total_usage(record).unwrap_or(record.usage);
        }

        let status_line = format_status_line(live_records, usage);
        if status_line != self.status_line {
            send_notification(STATUS_METHOD, json!({"text": status_line}));
            self.status_line = status_line;
        }
    }
}

fn send_end_notification(notification: EndNotification) {
    let usage = notification.usage;
    if let Some(text) = notification.into_text() {
        send_notification(REPORT_METHOD, json!({"text": text, "usage": usage}));
    }
}

/// Returns text such as `/sa: 1 queued, 2 running, $0.0123`. Tokens replace a cost that is unknown.
fn format_status_line<'a>(live_records: impl Iterator<Item = &'a Record>, usage: Usage) -> String {
    let mut fields = Vec::new();
    for (state, count) in count_by_state(live_records) {
        fields.push(format!("{count} {state}"));
    }
    if fields.is_empty() {
        return String::new();
    }

    let token_count = usage.count_uncached_tokens();
    if let Some(cost) = usage.cost {
        fields.push(format_dollars(cost));
    } else if token_count > 0 {
        fields.push(format!("{} tokens", format_tokens(token_count)));
    }
    format!("/sa: {}", fields.join(", "))
}
