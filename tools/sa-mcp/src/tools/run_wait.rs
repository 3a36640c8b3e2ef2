//! Waits for runs and builds the result, for the `wait` tool and for a foreground launch.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use sa_cli::Result;
use sa_cli::render::parent_report::{MAX_REPORT_BYTES, RunReport, format_reports};
use sa_cli::render::record::{count_by_state, format_activity, format_short_label};
use sa_runs::wait::{RunWaiter, WaitEvents};
use sa_store::{PendingNotification, Record, RunId, Store};

use super::context::ToolContext;
use super::result::ToolResult;
use super::run_reports::{is_ended_intermediate_step, is_unsuccessful, take_own_notification};
use crate::session::{Conversation, MAX_RUN_COUNT};

/// The limit on the awaited runs and the other askers in one result.
const MAX_REPORT_COUNT: usize = MAX_RUN_COUNT + 8;

#[derive(Default)]
pub enum WaitCondition {
    #[default]
    AllEnded,
    /// An intermediate step of a chain does not count.
    AnyEnded,
}

#[derive(Default)]
pub struct RunWait {
    pub run_ids: Vec<RunId>,
    pub condition: WaitCondition,
    pub timeout: Option<Duration>,
    /// The number of bytes to skip in the answer of each awaited run.
    pub answer_offset: u64,
    /// Text to append to the result.
    pub footer: String,
}

/// The records at the time that a wait returns.
struct WaitSnapshot<'a> {
    awaited_records: Vec<&'a Record>,
    askers: Vec<Record>,
}

impl RunWait {
    /// Blocks until `condition` holds, a run asks, a timeout expires or the request is interrupted.
    pub fn wait_for_result(&self, context: &ToolContext) -> Result<ToolResult> {
        let session = context.session;
        let store = &session.store;
        let timeout = get_smaller(self.timeout, session.max_wait);
        let deadline = timeout.map(|timeout| Instant::now() + timeout);

        // The parent's other runs are watched too. Otherwise a question from one of them would remain
        // unanswered until this wait ends.
        let background_ids = self.list_background_ids(context.conversation)?;
        let _gc_lease =
            store.get_gc().acquire_lease(&[&background_ids[..], &self.run_ids].concat());
        let mut waiter = RunWaiter::new(store, &self.run_ids).with_background_runs(background_ids);

        let mut progress = context.create_progress_reporter();
        let mut poll_deadline = deadline;
        loop {
            let mut events =
                waiter.wait_for_events(&[context.cancellation.as_fd()], poll_deadline)?;
            if !events.read_errors.is_empty() {
                return Err(events.read_errors.remove(0).into());
            }

            let askers = select_askers(context.conversation, events);
            let should_return = self.is_condition_met(store, &waiter)
                || !askers.is_empty()
                || deadline.is_some_and(|deadline| deadline <= Instant::now())
                || context.cancellation.is_interrupted();
            // The client discards the result of a cancelled call, so nothing may be marked as reported.
            if context.cancellation.is_cancelled() {
                return Ok(ToolResult::default());
            }
            if should_return {
                let awaited_records =
                    self.run_ids.iter().filter_map(|&run_id| waiter.get_record(run_id)).collect();
                let snapshot = WaitSnapshot { awaited_records, askers };
                return Ok(self.build_result(context, &snapshot));
            }

            let next_progress_at = progress.send_progress(|| format_progress(store, &self.run_ids));
            poll_deadline = get_smaller(deadline, next_progress_at);
        }
    }

    fn list_background_ids(&self, conversation: &Conversation) -> Result<Vec<RunId>> {
        let mut background_ids = Vec::new();
        for record in conversation.own_runs.read_live_records()? {
            if !self.run_ids.contains(&record.id) {
                background_ids.push(record.id);
            }
        }
        Ok(background_ids)
    }

    fn is_condition_met(&self, store: &Store, waiter: &RunWaiter) -> bool {
        if !waiter.has_pending_runs() {
            return true;
        }
        match self.condition {
            WaitCondition::AllEnded => false,
            WaitCondition::AnyEnded => waiter.iter_records().any(|record| {
                !record.state.is_live() && !is_ended_intermediate_step(store, record)
            }),
        }
    }

