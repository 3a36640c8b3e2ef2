//! Parses a duration from a flag or an environment variable.

use std::time::Duration;

/// Adding a longer duration to an `Instant` could overflow.
pub const MAX_DURATION: Duration = Duration::from_hours(100 * 365 * 24);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected a duration such as 90s, 10m, 2h or 30d")]
pub struct ParseDurationError;

/// Parses `90s`, `1.5h` or `2d 4h`, clamped to [`MAX_DURATION`]. A bare number is seconds, as in sleep(1).
pub fn parse_duration(text: &str) -> Result<Duration, ParseDurationError> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|_| ParseDurationError)?,
        Err(_) => humantime::parse_duration(text).map_err(|_| ParseDurationError)?,
    };
    Ok(duration.min(MAX_DURATION))
}
