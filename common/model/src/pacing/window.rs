//! The control law: the concurrency and the request rate of an account that has met a rate limit.
//!
//! A rejection lowers `size` to the number of requests that the provider is still serving. A timer raises it by one
//! probe at a time. The timer's delay halves after an accepted probe and grows after a rejected one, so a fixed
//! concurrency limit causes a logarithmic number of rejections.
//!
//! The rejection of a request within `size` indicates a limit on requests or tokens per time. The requests since
//! the previous rejection then measure that rate, and `interval` spaces the next ones accordingly.

use serde::{Deserialize, Serialize};

use super::time::Seconds;

const INITIAL_PROBE_DELAY: Seconds = 0.4;
const MIN_PROBE_DELAY: Seconds = 0.05;
const MAX_PROBE_DELAY: Seconds = 60.0;
const PROBE_DELAY_FACTOR: f64 = 3.0;
/// The Nth request after a rejection shortens the interval by N times this fraction.
const INTERVAL_DECAY: f64 = 0.003;
/// A measurement may include idle time, so it raises the interval to at most this or twice its previous value.
const MAX_INITIAL_INTERVAL: Seconds = 0.5;
const MAX_INTERVAL: Seconds = 60.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// The maximum number of concurrent requests.
    size: usize,
    /// The time of the latest decrease or probe.
    changed_at: Seconds,
    probe_delay: Seconds,
    /// The requests that have started since the latest change of `size`, if that was a probe.
    count_since_probe: Option<usize>,
    /// The minimum time between the starts of two requests.
    interval: Seconds,
    last_request_at: Seconds,
    pub lowered_at: Seconds,
    /// The requests that have started since `lowered_at`.
    request_count: u32,
}

impl Window {
    /// `active_count` excludes the rejected request.
    pub fn new(active_count: usize, now: Seconds) -> Self {
        Self {
            size: active_count.max(1),
            changed_at: now,
            probe_delay: INITIAL_PROBE_DELAY,
            count_since_probe: None,
            interval: 0.0,
            last_request_at: now,
            lowered_at: now,
            request_count: 0,
        }
    }

    /// Returns the earliest start of the next request. A rejection of it may arrive `response_delay` later.
    pub fn get_start_time(&self, active_count: usize, response_delay: Seconds) -> Seconds {
        let paced_start_time = self.last_request_at + self.interval;
        if active_count < self.size {
            return paced_start_time;
        }
        paced_start_time.max(self.changed_at + self.probe_delay.max(response_delay))
    }

    /// Returns whether the request is a probe, which raises `size`.
    pub fn start_request(&mut self, active_count: usize, now: Seconds) -> bool {
        self.last_request_at = now;
        self.request_count = self.request_count.saturating_add(1);
        self.interval /= 1.0 + INTERVAL_DECAY * f64::from(self.request_count);
        if active_count < self.size {
            self.count_since_probe = self.count_since_probe.map(|count| count + 1);
            return false;
        }

        if self.count_since_probe.is_some() {
            self.probe_delay = (self.probe_delay / 2.0).max(MIN_PROBE_DELAY);
        }
        self.count_since_probe = Some(0);
        self.size += 1;
        self.changed_at = now;
        true
    }

    /// Returns whether a request beside `active_count` others tests the latest increase. The probe itself may have
    /// been accepted only because another request had just ended.
    pub fn is_testing_increase(&self, active_count: usize) -> bool {
        self.count_since_probe.is_some_and(|count| 2 * count < self.size)
            && active_count + 1 >= self.size
    }

    /// Applies the rejection of a probe. `active_count` excludes it.
    pub fn reject_probe(&mut self, requested_at: Seconds, active_count: usize, now: Seconds) {
        if requested_at >= self.lowered_at {
            self.probe_delay = (self.probe_delay.max(INITIAL_PROBE_DELAY) * PROBE_DELAY_FACTOR)
                .min(MAX_PROBE_DELAY);
            self.begin_measurement(now);
        }
        self.size = self.size.saturating_sub(1).max(active_count).min(self.size).max(1);
    }

    /// Applies the rejection of any other request. `active_count` excludes it.
    pub fn reject_request(&mut self, requested_at: Seconds, active_count: usize, now: Seconds) {
        self.size = self.size.min(active_count).max(1);
        if requested_at < self.lowered_at {
            return;
        }
        let accepted_count = self.request_count.saturating_sub(1);
        if accepted_count == 0 {
            self.request_count = 0;
            return;
        }

        let measured_interval = (now - self.lowered_at) / f64::from(accepted_count);
        let max_interval = (2.0 * self.interval).clamp(MAX_INITIAL_INTERVAL, MAX_INTERVAL);
        self.interval = measured_interval.min(max_interval);
        self.probe_delay = INITIAL_PROBE_DELAY;
        self.begin_measurement(now);
    }

    fn begin_measurement(&mut self, now: Seconds) {
        self.changed_at = now;
        self.lowered_at = now;
        self.count_since_probe = None;
        self.request_count = 0;
    }
}
