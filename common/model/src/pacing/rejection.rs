//! A response that a later repetition of the same request can avoid.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::time::{Seconds, to_unix_seconds};
use crate::classifier::{ModelErrorKind, RecoveryAction};
use crate::error::ModelError;

/// A rate limit that lasts longer is a quota, which a lower concurrency would not avoid.
const MAX_RATE_LIMIT_DELAY: Seconds = 90.0;
/// Lowercase. Each precedes a duration such as `1m30.5s`, `~12 min` or `2 days 3 hours`.
const DELAY_PREFIXES: [&str; 5] =
    ["try again in ", "retry in ", "retry after ", "resets in ", "resets_in_seconds\":"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RejectionCause {
    /// Too many requests or tokens, or an overloaded provider.
    RateLimit,
    /// A usage limit with a known reset time.
    Quota,
    /// Status 503, with which a working server reports an outage.
    Unavailable,
    /// A connection error or another server error. A wrong base URL has the same effect.
    Outage,
}

impl RejectionCause {
    pub fn get_description(self) -> &'static str {
        match self {
            Self::RateLimit => "rate limit",
            Self::Quota => "exhausted quota",
            Self::Unavailable | Self::Outage => "outage",
        }
    }
}

/// A request that the provider did not process.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub cause: RejectionCause,
    /// The earliest time for a retry, if the provider specified one.
    pub retry_at: Option<Seconds>,
}

impl Rejection {
    /// Returns `None` if waiting cannot resolve `error`.
    pub fn from_error(error: &ModelError, now: SystemTime) -> Option<Self> {
        let now = to_unix_seconds(now);
        let retry_at = match error.retry_at {
            Some(retry_at) => Some(to_unix_seconds(retry_at)),
            None => find_retry_delay(&error.message).map(|delay| now + delay),
        };
        let retry_at = retry_at.filter(|&retry_at| retry_at > now);
        let is_long = retry_at.is_some_and(|retry_at| retry_at > now + MAX_RATE_LIMIT_DELAY);
        let has_quota_reset = error.kind == ModelErrorKind::Quota && retry_at.is_some();

        let cause = match (error.recovery, error.status) {
            _ if has_quota_reset && is_long => RejectionCause::Quota,
            (RecoveryAction::WaitForCapacity, _) => RejectionCause::RateLimit,
            (_, Some(402)) if has_quota_reset => RejectionCause::RateLimit,
            _ if has_quota_reset => RejectionCause::Quota,
            (RecoveryAction::Retry, Some(503)) => RejectionCause::Unavailable,
            (RecoveryAction::Retry, Some(408 | 500..)) => RejectionCause::Outage,
            (RecoveryAction::Retry, None) if error.is_connection_error() => RejectionCause::Outage,
            _ => return None,
        };
        Some(Self { cause, retry_at })
    }
}

/// Returns the delay that the text of an error specifies. Agent CLIs do not pass on the response's headers.
fn find_retry_delay(message: &str) -> Option<Seconds> {
    let message = message.to_lowercase();
    let (_, mut text) = DELAY_PREFIXES.iter().find_map(|prefix| message.split_once(prefix))?;

    let mut delay = None;
    loop {
        let (number, remainder) = split_prefix(text.trim_start_matches([' ', '~']), |character| {
            character.is_ascii_digit() || character == '.'
        });
        let Ok(count) = number.parse::<f64>() else { return delay };
        let (unit, remainder) = split_prefix(remainder.trim_start(), char::is_alphabetic);
        let unit_seconds = match unit {
            "ms" | "milliseconds" => 0.001,
            "" if delay.is_none() && remainder.starts_with([',', '}']) => 1.0,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => return delay,
        };
        *delay.get_or_insert(0.0) += count * unit_seconds;
        text = remainder;
    }
}

fn split_prefix(text: &str, is_in_prefix: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|character| !is_in_prefix(character)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_error_derives_cause_and_retry_time_from_message() {
        use RejectionCause::{Outage, Quota, RateLimit, Unavailable};

        for (message, expected) in [
            ("429: slow down", Some((RateLimit, None))),
            ("529 overloaded", Some((RateLimit, None))),
            ("429: Please try again in 1m2.5s. Visit", Some((RateLimit, Some(62.5)))),
            ("429: Quota exceeded. Please retry in 250ms.", Some((RateLimit, Some(0.25)))),
            ("429: Try again in 2 days 1 hour.", Some((Quota, Some(176_400.0)))),
            ("429: try again in a while, after 5 requests", Some((RateLimit, None))),
            ("You have hit your usage limit. Try again in ~1 min.", Some((Quota, Some(60.0)))),
            (r#"429 usage limit {"resets_in_seconds": 7}"#, Some((Quota, Some(7.0)))),
            ("402: no credit (in_flight_budget_exhausted)", Some((RateLimit, None))),
            ("503: Loading model", Some((Unavailable, None))),
            ("502: Bad Gateway", Some((Outage, None))),
            ("Connection error.", Some((Outage, None))),
            ("402: Insufficient credits", None),
            ("429: insufficient_quota", None),
            ("429: Request too large for gpt on tokens per min", None),
            ("401: bad key; try again in 5s", None),
            ("500: Context size has been exceeded.", None),
            ("the response stream ended before the reply was complete", None),
        ] {
            let error = ModelError::from_message(message);
            let expected = expected.map(|(cause, retry_at)| Rejection { cause, retry_at });
            assert_eq!(
                Rejection::from_error(&error, SystemTime::UNIX_EPOCH),
                expected,
                "{message}"
            );
        }
    }
}
