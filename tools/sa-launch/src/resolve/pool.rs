//! Selects a run's pool, and collects the changes that the invocation makes to its pools.

use std::collections::HashMap;
use std::num::NonZeroU32;

use sa_cli::Result;
use sa_config::Config;
use sa_model::Budget;
use sa_os::environment;
use sa_store::{PoolId, RunId, Store};

use crate::invocation::Invocation;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;

const DEFAULT_POOL_SIZE: u32 = 8;

/// The limits that a launch sets on its pool. An unset field leaves the pool's value unchanged.
#[derive(Clone, Copy, Default)]
pub struct PoolSettings {
    pub size: Option<u32>,
    pub budget: Budget,
}

pub struct PoolAssignment {
    /// `None` if the run starts without queueing.
    pub pool_id: Option<PoolId>,
    /// `None` unless the user named the pool.
    pub pool_name: Option<String>,
    pub settings: PoolSettings,
}

struct SelectedPool {
    id: PoolId,
    name: Option<String>,
}

pub fn get_default_pool_size(config: &Config) -> u32 {
    config.jobs.map_or(DEFAULT_POOL_SIZE, u32::from)
}

/// Returns the name of the pool that `SA_POOL` or the config selects.
pub(super) fn find_configured_pool(config: &Config) -> Option<String> {
    environment::get_text(environment::SA_POOL).or_else(|| config.pool.clone())
}

pub struct PoolPlanner {
    /// The pool of `--each` and `--batch`. The leading NUL keeps it distinct from every `--pool` argument.
    private_pool_name: String,
    pending_settings: HashMap<PoolId, PoolSettings>,
}

impl PoolPlanner {
    pub fn new(invocation: &Invocation) -> Self {
        let suffix =
            invocation.private_pool.clone().unwrap_or_else(|| RunId::generate_random().to_string());

        let mut pending_settings = HashMap::new();
        if let Some(client) = &invocation.client
            && let Some(pool_id) = client.record.budget_pool_id
        {
            let budget = Budget { cost: client.total_cost, tokens: None };
            pending_settings.insert(pool_id, PoolSettings { budget, ..PoolSettings::default() });
        }
        Self { private_pool_name: format!("\0{suffix}"), pending_settings }
    }

    pub(super) fn assign_pool(&mut self, inputs: RunInputs) -> Result<PoolAssignment> {
        let options = inputs.options;
        let settings = PoolSettings {
            size: options.jobs.or(read_jobs_variable()?).map(u32::from),
            budget: Budget { cost: options.total_cost, tokens: options.total_tokens },
        };

        let selected_pool = self.select_nondefault_pool(inputs);
        let mut pool_id = selected_pool.as_ref().map(|pool| pool.id);
        if pool_id.is_none() && settings.budget.is_set() {
            return Err(ResolveError::TotalWithoutPool.into());
        }
        // A caller that waits for one run, as make does, schedules its runs itself.
        let is_queued = !inputs.context.invocation.should_wait || options.jobs.is_some();
        if pool_id.is_none() && is_queued {
            pool_id = Some(PoolId::from_default_name(inputs.defaults.record.parent_id));
        }

        if let Some(pool_id) = pool_id
            && (settings.size.is_some() || settings.budget.is_set())
        {
            // A later line of a batch changes only the fields that it sets.
            let pending = self.pending_settings.entry(pool_id).or_default();
            pending.size = settings.size.or(pending.size);
            pending.budget.cost = settings.budget.cost.or(pending.budget.cost);
            pending.budget.tokens = settings.budget.tokens.or(pending.budget.tokens);
        }
        Ok(PoolAssignment {
            pool_id,
            pool_name: selected_pool.and_then(|pool| pool.name),
            settings,
        })
    }

    /// Tries `--pool`, the previous attempt's pool, `SA_POOL`, the config and the private pool, in that order.
    fn select_nondefault_pool(&self, inputs: RunInputs) -> Option<SelectedPool> {
        let RunInputs { context, options, defaults, .. } = inputs;
        let to_pool_id = |name: &str| PoolId::from_name(defaults.record.parent_id, name);

        if let Some(name) = &options.pool {
            return Some(SelectedPool { id: to_pool_id(name), name: Some(name.clone()) });
        }
        if let Some(pool_id) = defaults.record.pool_id
            && pool_id != PoolId::from_default_name(defaults.record.parent_id)
        {
            return Some(SelectedPool { id: pool_id, name: defaults.record.pool_name.clone() });
        }
        if let Some(name) = find_configured_pool(&context.config) {
            return Some(SelectedPool { id: to_pool_id(&name), name: Some(name) });
        }
        context
            .invocation
            .has_item_list()
            .then(|| SelectedPool { id: to_pool_id(&self.private_pool_name), name: None })
    }

    /// Returns the changes that the items so far make to the budget of `pool_id`.
    pub(super) fn get_budget_overrides(&self, pool_id: PoolId) -> Budget {
        self.pending_settings.get(&pool_id).map_or_default(|settings| settings.budget)
    }

    /// Writes the collected settings to the store.
    pub fn apply_settings(&self, store: &Store) -> Result<()> {
        for (&pool_id, settings) in &self.pending_settings {
            store.get_pool(pool_id).set_limits(settings.size, settings.budget)?;
        }
        Ok(())
    }
}

pub(super) fn read_jobs_variable() -> Result<Option<NonZeroU32>, ResolveError> {
    let Some(value) = environment::get_text(environment::SA_JOBS) else { return Ok(None) };
    match value.trim().parse() {
        Ok(job_count) => Ok(Some(job_count)),
        Err(_) => Err(ResolveError::InvalidJobsVariable { value }),
    }
}
