//! The time of the control law, which several processes share and so cannot be an `Instant`.

use std::time::{Duration, SystemTime};

/// A duration, or a time since the Unix epoch.
pub type Seconds = f64;

/// Keeps conversions from overflowing. It is in the year 2286.
const MAX_SECONDS: Seconds = 1e10;

pub fn get_current_seconds() -> Seconds {
    to_unix_seconds(SystemTime::now())
}

pub fn to_unix_seconds(time: SystemTime) -> Seconds {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// Converts a negative value to zero.
pub fn to_duration(seconds: Seconds) -> Duration {
    Duration::try_from_secs_f64(seconds.min(MAX_SECONDS)).unwrap_or_default()
}

pub fn to_system_time(unix_seconds: Seconds) -> SystemTime {
    SystemTime::UNIX_EPOCH + to_duration(unix_seconds)
}
