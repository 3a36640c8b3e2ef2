//! The error of a failed model request, for every runner.

use std::time::{Duration, SystemTime};

use crate::classifier::{
    self, Classification, ModelErrorKind, RecoveryAction, classify_error, find_error_status,
};

/// Runners put the HTTP status at the start of a message, or after a short prefix.
const STATUS_SEARCH_WORD_COUNT: usize = 5;
/// Bounds the delay that a server requests, so that `retry_at` cannot overflow.
const MAX_RETRY_DELAY: Duration = Duration::from_hours(365 * 24);

/// A failed model request.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ModelErrorKind,
    /// The HTTP status, or the numeric code of an error event in a response stream.
    pub status: Option<u64>,
    pub recovery: RecoveryAction,
    /// The earliest time at which the provider accepts a retry, if it specified one.
    pub retry_at: Option<SystemTime>,
    pub message: String,
}

impl ModelError {
    /// Classifies an error response. The message is `"{status}: {detail}"`.
    pub fn from_http_status(status: u64, detail: &str) -> Self {
        Self::from_status_and_message(Some(status), format!("{status}: {detail}"))
    }

    /// Classifies an error that a runner reports only as text.
    pub fn from_message(message: &str) -> Self {
        let status = find_error_status(message, STATUS_SEARCH_WORD_COUNT);
        Self::from_status_and_message(status, message.trim().to_owned())
    }

    /// Classifies an error that a runner reports with a `status` field and its own error `label`.
    /// A known `label` determines the kind.
    pub fn from_runner_report(status: Option<u64>, label: &str, message: &str) -> Self {
        // The `status` field counts as the first of the searched words.
        let status = status
            .filter(|&status| classifier::is_error_status(status))
            .or_else(|| find_error_status(message, STATUS_SEARCH_WORD_COUNT - 1))
            .or_else(|| classifier::get_label_status(label));

        let mut error = Self::from_status_and_message(status, message.trim().to_owned());
        if let Some(kind) = classifier::classify_runner_label(label) {
            error.kind = kind;
        }
        error
    }

    /// Creates an error without an HTTP status that a retry may resolve.
    pub fn new_transient(message: impl Into<String>) -> Self {
        Self { recovery: RecoveryAction::Retry, ..Self::new_permanent(message) }
    }

    /// Creates an error without an HTTP status that no retry can resolve.
    pub fn new_permanent(message: impl Into<String>) -> Self {
        Self {
            recovery: RecoveryAction::None,
            ..Self::from_status_and_message(None, message.into())
        }
    }

    /// Creates the error for a reply that ended at the output token limit.
    pub fn new_truncated_reply() -> Self {
        let message = "the reply was truncated at the model's output token limit";
        Self { kind: ModelErrorKind::Length, ..Self::new_permanent(message) }
    }

    /// Creates the error for a runner that selected `actual_model` instead of `requested_model`.
    pub fn new_model_mismatch(requested_model: &str, actual_model: &str) -> Self {
        let message = format!(
            "model {requested_model} was requested, but the runner selected {actual_model}"
        );
        Self { kind: ModelErrorKind::Model, ..Self::new_permanent(message) }
    }

    /// Sets `retry_at` to `delay` after `now`, as a `Retry-After` header specifies.
    pub fn with_retry_delay(self, delay: Duration, now: SystemTime) -> Self {
        Self { retry_at: Some(now + delay.min(MAX_RETRY_DELAY)), ..self }
    }

    /// Sets `retry_at` of a `Quota` error to the `reset_time` that a runner has reported separately, if it has.
    pub fn with_quota_reset(mut self, reset_time: Option<SystemTime>) -> Self {
        if self.kind == ModelErrorKind::Quota {
            self.retry_at = reset_time.or(self.retry_at);
        }
        self
    }

    /// Disables retries of the unchanged request, as `x-should-retry: false` specifies.
    pub fn without_retry(mut self) -> Self {
        if matches!(self.recovery, RecoveryAction::Retry | RecoveryAction::WaitForCapacity) {
            self.recovery = RecoveryAction::None;
        }
        self
    }

    /// Returns the time from `now` until `retry_at`, which is zero if `retry_at` has passed.
    pub fn get_retry_delay(&self, now: SystemTime) -> Option<Duration> {
        Some(self.retry_at?.duration_since(now).unwrap_or_default())
    }

    pub(crate) fn is_connection_error(&self) -> bool {
        classifier::is_connection_error(&self.message)
    }

    fn from_status_and_message(status: Option<u64>, message: String) -> Self {
        let Classification { kind, recovery } = classify_error(status, &message);
        Self { kind, status, recovery, retry_at: None, message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_message_derives_kind_from_status_and_text() {
        for (message, expected) in [
            (r#"401: {"message":"bad key"}"#, ModelErrorKind::Auth),
            ("No API key found for openai", ModelErrorKind::Auth),
            ("API Error: 429 slow down", ModelErrorKind::Quota),
            ("400 Your credit balance is too low", ModelErrorKind::Quota),
            ("404: no such model", ModelErrorKind::Model),
            ("400 prompt is too long: 250401 tokens", ModelErrorKind::Length),
            ("400: the request exceeds the available context size", ModelErrorKind::Length),
            ("500: Context size has been exceeded.", ModelErrorKind::Length),
            ("413 Payload Too Large", ModelErrorKind::Length),
            ("503 the authentication service is down", ModelErrorKind::Provider),
            ("Connection error.", ModelErrorKind::Provider),
        ] {
            assert_eq!(ModelError::from_message(message).kind, expected, "{message}");
        }
    }

    #[test]
    fn from_runner_report_prefers_label_then_status_then_message() {
        for (status, label, expected) in [
            (Some(401), "orgSpendLimitExceeded", ModelErrorKind::Quota),
            (Some(401), "other", ModelErrorKind::Auth),
            (Some(200), "other", ModelErrorKind::Model),
            (None, "", ModelErrorKind::Model),
        ] {
            let error = ModelError::from_runner_report(status, label, "error 404");
            assert_eq!(error.kind, expected, "{status:?} {label}");
        }
    }

    #[test]
    fn without_retry_keeps_actions_that_change_the_request() {
        let get_recovery =
            |status| ModelError::from_http_status(status, "").without_retry().recovery;
        assert_eq!(get_recovery(429), RecoveryAction::None);
        assert_eq!(get_recovery(503), RecoveryAction::None);
        assert_eq!(get_recovery(413), RecoveryAction::CompactContext);
    }

    #[test]
    fn retry_delay_is_clamped_at_both_ends() {
        let now = SystemTime::UNIX_EPOCH;
        let error = ModelError::new_transient("overloaded").with_retry_delay(Duration::MAX, now);
        assert_eq!(error.get_retry_delay(now), Some(MAX_RETRY_DELAY));
        assert_eq!(error.get_retry_delay(now + 2 * MAX_RETRY_DELAY), Some(Duration::ZERO));
    }
}
