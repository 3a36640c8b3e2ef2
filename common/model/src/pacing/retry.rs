//! Decides how long one run waits for its provider.

use std::time::Duration;

use super::rejection::{Rejection, RejectionCause};
use super::throttle::Throttle;
use super::time::Seconds;

/// The default of `--retry-max-time`.
pub const DEFAULT_RETRY_MAX_TIME: Duration = Duration::from_mins(15);
/// A run with a fallback model uses it once the account has been blocked for this long.
const FALLBACK_TIMEOUT: Seconds = 30.0;
const INITIAL_ERROR_DELAY: Seconds = 0.25;
const MAX_ERROR_DELAY: Seconds = 4.0;
/// The retries at a base URL that has never answered.
const MAX_UNANSWERED_RETRY_COUNT: i32 = 3;
/// The retries of a request that is rejected while others are accepted.
const MAX_ISOLATED_ERROR_COUNT: u32 = 8;
const MAX_ISOLATED_RATE_LIMIT_COUNT: u32 = 30;

/// Why a rejected request is not repeated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RetryLimit {
    /// The retry would be after the deadline.
    Time,
    /// Waiting does not help: the base URL has never answered, or only this request is rejected.
    Count,
}

/// The state of one request, from its first attempt to its reply.
#[derive(Clone, Copy, Debug)]
pub struct RetrySchedule {
    max_time: Seconds,
    has_fallback: bool,
    started_at: Seconds,
    rejected_at: Option<Seconds>,
    rejection_count: i32,
    isolated_rejection_count: u32,
    /// The request must not be repeated earlier, whatever the state of the account.
    pub retry_at: Seconds,
}

impl RetrySchedule {
    pub fn new(max_time: Duration, has_fallback: bool, now: Seconds) -> Self {
        Self {
            max_time: max_time.as_secs_f64(),
            has_fallback,
            started_at: now,
            rejected_at: None,
            rejection_count: 0,
            isolated_rejection_count: 0,
            retry_at: 0.0,
        }
    }

    /// Each accepted request of the account postpones the deadline, so a long queue that advances fails no run.
    fn get_deadline(&self, throttle: &Throttle) -> Seconds {
        let stalled_at = self.started_at.max(throttle.get_acceptance_time());
        let deadline = stalled_at + self.max_time;
        match throttle.get_blockage() {
            Some(blockage) if self.has_fallback => deadline
                .min(blockage.started_at.max(throttle.get_acceptance_time()) + FALLBACK_TIMEOUT),
            _ => deadline,
        }
    }

    /// Returns when the request must be sent regardless of `throttle`. The stored state may be outdated, as after
    /// a purchase of credit, so only a rejection of its own request fails a run.
    pub fn get_last_attempt_time(&self, throttle: &Throttle) -> Seconds {
        let deadline = self.get_deadline(throttle);
        match throttle.get_blockage() {
            Some(blockage) if blockage.retry_at > deadline => 0.0,
            _ => deadline,
        }
    }

    /// Applies the rejection of a request that had its own permit. `throttle` includes the rejection.
    pub fn count_rejection(
        &mut self,
        cause: RejectionCause,
        throttle: &Throttle,
        now: Seconds,
    ) -> Result<(), RetryLimit> {
        let previous_time = self.rejected_at.replace(now);
        if previous_time.is_some_and(|time| time < throttle.get_acceptance_time()) {
            self.isolated_rejection_count += 1;
        }

        let max_isolated_count = match cause {
            RejectionCause::RateLimit | RejectionCause::Quota => MAX_ISOLATED_RATE_LIMIT_COUNT,
            RejectionCause::Unavailable | RejectionCause::Outage => {
                let delay = INITIAL_ERROR_DELAY * 2f64.powi(self.rejection_count);
                self.retry_at = now + delay.min(MAX_ERROR_DELAY);
                MAX_ISOLATED_ERROR_COUNT
            }
        };
        self.rejection_count = self.rejection_count.saturating_add(1);

        let is_unreachable =
            !throttle.has_answered() && self.rejection_count > MAX_UNANSWERED_RETRY_COUNT;
        if is_unreachable || self.isolated_rejection_count >= max_isolated_count {
            return Err(RetryLimit::Count);
        }
        Ok(())
    }

    /// Postpones the retry as `rejection` specifies. `throttle` includes the rejection.
    pub fn schedule_retry(
        &mut self,
        rejection: Rejection,
        throttle: &Throttle,
        now: Seconds,
    ) -> Result<(), RetryLimit> {
        self.retry_at = self.retry_at.max(rejection.retry_at.unwrap_or(now));
        let account_retry_at = throttle.get_blockage().map_or(now, |blockage| blockage.retry_at);
        if self.retry_at.max(account_retry_at) >= self.get_deadline(throttle) {
            return Err(RetryLimit::Time);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pacing::throttle::Permit;

    struct FailedRequest {
        limit: RetryLimit,
        failed_at: Seconds,
    }

    /// Repeats a request that is always rejected. `after_rejection` simulates the account's other runs.
    fn repeat_until_limit(
        rejection: Rejection,
        has_fallback: bool,
        after_rejection: fn(&mut Throttle, Seconds),
    ) -> FailedRequest {
        let mut throttle = Throttle::default();
        let mut now = 0.0;
        let mut schedule = RetrySchedule::new(DEFAULT_RETRY_MAX_TIME, has_fallback, now);
        loop {
            let permit = throttle.start_request(0, now);
            throttle.record_rejection(permit, rejection, 0, now);
            let result = schedule
                .count_rejection(rejection.cause, &throttle, now)
                .and_then(|()| schedule.schedule_retry(rejection, &throttle, now));
            if let Err(limit) = result {
                return FailedRequest { limit, failed_at: now };
            }
            after_rejection(&mut throttle, now + 0.01);
            now = throttle.get_start_time(0, 0.0).max(schedule.retry_at).max(now + 0.02);
        }
    }

    #[test]
    fn request_fails_at_time_that_depends_on_rejection_and_fallback() {
        use RejectionCause::{Outage, Quota, RateLimit, Unavailable};

        for (cause, retry_at, has_fallback, expected_limit, expected_range) in [
            (RateLimit, None, false, RetryLimit::Time, 890.0..900.0),
            (Unavailable, None, false, RetryLimit::Time, 890.0..900.0),
            (Unavailable, None, true, RetryLimit::Time, 20.0..31.0),
            (Quota, Some(901.0), false, RetryLimit::Time, 0.0..0.1),
            (Quota, Some(60.0), true, RetryLimit::Time, 0.0..0.1),
            (Outage, None, false, RetryLimit::Count, 1.0..2.0),
        ] {
            let rejection = Rejection { cause, retry_at };
            let FailedRequest { limit, failed_at } =
                repeat_until_limit(rejection, has_fallback, |_, _| {});
            assert_eq!(limit, expected_limit, "{rejection:?}");
            assert!(expected_range.contains(&failed_at), "{rejection:?}: {failed_at}");
        }
    }

    #[test]
    fn request_fails_early_when_only_it_is_rejected() {
        let rejection = Rejection { cause: RejectionCause::Outage, retry_at: None };
        let request = repeat_until_limit(rejection, false, |throttle, now| {
            throttle.record_acceptance(Permit::new_implicit(now), now);
        });
        assert_eq!(request.limit, RetryLimit::Count);
        assert!((10.0..60.0).contains(&request.failed_at), "{}", request.failed_at);
    }
}
