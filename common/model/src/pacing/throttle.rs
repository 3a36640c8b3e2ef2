//! The pacing state of one provider account.

use serde::{Deserialize, Serialize};

use super::pause::Pause;
use super::rejection::{Rejection, RejectionCause};
use super::time::Seconds;
use super::window::Window;

/// Fewer consecutive server errors delay only their own requests.
const OUTAGE_ERROR_COUNT: u32 = 3;
/// A window or a pause without a rejection for this long is discarded.
const EXPIRY_TIME: Seconds = 600.0;

/// The permission to send one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Permit {
    requested_at: Seconds,
    /// Whether the request tests a higher concurrency.
    is_probe: bool,
}

impl Permit {
    /// Returns the permit for a request that an agent CLI sends by itself, at `now` or later.
    pub fn new_implicit(now: Seconds) -> Self {
        Self { requested_at: now, is_probe: false }
    }
}

/// An account that accepts no request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blockage {
    pub cause: RejectionCause,
    pub started_at: Seconds,
    pub retry_at: Seconds,
}

/// In each method, `active_count` is the number of other requests that have a permit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Throttle {
    /// Whether any response has shown that the base URL is right.
    has_answered: bool,
    /// The time of the latest accepted request.
    accepted_at: Seconds,
    /// The server errors since then.
    error_count: u32,
    updated_at: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<Window>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pause: Option<Pause>,
}

impl Throttle {
    /// Discards the limits that have expired, or that a backward jump of the clock would prolong. It must precede
    /// the other calls with `now`.
    pub fn advance_clock(&mut self, now: Seconds) {
        if now < self.updated_at {
            *self = Self { has_answered: self.has_answered, ..Self::default() };
        }
        self.updated_at = now;
        self.window.take_if(|window| now > window.lowered_at + EXPIRY_TIME);
        self.pause.take_if(|pause| now > pause.retry_at + EXPIRY_TIME);
    }

    pub fn has_answered(&self) -> bool {
        self.has_answered
    }

    pub(super) fn get_acceptance_time(&self) -> Seconds {
        self.accepted_at
    }

    /// Returns whether any request may have to wait.
    pub fn is_limited(&self) -> bool {
        self.window.is_some() || self.pause.is_some()
    }

    pub fn get_blockage(&self) -> Option<Blockage> {
        let Pause { cause, started_at, retry_at, .. } = self.pause?;
        Some(Blockage { cause, started_at, retry_at })
    }

    /// Returns the earliest start of the next request, unless another request ends first. `response_delay` is the
    /// longest usual time from a permit to a rejection.
    pub fn get_start_time(&self, active_count: usize, response_delay: Seconds) -> Seconds {
        let window_time = self
            .window
            .map_or_default(|window| window.get_start_time(active_count, response_delay));
        window_time.max(self.pause.map_or_default(|pause| pause.retry_at))
    }

    pub fn start_request(&mut self, active_count: usize, now: Seconds) -> Permit {
        if let Some(pause) = &mut self.pause {
            pause.start_probe(now);
        }
        let is_probe =
            self.window.as_mut().is_some_and(|window| window.start_request(active_count, now));
        Permit { requested_at: now, is_probe }
    }

    pub fn record_acceptance(&mut self, permit: Permit, now: Seconds) {
        self.has_answered = true;
        self.accepted_at = now;
        self.error_count = 0;
        self.pause.take_if(|pause| permit.requested_at >= pause.extended_at);
    }

    pub fn record_rejection(
        &mut self,
        permit: Permit,
        rejection: Rejection,
        active_count: usize,
        now: Seconds,
    ) {
        self.has_answered |= rejection.cause != RejectionCause::Outage;
        let should_pause = match rejection.cause {
            RejectionCause::RateLimit => {
                let is_probe = permit.is_probe
                    || self.window.is_some_and(|window| window.is_testing_increase(active_count));
                self.lower_window(Permit { is_probe, ..permit }, active_count, now);
                // The provider still serves the previous concurrency.
                !is_probe
            }
            RejectionCause::Quota => true,
            RejectionCause::Unavailable | RejectionCause::Outage => {
                self.error_count = self.error_count.saturating_add(1);
                let is_confirmed =
                    self.error_count >= OUTAGE_ERROR_COUNT || rejection.retry_at.is_some();
                self.pause.is_some() || (self.has_answered && is_confirmed)
            }
        };

        if !should_pause {
            return;
        }
        match &mut self.pause {
            Some(pause) => pause.extend_pause(rejection, permit.requested_at, now),
            None => self.pause = Some(Pause::new(rejection, now)),
        }
    }

    fn lower_window(&mut self, permit: Permit, active_count: usize, now: Seconds) {
        match &mut self.window {
            None => self.window = Some(Window::new(active_count, now)),
            Some(window) if permit.is_probe => {
                window.reject_probe(permit.requested_at, active_count, now);
            }
            Some(window) => window.reject_request(permit.requested_at, active_count, now),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reject_request(throttle: &mut Throttle, cause: RejectionCause, now: Seconds) {
        throttle.advance_clock(now);
        let permit = throttle.start_request(0, now);
        throttle.record_rejection(permit, Rejection { cause, retry_at: None }, 0, now);
    }

    #[test]
    fn outage_admits_one_probe_until_it_is_accepted() {
        let mut throttle = Throttle::default();
        for now in [1.0, 2.0, 3.0] {
            assert!(!throttle.is_limited());
            reject_request(&mut throttle, RejectionCause::Unavailable, now);
        }

        let permit = throttle.start_request(0, 4.0);
        assert!(throttle.get_start_time(1, 0.0) > 10.0);
        throttle.record_acceptance(permit, 5.0);
        assert!(!throttle.is_limited());
    }

    #[test]
    fn rejection_just_after_accepted_probe_does_not_pause_account() {
        let rejection = Rejection { cause: RejectionCause::RateLimit, retry_at: None };
        let mut throttle = Throttle::default();
        throttle.record_rejection(Permit::new_implicit(0.0), rejection, 8, 1.0);
        let probe = throttle.start_request(8, 2.0);
        throttle.record_acceptance(probe, 2.1);

        let permit = throttle.start_request(8, 2.2);
        throttle.record_rejection(permit, rejection, 8, 2.3);
        assert!(throttle.get_start_time(7, 0.0) <= 2.3);
        assert!(throttle.get_start_time(8, 0.0) > 3.0);
    }

    #[test]
    fn limits_end_after_expiry_or_backward_clock_jump() {
        for now in [999.0, 1001.0 + EXPIRY_TIME] {
            let mut throttle = Throttle::default();
            reject_request(&mut throttle, RejectionCause::RateLimit, 1000.0);
            assert!(throttle.is_limited());

            throttle.advance_clock(now);
            assert!(!throttle.is_limited() && throttle.has_answered());
        }
    }
}
