//! Runs batches through a [`Throttle`] against simulated providers, in simulated time.

use std::f64::consts::GOLDEN_RATIO;

use super::rejection::{Rejection, RejectionCause};
use super::throttle::{Permit, Throttle};
use super::time::Seconds;

const START_TIME: Seconds = 1000.0;
const REQUEST_COUNT: usize = 240;
const JOB_COUNT: usize = 64;
/// The time between the launches of the first `JOB_COUNT` runs.
const LAUNCH_INTERVAL: Seconds = 0.002;

#[derive(Clone, Copy, Debug)]
enum Limit {
    None,
    Concurrency(usize),
    /// A token bucket, from which each request takes one token.
    Requests {
        per_second: f64,
    },
    /// A token bucket for one minute, from which each request takes 500 to 1,500 tokens.
    Tokens {
        per_minute: f64,
    },
    /// A count that restarts at each multiple of `period`.
    FixedWindow {
        request_count: usize,
        period: Seconds,
    },
    Outage {
        cause: RejectionCause,
        start: Seconds,
        end: Seconds,
    },
}

#[derive(Clone, Copy, Debug)]
struct Scenario {
    limit: Limit,
    /// The mean duration of an accepted request.
    latency: Seconds,
    /// Each duration differs from `latency` by up to this fraction.
    latency_spread: f64,
    rejection_latency: Seconds,
    sends_retry_after: bool,
}

struct SimulatedProvider {
    scenario: Scenario,
    accepted_requests: Vec<ServedRequest>,
    used_tokens: f64,
    refilled_at: Seconds,
}

struct ServedRequest {
    start: Seconds,
    end: Seconds,
}

struct Response {
    received_at: Seconds,
    rejection: Option<Rejection>,
}

impl SimulatedProvider {
    fn new(scenario: Scenario) -> Self {
        Self { scenario, accepted_requests: Vec::new(), used_tokens: 0.0, refilled_at: START_TIME }
    }

    /// Returns a value in -1..1 that depends only on the number of accepted requests.
    fn get_deviation(&self) -> f64 {
        2.0 * (self.accepted_requests.len() as f64 * GOLDEN_RATIO).fract() - 1.0
    }

    fn handle_request(&mut self, now: Seconds) -> Response {
        let Scenario { limit, latency, latency_spread, rejection_latency, .. } = self.scenario;
        let Some(delay) = self.find_required_delay(now) else {
            let end = now + latency * (1.0 + latency_spread * self.get_deviation());
            self.accepted_requests.push(ServedRequest { start: now, end });
            return Response { received_at: end, rejection: None };
        };

        let cause = match limit {
            Limit::Outage { cause, .. } => cause,
            _ => RejectionCause::RateLimit,
        };
        let received_at = now + rejection_latency;
        let retry_at = self.scenario.sends_retry_after.then_some(received_at + delay.ceil());
        Response { received_at, rejection: Some(Rejection { cause, retry_at }) }
    }

    /// Returns `None` if the request is accepted.
    fn find_required_delay(&mut self, now: Seconds) -> Option<Seconds> {
        let requests = self.accepted_requests.iter();
        match self.scenario.limit {
            Limit::None => None,
            Limit::Concurrency(max_count) => {
                (requests.filter(|request| request.end > now).count() >= max_count).then_some(1.0)
            }
            Limit::Requests { per_second } => self.take_tokens(1.0, per_second, per_second, now),
            Limit::Tokens { per_minute } => {
                let token_count = 1000.0 + 500.0 * self.get_deviation();
                self.take_tokens(token_count, per_minute, per_minute / 60.0, now)
            }
            Limit::FixedWindow { request_count, period } => {
                let window_start = now - (now - START_TIME) % period;
                let used_count = requests.filter(|request| request.start >= window_start).count();
                (used_count >= request_count).then_some(window_start + period - now)
            }
            Limit::Outage { start, end, .. } => {
                (start..end).contains(&(now - START_TIME)).then_some(START_TIME + end - now)
            }
        }
    }

    fn take_tokens(
        &mut self,
        count: f64,
        capacity: f64,
        rate: f64,
        now: Seconds,
    ) -> Option<Seconds> {
        self.used_tokens = (self.used_tokens - (now - self.refilled_at) * rate).max(0.0);
        self.refilled_at = now;
        let missing_count = self.used_tokens + count - capacity;
        if missing_count > 0.0 {
            return Some(missing_count / rate);
        }
        self.used_tokens += count;
        None
    }
}

struct BatchResult {
    duration: Seconds,
    rejection_count: usize,
}

struct ActiveRequest {
    permit: Permit,
    response: Response,
}

