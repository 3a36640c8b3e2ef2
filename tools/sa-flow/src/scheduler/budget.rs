//! Compares the usage of a workflow's descendants with `--max-cost` and `--max-tokens`.

use sa_cli::Result;
use sa_model::{Budget, Usage};
use sa_store::{DescendantReader, Run};

/// Unlike `sa_model::BudgetExceeded`, this includes usage that equals the limit.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LimitReached {
    #[error("cost ${cost:.4} has reached --max-cost {limit}")]
    Cost { cost: f64, limit: f64 },
    #[error("token count {token_count} has reached --max-tokens {limit}")]
    Tokens { token_count: u64, limit: u64 },
}

pub struct BudgetMonitor {
    budget: Budget,
    descendants: DescendantReader,
}

impl BudgetMonitor {
    pub fn new(workflow: &Run, budget: Budget) -> Self {
        Self { budget, descendants: workflow.get_descendants().create_reader() }
    }

    /// Returns the usage of all descendants over all attempts.
    pub fn read_total_usage(&mut self) -> Result<Usage> {
        Ok(self.descendants.refresh_totals()?.total_usage)
    }

    /// Returns the limit that prevents new agents from starting, if any.
    pub fn find_reached_limit(&mut self) -> Result<Option<LimitReached>> {
        if !self.budget.is_set() {
            return Ok(None);
        }
        let usage = self.read_total_usage()?;
        Ok(compare_usage(usage, self.budget))
    }
}

fn compare_usage(usage: Usage, budget: Budget) -> Option<LimitReached> {
    let cost = usage.cost.unwrap_or_default();
    if let Some(limit) = budget.cost
        && cost >= limit
    {
        return Some(LimitReached::Cost { cost, limit });
    }

    let token_count = usage.count_limited_tokens();
    if let Some(limit) = budget.tokens
        && token_count >= limit
    {
        return Some(LimitReached::Tokens { token_count, limit });
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limit_is_reached_when_usage_equals_it() {
        let budget = Budget { cost: Some(1.0), tokens: Some(10) };
        let usage = Usage { input: 4, output: 5, cost: Some(0.5), ..Usage::default() };
        assert_eq!(compare_usage(usage, budget), None);

        let expected = LimitReached::Tokens { token_count: 10, limit: 10 };
        assert_eq!(compare_usage(Usage { output: 6, ..usage }, budget), Some(expected));
        let expected = LimitReached::Cost { cost: 1.0, limit: 1.0 };
        assert_eq!(compare_usage(Usage { cost: Some(1.0), ..usage }, budget), Some(expected));
    }
}
