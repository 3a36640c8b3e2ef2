//! The points in time that `--since` and `--until` take, and the range between them.

use std::time::SystemTime;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use sa_store::Timestamp;

use crate::duration::parse_duration;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "expected a duration such as 2h, a date such as 2027-01-31 or '2027-01-31 18:00', today or yesterday"
)]
pub struct ParseTimeError;

/// An interval that includes `since` and excludes `until`. The default has no bounds.
#[derive(Clone, Copy, Default)]
pub struct TimeRange {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl TimeRange {
    pub fn contains_time(self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }
}

/// Parses a duration before the current time, or a date. A date without a time is its midnight, and one without
/// an offset is in the system's time zone.
pub fn parse_time(text: &str) -> Result<Timestamp, ParseTimeError> {
    let now = SystemTime::now();
    if !is_compact_date(text)
        && let Ok(age) = parse_duration(text)
    {
        return Ok(Timestamp(now.checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH)));
    }

    let time = jiff::Timestamp::try_from(now)
        .and_then(|now| parse_date(text.trim(), now, &TimeZone::system()))
        .and_then(SystemTime::try_from);
    time.map(Timestamp).map_err(|_| ParseTimeError)
}

/// Returns whether `text` is a date such as `20270131`, which could also be read as a number of seconds.
pub fn is_compact_date(text: &str) -> bool {
    text.len() == "YYYYMMDD".len() && text.starts_with("20") && text.parse::<Date>().is_ok()
}

fn parse_date(
    text: &str,
    now: jiff::Timestamp,
    zone: &TimeZone,
) -> Result<jiff::Timestamp, jiff::Error> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }

    let today: Date = zone.to_datetime(now).date();
    let local_time: DateTime = match text {
        "today" => today.into(),
        "yesterday" => today.yesterday()?.into(),
        _ => text.parse()?,
    };
    zone.to_timestamp(local_time)
}
