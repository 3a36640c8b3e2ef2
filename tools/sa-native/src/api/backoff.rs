//! Computes the delay before a failed request is retried.

use std::time::{Duration, SystemTime};

use sa_model::{ModelError, RecoveryAction};
use sa_os::environment::{self, SA_NATIVE_RETRY_MS};

const DEFAULT_INITIAL_DELAY: Duration = Duration::from_secs(1);
/// Limits the exponential delay, and separately the jitter.
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// If the provider requests a longer delay, the request fails so that a fallback model can be used.
const MAX_REQUESTED_DELAY: Duration = Duration::from_mins(5);
const MAX_TRANSIENT_RETRY_COUNT: usize = 3;
const MAX_CAPACITY_RETRY_COUNT: usize = 8;

#[derive(Debug, thiserror::Error)]
#[error("invalid {SA_NATIVE_RETRY_MS} `{value}`; set it to a number of milliseconds")]
pub struct InvalidRetryDelay {
    value: String,
}

pub struct BackoffPolicy {
    initial_delay: Duration,
}

impl BackoffPolicy {
    pub fn from_environment() -> Result<Self, InvalidRetryDelay> {
        let Some(value) = environment::get_text(SA_NATIVE_RETRY_MS) else {
            return Ok(Self { initial_delay: DEFAULT_INITIAL_DELAY });
        };
        match value.parse() {
            Ok(milliseconds) => Ok(Self { initial_delay: Duration::from_millis(milliseconds) }),
            Err(_) => Err(InvalidRetryDelay { value }),
        }
    }

    /// Returns the delay before the next attempt, or `None` if there must be none. `retry_count`
    /// is the number of earlier retries with the recovery action of `error`.
    pub fn compute_delay(
        &self,
        error: &ModelError,
        retry_count: usize,
        now: SystemTime,
    ) -> Option<Duration> {
        let max_retry_count = match error.recovery {
            RecoveryAction::Retry => MAX_TRANSIENT_RETRY_COUNT,
            RecoveryAction::WaitForCapacity => MAX_CAPACITY_RETRY_COUNT,
            RecoveryAction::None
            | RecoveryAction::CompactContext
            | RecoveryAction::ChangeRequest(_) => 0,
        };
        if retry_count >= max_retry_count {
            return None;
        }

        let min_delay = match error.get_retry_delay(now) {
            Some(requested_delay) if requested_delay > MAX_REQUESTED_DELAY => return None,
            Some(requested_delay) => requested_delay,
            None => self.initial_delay.saturating_mul(1 << retry_count).min(MAX_BACKOFF),
        };
        // Jitter prevents concurrent agents from retrying at the same time.
        let jitter = min_delay.min(MAX_BACKOFF).mul_f64(fastrand::f64());
        Some(min_delay + jitter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: BackoffPolicy = BackoffPolicy { initial_delay: Duration::from_secs(1) };
    const NOW: SystemTime = SystemTime::UNIX_EPOCH;

    #[test]
    fn delay_doubles_until_retry_limit() {
        let error = ModelError::new_transient("");
        assert!((4..8).contains(&POLICY.compute_delay(&error, 2, NOW).unwrap().as_secs()));
        assert_eq!(POLICY.compute_delay(&error, 3, NOW), None);
    }

    #[test]
    fn requested_delay_is_minimum_unless_over_limit() {
        let compute_delay = |requested_seconds| {
            let requested_delay = Duration::from_secs(requested_seconds);
            let error = ModelError::new_transient("").with_retry_delay(requested_delay, NOW);
            POLICY.compute_delay(&error, 0, NOW)
        };
        assert!((100..130).contains(&compute_delay(100).unwrap().as_secs()));
        assert_eq!(compute_delay(3600), None);
    }
}
