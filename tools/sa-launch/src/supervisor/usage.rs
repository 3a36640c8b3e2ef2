//! Records a run's usage with its ancestors and their pools, and checks the budgets that it counts against.

use sa_model::{Budget, Usage};
use sa_store::{DescendantReader, PoolId, Record, Request, Run, Store};

use super::error::{AttemptError, AttemptResult};
use super::event_loop::EventLoop;
use super::recorder::RunRecorder;

pub struct UsageTracker {
    store: Store,
    budget: Budget,
    descendants: DescendantReader,
    ancestors: Vec<Ancestor>,
    /// The budgets of `sa-mcp --max-cost` that the run and its ancestors were started under.
    budget_pool_ids: Vec<PoolId>,
}

struct Ancestor {
    run: Run,
    budget: Budget,
    pool_id: Option<PoolId>,
    budget_pool_id: Option<PoolId>,
    descendants: DescendantReader,
}

impl Ancestor {
    /// Returns `None` if `run` is deleted or unreadable.
    fn read_from_run(run: Run) -> Option<Self> {
        let record = run.read_record().ok()?;
        Some(Self {
            budget: run.read_request().ok()?.limits.budget,
            pool_id: record.pool_id,
            budget_pool_id: record.get_budget_pool_id(),
            descendants: run.get_descendants().create_reader(),
            run,
        })
    }
}

impl UsageTracker {
    pub fn new(run: &Run, request: &Request, record: &Record) -> Self {
        let store = Store::from_run(run);
        let ancestors: Vec<Ancestor> = request
            .ancestor_ids
            .iter()
            .filter_map(|&ancestor_id| Ancestor::read_from_run(store.get_run(ancestor_id)))
            .collect();
        let mut budget_pool_ids = Vec::from_iter(record.get_budget_pool_id());
        budget_pool_ids.extend(ancestors.iter().filter_map(|ancestor| ancestor.budget_pool_id));
        Self {
            store,
            budget: request.limits.budget,
            descendants: run.get_descendants().create_reader(),
            ancestors,
            budget_pool_ids,
        }
    }

    /// Returns whether the run, one of its ancestors or one of their pools has a cost limit.
    pub fn has_cost_limit(&self, record: &Record) -> bool {
        let has_pool_limit = |pool_id| {
            let account = self.store.get_pool(pool_id).read_account();
            account.is_ok_and(|account| account.budget.cost.is_some())
        };
        self.budget.cost.is_some()
            || self.ancestors.iter().any(|ancestor| ancestor.budget.cost.is_some())
            || self.list_pool_ids(record).any(has_pool_limit)
    }

    fn list_pool_ids(&self, record: &Record) -> impl Iterator<Item = PoolId> {
        let ancestor_pool_ids = self.ancestors.iter().filter_map(|ancestor| ancestor.pool_id);
        ancestor_pool_ids.chain(record.pool_id).chain(self.budget_pool_ids.iter().copied())
    }

    /// Adds `usage` to the record, to the pools of the run and its ancestors, to each ancestor's total, and
    /// to the store's daily cost.
    pub fn record_usage(
        &self,
        usage: Usage,
        recorder: &mut RunRecorder,
        event_loop: &mut EventLoop,
    ) -> AttemptResult<()> {
        recorder.get_record_mut().add_usage(usage);
        recorder.save_progress();

        if let Some(cost) = usage.cost
            && cost > 0.0
        {
            event_loop.retry_while_exhausted(|| self.store.get_daily_cost().record_cost(cost))?;
        }

        for pool_id in self.list_pool_ids(recorder.get_record()) {
            event_loop
                .retry_while_exhausted(|| self.store.get_pool(pool_id).record_usage(usage))?;
        }

        for ancestor in &self.ancestors {
            event_loop.retry_while_exhausted(|| {
                match ancestor.run.get_descendants().record_usage(usage) {
                    Err(_) if !ancestor.run.is_present() => Ok(()),
                    result => result,
                }
            })?;
        }
        // The supervisor of an ancestor with a budget checks the new total when it is woken.
        for ancestor in &self.ancestors {
            if ancestor.budget.is_set() || ancestor.budget_pool_id.is_some() {
                ancestor.run.send_wakeup();
            }
        }
        Ok(())
    }

    /// Fails if the usage in `record` and that of the run's descendants together exceed the run's budget.
    pub fn check_own_budget(&mut self, record: &Record) -> AttemptResult<()> {
        if !self.budget.is_set() {
            return Ok(());
        }
        let total_usage = record.usage + self.descendants.refresh_totals()?.total_usage;
        self.budget.check_usage(total_usage).map_err(AttemptError::Budget)
    }

    /// Uses the descendants' usage as of the last [`Self::check_own_budget`].
    pub fn is_own_budget_nearly_exhausted(&self, record: &Record, last_reply: Usage) -> bool {
        self.budget.is_nearly_exhausted(record.usage + self.descendants.total_usage, last_reply)
    }

    /// Fails if all that an sa-mcp has launched, including this run, has cost more than its `--max-cost`.
    pub fn check_server_budgets(&self) -> AttemptResult<()> {
        for &pool_id in &self.budget_pool_ids {
            let account = self.store.get_pool(pool_id).read_account()?;
            account.budget.check_usage(account.total_usage).map_err(AttemptError::ServerBudget)?;
        }
        Ok(())
    }

    /// Fails if an ancestor's budget is exceeded. A completed ancestor has no supervisor to check that.
    pub fn check_ancestor_budgets(&mut self) -> AttemptResult<()> {
        self.check_server_budgets()?;
        for ancestor in &mut self.ancestors {
            if !ancestor.budget.is_set() {
                continue;
            }
            let own_usage = ancestor.run.read_record().map_or_default(|record| record.usage);
            let total_usage = own_usage + ancestor.descendants.refresh_totals()?.total_usage;
            if let Err(source) = ancestor.budget.check_usage(total_usage) {
                return Err(AttemptError::AncestorBudget {
                    ancestor_id: ancestor.run.get_id(),
                    source,
                });
            }
        }
        Ok(())
    }
}
