//! Formats durations, counts, costs and token usage compactly.

use std::collections::BTreeSet;
use std::time::Duration;

use sa_model::Usage;

const MAX_LISTED_NAME_COUNT: usize = 3;

/// Returns text such as `0.4s`, `42s`, `3m05s` or `2d03h`.
pub fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match seconds {
        ..10 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// Returns `age` in its largest unit only, such as `3m`.
pub fn format_age(age: Duration) -> String {
    let seconds = age.as_secs();
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// Returns text such as `950`, `12.3k` or `4.0M`.
pub fn format_tokens(token_count: u64) -> String {
    match token_count {
        ..1000 => token_count.to_string(),
        1000..999_950 => format!("{:.1}k", token_count as f64 / 1e3),
        _ => format!("{:.1}M", token_count as f64 / 1e6),
    }
}

/// Returns text such as `512 B` or `1.5 MiB`.
pub fn format_size(byte_count: u64) -> String {
    const UNITS: [&str; 4] = ["KiB", "MiB", "GiB", "TiB"];
    let exponent = byte_count.checked_ilog(1024).unwrap_or(0).min(UNITS.len() as u32);
    if exponent == 0 {
        return format!("{byte_count} B");
    }
    format!(
        "{:.1} {}",
        byte_count as f64 / 1024_u64.pow(exponent) as f64,
        UNITS[exponent as usize - 1]
    )
}

/// Returns text such as `a, b, c and 2 more`.
pub fn format_name_list(names: &BTreeSet<String>) -> String {
    let listed_names: Vec<&str> =
        names.iter().take(MAX_LISTED_NAME_COUNT).map(String::as_str).collect();
    let list = listed_names.join(", ");
    match names.len() - listed_names.len() {
        0 => list,
        omitted_count => format!("{list} and {omitted_count} more"),
    }
}

/// Returns text such as `1 run` or `2 runs`.
pub fn format_count(count: usize, noun: &str) -> String {
    let plural_suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural_suffix}")
}

/// Uses four decimal places below one dollar, and otherwise two.
pub fn format_dollars(cost: f64) -> String {
    if cost < 1.0 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

/// Returns text such as `1.2k tokens in, 80 out, 9.0k from cache, $0.0123`.
pub fn format_usage(usage: Usage) -> String {
    let mut fields = vec![
        format!("{} tokens in", format_tokens(usage.input)),
        format!("{} out", format_tokens(usage.output)),
    ];
    if usage.cache_read > 0 {
        fields.push(format!("{} from cache", format_tokens(usage.cache_read)));
    }
    if usage.cache_write > 0 {
        fields.push(format!("{} to cache", format_tokens(usage.cache_write)));
    }
    fields.push(usage.cost.map_or_else(|| "cost unknown".into(), format_dollars));
    fields.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_duration_changes_unit_at_each_boundary() {
        let formatted = [999, 9_999, 59_999, 60_000, 3_599_000, 3_600_000, 183_600_000]
            .map(|milliseconds| format_duration(Duration::from_millis(milliseconds)));
        assert_eq!(formatted, ["0.9s", "9.9s", "59s", "1m00s", "59m59s", "1h00m", "2d03h"]);
    }

    #[test]
    fn format_tokens_changes_unit_before_rounding_adds_digit() {
        let formatted = [999, 1000, 999_949, 999_950].map(format_tokens);
        assert_eq!(formatted, ["999", "1.0k", "999.9k", "1.0M"]);
    }
}
