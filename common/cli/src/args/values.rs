//! Value parsers for counts, costs, sizes and enum variants.

use std::num::NonZeroU32;

use sa_store::FailureReason;

/// In ascending order. Each is 1024 times the previous one.
const SIZE_UNITS: [&str; 5] = ["", "k", "m", "g", "t"];

/// clap adds the flag and the rejected value to the message.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ParseValueError {
    #[error("expected a whole number, 1 or more")]
    Count,
    #[error("expected an amount of US dollars such as 0.50")]
    Dollars,
    #[error("expected a size such as 500M or 2G")]
    Size,
    #[error("expected one of {}", .0.join(", "))]
    Choice(&'static [&'static str]),
    #[error("expected one of {}", .0.iter().map(FailureReason::as_str).collect::<Vec<_>>().join(", "))]
    Reason(Vec<FailureReason>),
    #[error("expected a unit, such as {example}")]
    MissingUnit { example: String },
    #[error("the pattern is empty, which would select every run")]
    EmptyPattern,
}

/// Rejects a positive number without a unit. `--older-than 30` most likely means days, and parsing
/// it as seconds would empty the store.
pub fn require_unit(text: &str, example_unit: &str) -> Result<(), ParseValueError> {
    if text.parse().is_ok_and(|number: f64| number > 0.0) {
        return Err(ParseValueError::MissingUnit { example: format!("{text}{example_unit}") });
    }
    Ok(())
}

pub(super) fn parse_reason(text: &str) -> Result<FailureReason, ParseValueError> {
    let reasons = FailureReason::list_known_reasons();
    match reasons.iter().find(|reason| reason.as_str().eq_ignore_ascii_case(text)) {
        Some(reason) => Ok(reason.clone()),
        None => Err(ParseValueError::Reason(reasons)),
    }
}

pub fn parse_count(text: &str) -> Result<NonZeroU32, ParseValueError> {
    text.parse().map_err(|_| ParseValueError::Count)
}

/// Parses a non-negative amount of US dollars, with an optional `$` prefix.
pub fn parse_dollars(text: &str) -> Result<f64, ParseValueError> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount >= 0.0 => Ok(amount),
        _ => Err(ParseValueError::Dollars),
    }
}

/// Parses `500M` or `1.5GiB` to bytes. As in du(1), units are powers of 1024 and a bare number is bytes.
pub fn parse_size(text: &str) -> Result<u64, ParseValueError> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);

    let exponent = SIZE_UNITS.iter().position(|&known_unit| known_unit == unit);
    match (number.trim().parse::<f64>(), exponent) {
        (Ok(number), Some(exponent)) if number >= 0.0 => {
            Ok((number * 1024f64.powi(exponent as i32)) as u64)
        }
        _ => Err(ParseValueError::Size),
    }
}

/// Parses the name of an enum variant. Unlike strum's error, this one lists the valid names.
pub fn parse_choice<T: std::str::FromStr + strum::VariantNames>(
    text: &str,
) -> Result<T, ParseValueError> {
    text.parse().map_err(|_| ParseValueError::Choice(T::VARIANTS))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use sa_runs::duration::{MAX_DURATION, parse_duration};

    use super::*;

    #[test]
    fn parsers_return_exact_value_of_random_valid_input() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let [days, hours, minutes, seconds] = std::array::from_fn(|_| rng.u64(..1000));
            let total_seconds = ((days * 24 + hours) * 60 + minutes) * 60 + seconds;
            let expected = Ok(Duration::from_secs(total_seconds));
            assert_eq!(parse_duration(&format!("{days}d {hours}h{minutes}m {seconds}s")), expected);
            assert_eq!(parse_duration(&total_seconds.to_string()), expected);

            let number = rng.u64(..4000);
            let exponent = rng.usize(1..5);
            let prefix = ["", "K", "m", "G", "t"][exponent];
            let suffix = rng.choice(["", "B", "iB"]).unwrap();
            let expected_bytes = (2 * number + 1) << (10 * exponent - 1);
            assert_eq!(parse_size(&format!("{number}.5{prefix}{suffix}")), Ok(expected_bytes));
            assert_eq!(parse_dollars(&format!("${number}.25")), Ok(number as f64 + 0.25));
        }
    }

    #[test]
    fn parsers_reject_random_text_or_return_value_in_range() {
        let fragments: Vec<&str> =
            "1,99999999999,.,-,e,inf,nan, ,s,y,ms,K,ib,é,$".split(',').collect();
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let text: String = (0..rng.u8(..6)).map(|_| *rng.choice(&fragments).unwrap()).collect();
            let duration = parse_duration(&text).ok();
            let dollars = parse_dollars(&text).ok();
            assert!(duration.is_none_or(|duration| duration <= MAX_DURATION), "{text}");
            assert!(dollars.is_none_or(|amount| amount.is_finite() && amount >= 0.0), "{text}");

            let is_accepted = duration.is_some() || dollars.is_some() || parse_size(&text).is_ok();
            assert!(!is_accepted || text.contains(['1', '9']), "{text}");
        }
    }
}