    /// Marks everything in the result as reported. The answer of a chain's intermediate step is omitted,
    /// unless only such steps are awaited. The result is an error if every other run has failed or was stopped.
    fn build_result(&self, context: &ToolContext, snapshot: &WaitSnapshot) -> ToolResult {
        let store = &context.session.store;
        let has_other_runs = snapshot
            .awaited_records
            .iter()
            .any(|record| !is_ended_intermediate_step(store, record));

        let mut result = ToolResult { is_error: true, ..ToolResult::default() };
        let mut reports = Vec::new();
        for &record in &snapshot.awaited_records {
            let run = store.get_run(record.id);
            let notification = take_own_notification(context, &run, record);
            result.usage += notification.usage;

            if has_other_runs && is_ended_intermediate_step(store, record) {
                reports.push(RunReport::from_record(record, &notification));
                continue;
            }
            let report = RunReport::with_content_from(record, &notification, || {
                context.conversation.answers.open_answer(&run, record, self.answer_offset)
            });
            reports.push(report.with_offset(self.answer_offset));
            result.is_error &= is_unsuccessful(record);
        }
        self.append_question_reports(&mut reports, context, &snapshot.askers);

        let footer = self.format_footer(snapshot);
        result.text = format_reports(reports, MAX_REPORT_BYTES - footer.len()) + &footer;
        result
    }

    /// Appends a report for each of `askers` that is not awaited, and marks the reported questions as shown.
    fn append_question_reports(
        &self,
        reports: &mut Vec<RunReport>,
        context: &ToolContext,
        askers: &[Record],
    ) {
        let session = context.session;
        let notification_lock = session.store.defer_notifications();
        for asker in askers {
            if !self.run_ids.contains(&asker.id) {
                // An omitted question remains unshown, so the next wait reports it.
                if reports.len() >= MAX_REPORT_COUNT {
                    continue;
                }
                let run = session.store.get_run(asker.id);
                reports.push(RunReport::with_content(&run, asker, &PendingNotification::default()));
            }

            context.conversation.shown_questions.mark_shown(asker);
            if let Some(lock) = &notification_lock {
                lock.mark_question_shown(asker);
            }
        }
    }

    fn format_footer(&self, snapshot: &WaitSnapshot) -> String {
        let mut footer = String::new();
        if !self.footer.is_empty() {
            footer += &format!("\n\n{}", self.footer);
        }
        if !snapshot.askers.is_empty() {
            footer += "\n\nAnswer with the reply tool, then wait again.";
        } else if snapshot.awaited_records.iter().any(|record| record.state.is_live()) {
            footer += "\n\nUnfinished work continues; wait for it again.";
        }
        footer
    }
}

/// A question that blocks an awaited run always ends the wait. Any other ends it only if it is unshown.
fn select_askers(conversation: &Conversation, events: WaitEvents) -> Vec<Record> {
    let mut askers = events.askers;
    for background_asker in events.background_askers {
        let is_duplicate = askers.iter().any(|asker| asker.id == background_asker.id);
        if !is_duplicate && conversation.shown_questions.has_unshown_question(&background_asker) {
            askers.push(background_asker);
        }
    }
    askers
}

/// Rereads the records, because a change of activity alone does not wake a watcher.
fn format_progress(store: &Store, run_ids: &[RunId]) -> String {
    let records = store.get_index().read_runs(run_ids.iter().copied()).records;
    if let [record] = records.as_slice() {
        let label = format_short_label(record);
        let message = format!("{label} {} {}", record.state, format_activity(record));
        return message.trim_end().into();
    }

    let mut state_counts = Vec::new();
    for (state, count) in count_by_state(&records) {
        state_counts.push(format!("{count} {state}"));
    }
    state_counts.join(", ")
}

/// Returns the smaller of two limits, where `None` is unlimited.
fn get_smaller<T: Ord>(first_limit: Option<T>, second_limit: Option<T>) -> Option<T> {
    first_limit.into_iter().chain(second_limit).min()
}
