//! Counts each token and each dollar that Claude Code reports exactly once.
//!
//! A reply's stream has its token counts. The result of a turn repeats those, and adds the cost and the model
//! calls that were not replies. Only the difference is reported then.

use std::mem;

use sa_model::Usage;
use sa_model::json::{parse_object_values, parse_or_default};
use serde::Deserialize;

/// The token counts at the start or the end of a reply's stream.
#[derive(Default, Deserialize)]
pub struct StreamUsage {
    #[serde(default, deserialize_with = "parse_or_default")]
    input_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    output_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    cache_read_input_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    cache_creation_input_tokens: u64,
}

/// The usage of each model, from an object whose keys are model names.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct ModelUsageTable {
    #[serde(deserialize_with = "parse_object_values")]
    rows: Vec<ModelUsage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModelUsage {
    #[serde(default, deserialize_with = "parse_or_default")]
    input_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    output_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    cache_read_input_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    cache_creation_input_tokens: u64,
    #[serde(rename = "costUSD", default, deserialize_with = "parse_or_default")]
    cost_usd: Option<f64>,
    #[serde(default, deserialize_with = "parse_or_default")]
    cost_basis: CostBasis,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum CostBasis {
    /// Claude Code has no prices for the model, and reports a cost from placeholder prices.
    Unknown,
    #[default]
    #[serde(other)]
    Other,
}

impl ModelUsageTable {
    pub fn has_unknown_prices(&self) -> bool {
        self.rows.iter().any(|row| row.cost_basis == CostBasis::Unknown)
    }

    fn sum_usage(&self) -> Usage {
        let mut total = Usage::default();
        for row in &self.rows {
            total += Usage {
                input: row.input_tokens,
                output: row.output_tokens,
                cache_read: row.cache_read_input_tokens,
                cache_write: row.cache_creation_input_tokens,
                cost: row.cost_usd,
            };
        }
        total
    }
}

#[derive(Default)]
pub struct UsageCounter {
    current_reply: Usage,
    /// The usage of the replies that have ended in the current turn.
    reported_in_turn: Usage,
    /// The highest session cost so far. It includes the cost of earlier processes.
    session_cost: Option<f64>,
}

impl UsageCounter {
    pub fn start_reply(&mut self, usage: &StreamUsage) {
        self.current_reply = Usage::default();
        self.update_reply(usage);
    }

    /// Merges `usage`, whose counts are cumulative and may be absent, into the current reply.
    pub fn update_reply(&mut self, usage: &StreamUsage) {
        let reply = &mut self.current_reply;
        reply.input = reply.input.max(usage.input_tokens);
        reply.output = reply.output.max(usage.output_tokens);
        reply.cache_read = reply.cache_read.max(usage.cache_read_input_tokens);
        reply.cache_write = reply.cache_write.max(usage.cache_creation_input_tokens);
    }

    /// Returns the token counts of the current reply.
    pub fn end_reply(&mut self) -> Usage {
        self.reported_in_turn += self.current_reply;
        mem::take(&mut self.current_reply)
    }

    /// Returns the increase of `session_cost`. The first value is only a baseline, and gives `None`.
    pub fn update_session_cost(&mut self, session_cost: Option<f64>) -> Option<f64> {
        let session_cost = session_cost?;
        let Some(previous_cost) = self.session_cost else {
            self.session_cost = Some(session_cost);
            return None;
        };
        self.session_cost = Some(previous_cost.max(session_cost));
        Some((session_cost - previous_cost).max(0.0))
    }

    /// Returns the part of `turn_usage` that has not been reported yet.
    pub fn end_turn(&mut self, turn_usage: &ModelUsageTable, session_cost: Option<f64>) -> Usage {
        let total = turn_usage.sum_usage();
        let cost = self.update_session_cost(session_cost).or(total.cost);

        let mut unreported = total.saturating_sub(mem::take(&mut self.reported_in_turn));
        unreported.cost = if turn_usage.has_unknown_prices() { None } else { cost };
        unreported
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use sa_model::json::convert_or_default;

    fn create_table(cost_basis: &str) -> ModelUsageTable {
        convert_or_default(json!({
            "large": { "inputTokens": 100, "outputTokens": 20, "costUSD": 0.5, "costBasis": cost_basis },
            "small": { "inputTokens": 7, "costUSD": 0.25 },
        }))
    }

    #[test]
    fn end_turn_excludes_tokens_of_reported_replies() {
        let mut counter = UsageCounter::default();
        counter
            .start_reply(&convert_or_default(json!({ "input_tokens": 100, "output_tokens": 1 })));
        counter.update_reply(&convert_or_default(json!({ "output_tokens": 20 })));
        assert_eq!(counter.end_reply(), Usage { input: 100, output: 20, ..Usage::default() });

        let unreported = counter.end_turn(&create_table("list"), Some(9.0));
        assert_eq!(unreported, Usage { input: 7, cost: Some(0.75), ..Usage::default() });
    }

    #[test]
    fn end_turn_reports_increase_of_session_cost_when_baseline_exists() {
        let mut counter = UsageCounter::default();
        assert_eq!(counter.update_session_cost(Some(8.0)), None);
        assert_eq!(counter.update_session_cost(Some(8.5)), Some(0.5));
        assert_eq!(counter.update_session_cost(Some(8.0)), Some(0.0));
        assert_eq!(counter.end_turn(&create_table("list"), Some(8.75)).cost, Some(0.25));
    }

    #[test]
    fn end_turn_omits_cost_when_prices_are_unknown() {
        assert_eq!(UsageCounter::default().end_turn(&create_table("unknown"), None).cost, None);
    }
}
