//! Sends periodic progress notifications, which reset the client's timeout during a long call.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::jsonrpc::send_notification;

/// Much shorter than the idle timeout of any known client.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub struct ProgressReporter {
    token: Option<Value>,
    sent_count: u64,
    next_report_at: Instant,
}

impl ProgressReporter {
    /// The first notification is due immediately. Without a `token`, none is ever due.
    pub fn new(token: Option<Value>) -> Self {
        Self { token, sent_count: 0, next_report_at: Instant::now() }
    }

    /// Sends a notification if one is due, and returns the time at which the next one is due.
    pub fn send_progress(&mut self, format_message: impl FnOnce() -> String) -> Option<Instant> {
        let token = self.token.as_ref()?;
        if self.next_report_at <= Instant::now() {
            self.sent_count += 1;
            self.next_report_at = Instant::now() + PROGRESS_INTERVAL;
            let message = format_message();
            let params =
                json!({"progressToken": token, "progress": self.sent_count, "message": message});
            send_notification("notifications/progress", params);
        }
        Some(self.next_report_at)
    }
}
