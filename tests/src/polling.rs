//! Waiting for a condition with a timeout.

use std::thread;
use std::time::{Duration, Instant};

/// The default timeout of every wait. It is long enough that only a hang reaches it under load.
pub const TEST_TIMEOUT: Duration = Duration::from_mins(2);

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Polls `predicate` until it returns true. Panics with `description` after [`TEST_TIMEOUT`].
#[track_caller]
pub fn wait_until(description: &str, predicate: impl FnMut() -> bool) {
    assert!(poll_until(TEST_TIMEOUT, predicate), "timed out waiting until {description}");
}

/// Polls `predicate` at increasing intervals. Returns whether it became true within `timeout`.
pub(crate) fn poll_until(timeout: Duration, mut predicate: impl FnMut() -> bool) -> bool {
    let start_time = Instant::now();
    while !predicate() {
        let elapsed = start_time.elapsed();
        if elapsed > timeout {
            return false;
        }
        thread::sleep((elapsed / 8).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL));
    }
    true
}
