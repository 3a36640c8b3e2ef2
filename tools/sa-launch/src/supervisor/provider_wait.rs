//! Shows a run's wait for its provider in its record, and pauses `--timeout` meanwhile.

use std::mem;
use std::time::Instant;

use sa_model::pacing::rejection::RejectionCause;
use sa_model::pacing::time::{Seconds, get_current_seconds};
use sa_store::{Activity, Timestamp, WaitCondition};

use super::context::AttemptContext;

/// An earlier retry is not worth a `retry_at`, or a notice to the run's waiters.
const MIN_REPORTED_DELAY: Seconds = 1.0;

#[derive(Default)]
pub struct ProviderWait {
    is_waiting: bool,
    has_woken_watchers: bool,
}

impl ProviderWait {
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    /// Begins the wait, or updates its `cause` and `retry_at`.
    pub fn update_wait(
        &mut self,
        context: &mut AttemptContext,
        cause: RejectionCause,
        retry_at: Seconds,
    ) {
        if !mem::replace(&mut self.is_waiting, true) {
            context.timer.begin_pause(Instant::now());
        }

        let is_reported = retry_at > get_current_seconds() + MIN_REPORTED_DELAY;
        let retry_at = is_reported.then(|| Timestamp::from_unix_seconds(retry_at));
        let mut description = format!("waiting for its provider: {}", cause.get_description());
        if let Some(Timestamp(time)) = retry_at {
            description += &format!(", retry at {}", humantime::format_rfc3339_seconds(time));
        }

        let record = context.recorder.get_record_mut();
        record.waiting_for = Some(WaitCondition::Provider);
        record.retry_at = retry_at;
        context.recorder.set_activity(Activity::Description(description));
        if is_reported && !mem::replace(&mut self.has_woken_watchers, true) {
            context.event_loop.try_wake_watchers();
        }
    }

    pub fn end_wait(&mut self, context: &mut AttemptContext) {
        if !mem::take(&mut self.is_waiting) {
            return;
        }
        self.has_woken_watchers = false;
        context.timer.end_pause(Instant::now());

        let record = context.recorder.get_record_mut();
        record.waiting_for = None;
        record.retry_at = None;
        context.recorder.clear_activity();
    }
}
