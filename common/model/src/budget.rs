//! Limits on cost and token count.

use serde::{Deserialize, Serialize};

use crate::usage::Usage;

/// The fraction of a limit from which it is nearly exhausted, whatever the size of a reply.
const NEARLY_EXHAUSTED_FRACTION: f64 = 0.9;
/// The replies that are reserved for a final answer: one in flight, the answer, and a margin for their growth.
const RESERVED_REPLY_COUNT: f64 = 3.0;

/// A limit in US dollars from config.toml. Zero, the default, means unlimited.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "f64")]
pub struct CostLimit(f64);

#[derive(Debug, thiserror::Error)]
#[error("cost limit {0} is negative or not finite; set it to an amount in US dollars, or to 0")]
pub struct InvalidCostLimit(f64);

impl CostLimit {
    /// Returns `None` if there is no limit.
    pub fn to_dollars(self) -> Option<f64> {
        (self.0 > 0.0).then_some(self.0)
    }

    /// Returns the stricter of this limit and `requested_limit`, for which zero means unlimited.
    pub fn restrict_request(self, requested_limit: Option<f64>) -> Option<f64> {
        match (self.to_dollars(), requested_limit) {
            (None, _) => requested_limit,
            (Some(limit), Some(requested)) if requested > 0.0 => Some(limit.min(requested)),
            (Some(limit), _) => Some(limit),
        }
    }
}

impl TryFrom<f64> for CostLimit {
    type Error = InvalidCostLimit;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        if !dollars.is_finite() || dollars < 0.0 {
            return Err(InvalidCostLimit(dollars));
        }
        Ok(Self(dollars))
    }
}

/// The limits of a run or a pool. `None` means unlimited.
///
/// The field names and their order are part of the store format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    /// US dollars.
    pub cost: Option<f64>,
    /// Compared with [`Usage::count_limited_tokens`].
    pub tokens: Option<u64>,
}

/// The limit of a [`Budget`] that a [`Usage`] exceeds.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BudgetExceeded {
    #[error("cost ${cost:.4} exceeds the limit of ${limit}")]
    Cost { cost: f64, limit: f64 },
    #[error("token count {token_count} exceeds the limit of {limit}")]
    Tokens { token_count: u64, limit: u64 },
}

impl Budget {
    /// Returns whether at least one limit is set.
    pub fn is_set(&self) -> bool {
        self.cost.is_some() || self.tokens.is_some()
    }

    /// Replaces each limit that `overrides` sets. A limit of zero removes the limit.
    pub fn with_overrides(self, overrides: Self) -> Self {
        Self {
            cost: overrides.cost.or(self.cost).filter(|&limit| limit > 0.0),
            tokens: overrides.tokens.or(self.tokens).filter(|&limit| limit > 0),
        }
    }

    /// Fails if `usage` is strictly greater than a limit. The cost limit is checked first.
    pub fn check_usage(&self, usage: Usage) -> Result<(), BudgetExceeded> {
        let cost = usage.cost.unwrap_or_default();
        if let Some(limit) = self.cost
            && cost > limit
        {
            return Err(BudgetExceeded::Cost { cost, limit });
        }

        let token_count = usage.count_limited_tokens();
        if let Some(limit) = self.tokens
            && token_count > limit
        {
            return Err(BudgetExceeded::Tokens { token_count, limit });
        }

        Ok(())
    }

    /// Returns whether an agent must start its final answer to stay within the limits, if its further replies
    /// are like `last_reply`.
    pub fn is_nearly_exhausted(&self, total_usage: Usage, last_reply: Usage) -> bool {
        let get_cost = |usage: Usage| usage.cost.unwrap_or_default();
        let count_tokens = |usage: Usage| usage.count_limited_tokens() as f64;
        self.cost
            .is_some_and(|limit| is_near_limit(limit, get_cost(total_usage), get_cost(last_reply)))
            || self.tokens.is_some_and(|limit| {
                is_near_limit(limit as f64, count_tokens(total_usage), count_tokens(last_reply))
            })
    }
}

/// `last_reply` is ignored in the first half of `limit`, because a first reply that writes the prompt cache costs
/// far more than later ones.
fn is_near_limit(limit: f64, total: f64, last_reply: f64) -> bool {
    total >= limit * NEARLY_EXHAUSTED_FRACTION
        || (total >= limit / 2.0 && total + last_reply * RESERVED_REPLY_COUNT > limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: Budget = Budget { cost: Some(1.0), tokens: Some(10) };

    #[test]
    fn check_usage_fails_only_above_limit() {
        let at_limit =
            Usage { input: 1, output: 2, cache_read: 3, cache_write: 4, cost: Some(1.0) };
        assert_eq!(BUDGET.check_usage(at_limit), Ok(()));

        let above_tokens = Usage { cache_read: 4, ..at_limit };
        let expected = BudgetExceeded::Tokens { token_count: 11, limit: 10 };
        assert_eq!(BUDGET.check_usage(above_tokens), Err(expected));

        let above_both = Usage { cost: Some(1.5), ..above_tokens };
        let expected = BudgetExceeded::Cost { cost: 1.5, limit: 1.0 };
        assert_eq!(BUDGET.check_usage(above_both), Err(expected));
    }

    #[test]
    fn budget_is_nearly_exhausted_earlier_when_replies_are_expensive() {
        let to_usage = |cost| Usage { cost: Some(cost), ..Usage::default() };
        for (total_cost, reply_cost, expected) in
            [(0.4, 0.4, false), (0.5, 0.2, true), (0.8, 0.01, false), (0.9, 0.0, true)]
        {
            let actual = BUDGET.is_nearly_exhausted(to_usage(total_cost), to_usage(reply_cost));
            assert_eq!(actual, expected, "{total_cost} {reply_cost}");
        }
    }

    #[test]
    fn zero_override_removes_only_its_own_limit() {
        let overrides = Budget { cost: Some(0.0), tokens: None };
        assert_eq!(BUDGET.with_overrides(overrides), Budget { cost: None, tokens: Some(10) });
    }
}
