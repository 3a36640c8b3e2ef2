//! Wall-clock times, stored as RFC 3339.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use sa_model::pacing::time::{Seconds, to_system_time};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::from_str::deserialize_from_str;

/// A wall-clock time, for display and retention. The clock can jump, so liveness and queues never
/// depend on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub SystemTime);

impl Timestamp {
    pub fn from_current_time() -> Self {
        Self::from_system_time(SystemTime::now())
    }

    pub fn from_unix_seconds(seconds: Seconds) -> Self {
        Self(to_system_time(seconds))
    }

    /// Clamps `time` to the Unix epoch, because humantime cannot format an earlier one.
    pub(crate) fn from_system_time(time: SystemTime) -> Self {
        Self(time.max(SystemTime::UNIX_EPOCH))
    }

    /// Returns the time elapsed since `earlier`, or zero if `earlier` is later than `self`.
    pub fn duration_since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).unwrap_or_default()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_rfc3339_micros(self.0).fmt(formatter)
    }
}

impl FromStr for Timestamp {
    type Err = humantime::TimestampError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        humantime::parse_rfc3339(text).map(Self)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_from_str(deserializer)
    }
}
