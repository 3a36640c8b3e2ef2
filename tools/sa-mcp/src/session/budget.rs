//! The budget of `--max-cost`. Its usage is in the store, where the supervisors add to it and enforce it.

use sa_cli::Result;
use sa_store::{BatchId, PoolId, Store};

use super::error::SessionError;

#[derive(Clone, Copy)]
pub struct ServerBudget {
    pub max_cost: f64,
    pub pool_id: PoolId,
}

impl ServerBudget {
    /// Returns `None` for zero, which disables the limit.
    pub fn from_max_cost(max_cost: f64) -> Option<Self> {
        let pool_name = format!("\0{}", BatchId::generate_random());
        (max_cost > 0.0).then(|| Self { max_cost, pool_id: PoolId::from_name(None, &pool_name) })
    }

    /// Fails if nothing is left for another run.
    pub fn check_remaining_cost(&self, store: &Store) -> Result<()> {
        let cost =
            store.get_pool(self.pool_id).read_account()?.total_usage.cost.unwrap_or_default();
        if cost >= self.max_cost {
            return Err(SessionError::BudgetExhausted { cost, limit: self.max_cost }.into());
        }
        Ok(())
    }
}
