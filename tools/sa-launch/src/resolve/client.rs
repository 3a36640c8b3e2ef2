//! The rules for a run that a parent agent launches or resumes through sa-mcp.

use sa_cli::{Error, Result};
use sa_store::{ClientRecord, RunKind};

use crate::resolve::context::LaunchContext;
use crate::resolve::inputs::RunInputs;
use crate::resolve::pool::{find_configured_pool, get_default_pool_size, read_jobs_variable};

/// The parent's model reads these, so they name the arguments of its tools.
#[derive(Debug, thiserror::Error)]
enum ClientLimitError {
    #[error("{argument} {value} exceeds the limit of {limit}; a call can only lower a limit")]
    AboveDefault { argument: &'static str, value: u64, limit: u64 },
    #[error("jobs cannot be set, because all runs queue in the user's pool '{pool_name}'; omit it")]
    JobsInConfiguredPool { pool_name: String },
}

impl From<ClientLimitError> for Error {
    fn from(error: ClientLimitError) -> Self {
        Self::new_usage(error)
    }
}

/// Returns the client of the run's next attempt.
pub fn resolve_client(inputs: RunInputs) -> Result<Option<Box<ClientRecord>>> {
    let Some(client) = &inputs.context.invocation.client else {
        // No option raises a server's budget, so it does not apply to a resume by another tool.
        let mut previous_client = inputs.defaults.record.client.clone();
        if let Some(previous_client) = &mut previous_client {
            previous_client.budget_pool_id = None;
        }
        return Ok(previous_client);
    };

    if let Some(jobs) = client.jobs {
        check_job_count(inputs, jobs.get())?;
    }
    if inputs.defaults.previous.is_none()
        && let Some(timeout) = inputs.options.timeout
        && let Some(default_timeout) = inputs.defaults.limits.timeout
    {
        check_limit("timeout_seconds", timeout.as_secs(), default_timeout.as_secs())?;
    }
    Ok(Some(Box::new(client.record.clone())))
}

/// Returns the model of the pi conversation that requested this launch, directly or through a workflow.
pub fn find_parent_model(context: &LaunchContext) -> Option<&str> {
    if let Some(client) = &context.invocation.client {
        return client.record.model.as_deref();
    }
    let mut callers = context.get_ancestry().iter().take_while(|run| run.kind != RunKind::Agent);
    callers.find_map(|run| run.client.as_ref()?.model.as_deref())
}

fn check_job_count(inputs: RunInputs, job_count: u32) -> Result<()> {
    let config = &inputs.context.config;
    // The agents of a workflow always have their own pool.
    if inputs.get_kind() != RunKind::Workflow
        && let Some(pool_name) = find_configured_pool(config)
    {
        return Err(ClientLimitError::JobsInConfiguredPool { pool_name }.into());
    }

    let default_count = read_jobs_variable()?.map_or(get_default_pool_size(config), u32::from);
    check_limit("jobs", job_count.into(), default_count.into())
}

fn check_limit(argument: &'static str, value: u64, limit: u64) -> Result<()> {
    if value > limit {
        return Err(ClientLimitError::AboveDefault { argument, value, limit }.into());
    }
    Ok(())
}
