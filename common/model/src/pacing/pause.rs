//! An interval in which an account starts no request, with exponential backoff.

use serde::{Deserialize, Serialize};

use super::rejection::{Rejection, RejectionCause};
use super::time::Seconds;

const INITIAL_DELAY: Seconds = 0.1;
/// Bounds the time from the end of an outage to the next probe.
const MAX_DELAY: Seconds = 4.0;
/// How long a probe without a response blocks the next one.
const PROBE_TIMEOUT: Seconds = 10.0;
/// The same after a rate limit, where a rejection is usually fast and an accepted request is likely.
const RATE_LIMIT_PROBE_TIMEOUT: Seconds = 0.02;

/// Lasts from a rejection until a request that started after it is accepted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub cause: RejectionCause,
    pub started_at: Seconds,
    /// The time of the latest rejection that extended the pause.
    pub extended_at: Seconds,
    pub retry_at: Seconds,
    delay: Seconds,
}

impl Pause {
    pub fn new(rejection: Rejection, now: Seconds) -> Self {
        Self {
            cause: rejection.cause,
            started_at: now,
            extended_at: now,
            retry_at: rejection.retry_at.unwrap_or_default().max(now + INITIAL_DELAY),
            delay: INITIAL_DELAY,
        }
    }

    /// Applies the rejection of a request that started at `requested_at`. Concurrent requests double the delay once.
    pub fn extend_pause(&mut self, rejection: Rejection, requested_at: Seconds, now: Seconds) {
        if requested_at >= self.extended_at {
            self.cause = rejection.cause;
            self.delay = (self.delay * 2.0).min(MAX_DELAY);
            self.extended_at = now;
            self.retry_at = now + self.delay;
        }
        if let Some(retry_at) = rejection.retry_at
            && retry_at > self.retry_at
        {
            self.cause = rejection.cause;
            self.retry_at = retry_at;
        }
    }

    /// Delays other requests, so that the response to one that starts now can prevent them.
    pub fn start_probe(&mut self, now: Seconds) {
        let timeout = match self.cause {
            RejectionCause::RateLimit => RATE_LIMIT_PROBE_TIMEOUT,
            _ => PROBE_TIMEOUT,
        };
        self.retry_at = self.retry_at.max(now + timeout);
    }
}
