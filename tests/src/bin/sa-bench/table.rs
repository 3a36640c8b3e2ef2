//! Prints the result table, one row at a time.

use std::fmt;
use std::io::Write;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Quantity {
    Time(Duration),
    Bytes(u64),
    Count(u64),
}

impl Quantity {
    fn to_f64(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(number) | Self::Count(number) => number as f64,
        }
    }
}

impl From<Duration> for Quantity {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const MIB: f64 = (1 << 20) as f64;
        let value = self.to_f64();
        let (scaled_value, unit) = match self {
            Self::Count(count) => return write!(formatter, "{count}"),
            Self::Time(_) if value >= 1.0 => (value, "s"),
            Self::Time(_) => (value * 1e3, "ms"),
            Self::Bytes(_) if value >= MIB => (value / MIB, "MiB"),
            Self::Bytes(_) => (value / 1e3, "kB"),
        };
        write!(formatter, "{} {unit}", format_three_digits(scaled_value))
    }
}

enum Goal {
    MaxValue(Quantity),
    /// The maximum of sa's value divided by the peer's.
    MaxRatio(f64),
}

struct PeerResult {
    name: String,
    value: Quantity,
}

#[must_use]
pub struct TableRow {
    label: String,
    value: Quantity,
    peer: Option<PeerResult>,
    goal: Option<Goal>,
}

impl TableRow {
    pub fn new(label: impl Into<String>, value: impl Into<Quantity>) -> Self {
        Self { label: label.into(), value: value.into(), peer: None, goal: None }
    }

    pub fn with_peer(self, name: impl Into<String>, value: impl Into<Quantity>) -> Self {
        Self { peer: Some(PeerResult { name: name.into(), value: value.into() }), ..self }
    }

    pub fn with_max_value(self, max_value: impl Into<Quantity>) -> Self {
        Self { goal: Some(Goal::MaxValue(max_value.into())), ..self }
    }

    pub fn with_max_ratio(self, max_ratio: f64) -> Self {
        Self { goal: Some(Goal::MaxRatio(max_ratio)), ..self }
    }

    pub fn print_row(self) {
        let Self { label, value, peer, goal } = self;
        let ratio = peer.as_ref().map(|peer| value.to_f64() / peer.value.to_f64());
        let peer_cell = peer.map_or_default(|peer| format!("{} ({})", peer.value, peer.name));
        let ratio_cell = ratio.map_or_default(|ratio| format_three_digits(ratio) + "×");

        let (goal_cell, outcome_cell) = match goal {
            None => (String::new(), ""),
            Some(Goal::MaxValue(max_value)) => {
                (format!("≤ {max_value}"), format_outcome(value.to_f64(), max_value.to_f64()))
            }
            Some(Goal::MaxRatio(max_ratio)) => {
                let ratio = ratio.expect("a row with a ratio goal has a peer");
                (format!("≤ {max_ratio}×"), format_outcome(ratio, max_ratio))
            }
        };
        print_line(&format!(
            "| {label} | {value} | {peer_cell} | {ratio_cell} | {goal_cell} | {outcome_cell} |"
        ));
    }
}

pub fn print_header(preamble: &str) {
    print_line(&format!(
        "{preamble}\n\n| What | sa | Peer | Ratio | Goal | Verdict |\n|---|---|---|---|---|---|"
    ));
}

pub fn print_heading(text: &str) {
    print_line(&format!("| **{text}** | | | | | |"));
}

/// Formats `count` with thousands separators.
pub fn format_count(count: usize) -> String {
    if count < 1000 {
        return count.to_string();
    }
    format!("{},{:03}", format_count(count / 1000), count % 1000)
}

fn format_outcome(actual: f64, maximum: f64) -> &'static str {
    if actual <= maximum { "met" } else { "**missed**" }
}

/// Formats `value` with three significant digits, and at most four decimals.
fn format_three_digits(value: f64) -> String {
    let decimal_count = (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimal_count$}")
}

fn print_line(line: &str) {
    writeln!(std::io::stdout(), "{line}").expect("stdout is open");
}
