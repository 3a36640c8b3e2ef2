//! The pool in which a workflow's agents queue. It enforces `--jobs`, and the budget for queued agents.

use sa_cli::Result;
use sa_cli::launch::workflow::WorkflowSettings;
use sa_store::{PoolId, Run, Store};

/// A pool's name is scoped to the parent run, so each workflow has its own pool.
pub const AGENT_POOL_NAME: &str = "agents";
/// The commands of `runs.host()` cost nothing, so their pool has no budget.
pub const COMMAND_POOL_NAME: &str = "commands";

/// Applies the `settings` of a new attempt to the pool of `workflow`.
pub fn reconfigure_pool(workflow: &Run, settings: &WorkflowSettings) -> Result<()> {
    let pool_id = PoolId::from_name(Some(workflow.get_id()), AGENT_POOL_NAME);
    let pool = Store::from_run(workflow).get_pool(pool_id);

    // The pool has counted usage only during the attempts that had a budget.
    if settings.get_budget().is_set() {
        pool.set_total_usage(workflow.get_descendants().read_total_usage()?)?;
    }
    // A launch also sets the limits, but an attempt that only reattaches to queued agents launches nothing.
    pool.set_limits(settings.jobs.map(u32::from), settings.get_budget_overrides())?;
    Ok(())
}
