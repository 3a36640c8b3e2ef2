//! Reads the budgets that a run's usage counts against: its own, its pool's and its ancestors'.

use sa_cli::Result;
use sa_model::Budget;
use sa_store::{PoolAccount, PoolId, Record, RunState, Store};

use crate::resolve::cache::Cache;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;

/// The budget settings of one run.
#[derive(Clone, Copy)]
pub struct BudgetScope {
    pub run_budget: Budget,
    pub pool_id: Option<PoolId>,
    /// The changes that this invocation will make to the pool's budget.
    pub pool_overrides: Budget,
}

#[derive(Default)]
pub struct BudgetReader {
    /// All runs of an invocation have the same ancestors.
    inherited_budgets: Option<Vec<Budget>>,
    pool_accounts: Cache<PoolId, PoolAccount>,
}

impl BudgetReader {
    /// Returns every budget that applies to the run. This reads several files, so call it only for a run that
    /// may be unable to enforce a budget.
    pub fn read_budgets(&mut self, inputs: RunInputs, scope: BudgetScope) -> Result<Vec<Budget>> {
        let mut budgets = match &self.inherited_budgets {
            Some(budgets) => budgets.clone(),
            None => self.inherited_budgets.insert(read_inherited_budgets(inputs)?).clone(),
        };
        budgets.push(scope.run_budget);
        if let Some(account) = self.read_pool_account(&inputs.context.store, scope)? {
            budgets.push(account.budget);
        }
        Ok(budgets)
    }

    /// Rejects a new attempt that would fail at once because a budget is exhausted.
    pub fn check_remaining_budget(
        &mut self,
        inputs: RunInputs,
        scope: BudgetScope,
        ended_record: &Record,
    ) -> Result<()> {
        let store = &inputs.context.store;
        let run_id = ended_record.id;
        if let Err(source) =
            scope.run_budget.check_usage(store.get_run(run_id).read_total_usage(ended_record)?)
        {
            return Err(ResolveError::RunBudgetExceeded { run_id, source }.into());
        }

        // The shared budgets are checked at admission too, but a failure there would replace an existing answer.
        if ended_record.state != RunState::Completed {
            return Ok(());
        }
        if let Some(account) = self.read_pool_account(store, scope)?
            && let Err(source) = account.budget.check_usage(account.total_usage)
        {
            return Err(ResolveError::PoolBudgetExceeded { run_id, source }.into());
        }
        for Ancestor { record, budget } in read_ancestors(inputs) {
            if budget.is_set()
                && let Err(source) =
                    budget.check_usage(store.get_run(record.id).read_total_usage(&record)?)
            {
                let ancestor_id = record.id;
                let error = ResolveError::AncestorBudgetExceeded { run_id, ancestor_id, source };
                return Err(error.into());
            }
        }
        Ok(())
    }

    /// Returns the account of the run's pool, with the budget that this invocation will give it.
    fn read_pool_account(
        &mut self,
        store: &Store,
        scope: BudgetScope,
    ) -> Result<Option<PoolAccount>> {
        let Some(pool_id) = scope.pool_id else { return Ok(None) };
        let mut account = self
            .pool_accounts
            .get_or_compute(pool_id, || Ok(store.get_pool(pool_id).read_account()?))?;
        account.budget = account.budget.with_overrides(scope.pool_overrides);
        Ok(Some(account))
    }
}

struct Ancestor {
    record: Record,
    budget: Budget,
}

/// Skips the ancestors that sa-gc has deleted, whose budgets no longer apply.
fn read_ancestors(inputs: RunInputs) -> Vec<Ancestor> {
    let mut ancestors = Vec::new();
    for &run_id in &inputs.defaults.ancestor_ids {
        let run = inputs.context.store.get_run(run_id);
        if let Ok(record) = run.read_record()
            && let Ok(request) = run.read_request()
        {
            ancestors.push(Ancestor { record, budget: request.limits.budget });
        }
    }
    ancestors
}

fn read_inherited_budgets(inputs: RunInputs) -> Result<Vec<Budget>> {
    let mut budgets = Vec::new();
    if let Some(client) = &inputs.context.invocation.client {
        budgets.push(Budget { cost: client.total_cost, tokens: None });
    }
    for Ancestor { record, budget } in read_ancestors(inputs) {
        budgets.push(budget);
        for pool_id in record.pool_id.into_iter().chain(record.get_budget_pool_id()) {
            budgets.push(inputs.context.store.get_pool(pool_id).read_account()?.budget);
        }
    }
    Ok(budgets)
}