/// Runs the batch. Each of `JOB_COUNT` jobs sends its next request when the previous one has been served.
fn simulate_batch(scenario: Scenario) -> BatchResult {
    let mut provider = SimulatedProvider::new(scenario);
    let mut throttle = Throttle::default();
    let mut ready_times: Vec<Seconds> =
        (0..JOB_COUNT).map(|index| START_TIME + index as f64 * LAUNCH_INTERVAL).collect();
    let mut unlaunched_count = REQUEST_COUNT - JOB_COUNT;
    let mut active_requests: Vec<ActiveRequest> = Vec::new();
    let mut rejection_count = 0;
    let mut now = START_TIME;

    while !ready_times.is_empty() || !active_requests.is_empty() {
        ready_times.sort_by(f64::total_cmp);
        active_requests.sort_by(|left, right| {
            right.response.received_at.total_cmp(&left.response.received_at)
        });
        let allowed_time = throttle.get_start_time(active_requests.len(), 0.0).max(now);
        let start_time = ready_times.first().map_or(f64::INFINITY, |time| time.max(allowed_time));

        let Some(ActiveRequest { permit, response }) =
            active_requests.pop_if(|request| request.response.received_at <= start_time)
        else {
            now = start_time;
            throttle.advance_clock(now);
            ready_times.remove(0);
            let permit = throttle.start_request(active_requests.len(), now);
            active_requests.push(ActiveRequest { permit, response: provider.handle_request(now) });
            continue;
        };

        now = response.received_at;
        throttle.advance_clock(now);
        if let Some(rejection) = response.rejection {
            throttle.record_rejection(permit, rejection, active_requests.len(), now);
            rejection_count += 1;
            ready_times.push(rejection.retry_at.unwrap_or(now));
        } else {
            throttle.record_acceptance(permit, now);
            if unlaunched_count > 0 {
                unlaunched_count -= 1;
                ready_times.push(now + LAUNCH_INTERVAL);
            }
        }
    }
    BatchResult { duration: now - START_TIME, rejection_count }
}

/// Returns the duration of the batch for a client that starts each request as soon as the provider accepts it.
fn compute_ideal_duration(scenario: Scenario) -> Seconds {
    let mut provider = SimulatedProvider::new(scenario);
    let mut now = START_TIME;
    while provider.accepted_requests.len() < REQUEST_COUNT {
        let requests = provider.accepted_requests.iter();
        let has_free_job = requests.filter(|request| request.end > now).count() < JOB_COUNT;
        if !has_free_job || provider.handle_request(now).rejection.is_some() {
            now += scenario.latency / 20.0;
        }
    }
    let end_times = provider.accepted_requests.iter().map(|request| request.end);
    end_times.fold(0.0, f64::max) - START_TIME
}

/// Simulates `limit` at each of `latencies`, with equal and with varied durations, with and without `Retry-After`.
fn assert_near_ideal(limit: Limit, latencies: &[Seconds], max_duration_ratio: f64) {
    for &latency in latencies {
        for (latency_spread, rejection_latency) in [(0.02, 0.003), (0.5, 0.03)] {
            let mut scenario = Scenario {
                limit,
                latency,
                latency_spread,
                rejection_latency,
                sends_retry_after: false,
            };
            let ideal_duration = compute_ideal_duration(scenario);
            for sends_retry_after in [false, true] {
                scenario.sends_retry_after = sends_retry_after;
                let BatchResult { duration, rejection_count } = simulate_batch(scenario);
                let duration_ratio = duration / ideal_duration;
                assert!(
                    duration_ratio <= max_duration_ratio && rejection_count <= 80,
                    "{duration_ratio:.2} of the ideal time, {rejection_count} rejections: {scenario:?}"
                );
            }
        }
    }
}

#[test]
fn batch_is_not_delayed_without_limit() {
    assert_near_ideal(Limit::None, &[2.0, 10.0], 1.02);
}

#[test]
fn batch_is_near_ideal_under_concurrency_limit() {
    for max_count in [2, 8] {
        assert_near_ideal(Limit::Concurrency(max_count), &[0.5, 2.0, 10.0], 1.15);
    }
    assert_near_ideal(Limit::Concurrency(30), &[2.0, 10.0], 1.15);
}

#[test]
fn batch_is_near_ideal_under_request_rate_limit() {
    for per_second in [3.0, 10.0, 20.0] {
        assert_near_ideal(Limit::Requests { per_second }, &[0.05, 0.5, 2.0], 1.15);
    }
}

#[test]
fn batch_is_near_ideal_under_token_rate_limit() {
    for per_minute in [60_000.0, 180_000.0] {
        assert_near_ideal(Limit::Tokens { per_minute }, &[0.2, 2.0, 10.0], 1.15);
    }
}

#[test]
fn batch_uses_most_of_each_fixed_window() {
    assert_near_ideal(Limit::FixedWindow { request_count: 50, period: 10.0 }, &[0.5, 1.0], 1.4);
}

#[test]
fn batch_resumes_within_seconds_after_outage() {
    use RejectionCause::{Outage, Quota, RateLimit, Unavailable};

    for cause in [RateLimit, Quota, Unavailable, Outage] {
        assert_near_ideal(Limit::Outage { cause, start: 1.0, end: 61.0 }, &[0.5], 1.15);
    }
}
