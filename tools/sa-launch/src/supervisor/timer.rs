//! The timers of `--timeout` and `--idle-timeout`.

use std::time::{Duration, Instant};

use super::error::{AttemptError, AttemptResult};

/// The only writer of an attempt's deadline. Pauses can overlap, as when a question arrives while a launcher is
/// queued; the timer runs while there is none.
pub struct AttemptTimer {
    timeout: Option<Duration>,
    /// The deadline without the current pause. `None` before the start, and without a `timeout`.
    deadline: Option<Instant>,
    pause_count: usize,
    /// The start of the current pause, if `pause_count` is positive.
    paused_at: Instant,
}

impl AttemptTimer {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self { timeout, deadline: None, pause_count: 0, paused_at: Instant::now() }
    }

    pub fn start_timer(&mut self, now: Instant) {
        self.deadline = self.timeout.map(|timeout| now + timeout);
        self.paused_at = now;
    }

    pub fn begin_pause(&mut self, now: Instant) {
        if self.pause_count == 0 {
            self.paused_at = now;
        }
        self.pause_count += 1;
    }

    /// Ends one pause. Each call must follow its own [`Self::begin_pause`].
    pub fn end_pause(&mut self, now: Instant) {
        self.pause_count -= 1;
        if self.pause_count == 0
            && let Some(deadline) = &mut self.deadline
        {
            *deadline += now - self.paused_at;
        }
    }

    /// Returns the time at which the attempt times out, or `None` while the timer is not running.
    pub fn get_deadline(&self) -> Option<Instant> {
        if self.pause_count > 0 { None } else { self.deadline }
    }

    pub fn check_timeout(&self) -> AttemptResult<()> {
        match self.timeout {
            Some(timeout) if has_passed(self.get_deadline()) => {
                Err(AttemptError::Timeout { timeout })
            }
            _ => Ok(()),
        }
    }
}

/// Expires when a process has produced no output for `idle_timeout`.
pub struct IdleTimer {
    idle_timeout: Option<Duration>,
    last_active_at: Instant,
}

impl IdleTimer {
    pub fn new(idle_timeout: Option<Duration>) -> Self {
        Self { idle_timeout, last_active_at: Instant::now() }
    }

    pub fn record_activity(&mut self) {
        self.last_active_at = Instant::now();
    }

    pub fn get_deadline(&self) -> Option<Instant> {
        Some(self.last_active_at + self.idle_timeout?)
    }

    pub fn check_timeout(&self) -> AttemptResult<()> {
        match self.idle_timeout {
            Some(idle_timeout) if has_passed(self.get_deadline()) => {
                Err(AttemptError::IdleTimeout { idle_timeout })
            }
            _ => Ok(()),
        }
    }
}

/// Returns whether there is a `deadline` and it is not in the future.
pub fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| deadline <= Instant::now())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn overlapping_pauses_extend_deadline_once() {
        let start = Instant::now();
        let mut timer = AttemptTimer::new(Some(60 * SECOND));
        timer.start_timer(start);

        timer.begin_pause(start + 10 * SECOND);
        timer.begin_pause(start + 12 * SECOND);
        timer.end_pause(start + 15 * SECOND);
        assert_eq!(timer.get_deadline(), None);

        timer.end_pause(start + 20 * SECOND);
        assert_eq!(timer.get_deadline(), Some(start + 70 * SECOND));
    }

    #[test]
    fn pause_before_start_does_not_extend_deadline() {
        let origin = Instant::now();
        let mut timer = AttemptTimer::new(Some(60 * SECOND));
        timer.begin_pause(origin);
        timer.start_timer(origin + 30 * SECOND);
        timer.end_pause(origin + 35 * SECOND);

        assert_eq!(timer.get_deadline(), Some(origin + 95 * SECOND));
    }

    #[test]
    fn expired_timer_fails_only_while_running() {
        let mut timer = AttemptTimer::new(Some(Duration::ZERO));
        assert_matches!(timer.check_timeout(), Ok(()));

        timer.start_timer(Instant::now());
        assert_matches!(timer.check_timeout(), Err(AttemptError::Timeout { .. }));

        timer.begin_pause(Instant::now());
        assert_matches!(timer.check_timeout(), Ok(()));
    }
}
