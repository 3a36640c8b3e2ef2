//! Starts the agents of several calls with one invocation of sa-launch.

use sa_cli::client::launch::{LaunchAction, LaunchRequest, LaunchedRuns};
use sa_cli::launch::options::LaunchOptions;
use sa_cli::launch::workflow::WorkflowSettings;
use sa_cli::{Error, ErrorDetail, ErrorKind, Result};
use sa_os::command::ProcessGroup;

use crate::call::digest::format_call_tag;
use crate::call::planner::PlannedCall;
use crate::scheduler::pool::{AGENT_POOL_NAME, COMMAND_POOL_NAME};

/// Running agents may finish after the workflow's budget is reached, so each also gets that whole budget as its
/// own limit, which stops a looping agent. These minimums allow one normal answer under a very small budget.
const MIN_AGENT_COST_LIMIT: f64 = 1.0;
const MIN_AGENT_TOKEN_LIMIT: u64 = 100_000;

#[derive(Debug, thiserror::Error)]
#[error("{operation} needs the {tool} tool, which this workflow lacks; {hint}")]
struct MissingToolError {
    operation: String,
    tool: String,
    hint: &'static str,
}

pub enum BatchOutcome {
    Launched(LaunchedRuns),
    /// The options are invalid or not permitted, and no agent was started.
    Rejected(Error),
}

/// Starts an agent for each of `calls`, or for none.
pub fn launch_batch(calls: &[PlannedCall], settings: &WorkflowSettings) -> Result<BatchOutcome> {
    let action = LaunchAction::Batch {
        runs: calls.iter().map(|call| build_launch_options(call, settings)).collect(),
        is_delegated: settings.is_delegated,
        private_pool: None,
    };

    match LaunchRequest::new(action).submit_runs(ProcessGroup::Shared) {
        Ok(runs) => Ok(BatchOutcome::Launched(runs)),
        Err(error) if error.get_kind() == ErrorKind::Usage => {
            let operation = calls.iter().any(PlannedCall::is_command).then_some("runs.host()");
            Ok(BatchOutcome::Rejected(adapt_rejection(error, operation, settings)))
        }
        Err(error) => {
            Err(error.with_context("cannot launch agents").with_kind(ErrorKind::Internal))
        }
    }
}

fn build_launch_options(call: &PlannedCall, settings: &WorkflowSettings) -> LaunchOptions {
    let budget = settings.get_budget();
    let common_options = LaunchOptions {
        name: call.options.name.clone(),
        phase: call.options.phase.clone(),
        max_cost: budget.cost.map(|limit| limit.max(MIN_AGENT_COST_LIMIT)),
        max_tokens: budget.tokens.map(|limit| limit.max(MIN_AGENT_TOKEN_LIMIT)),
        jobs: settings.jobs,
        ..call.options.shared.clone()
    };
    if call.is_command() {
        // Without a call tag, no later attempt reuses the run.
        return LaunchOptions { pool: Some(COMMAND_POOL_NAME.to_owned()), ..common_options };
    }
    LaunchOptions {
        task: Some(call.options.task.clone()),
        tag: vec![format_call_tag(call.id.digest)],
        pool: Some(AGENT_POOL_NAME.to_owned()),
        total_cost: settings.max_cost,
        total_tokens: settings.max_tokens,
        ..common_options
    }
}

/// Adapts an error of sa-launch to the author of a script, who sees no batch and is not a calling agent.
/// `script_operation` replaces the flag that the error names.
fn adapt_rejection(
    mut error: Error,
    script_operation: Option<&str>,
    settings: &WorkflowSettings,
) -> Error {
    if let Some(ErrorDetail::MissingTool { operation, tool }) = error.get_detail().cloned() {
        let operation = script_operation.map_or(operation, String::from);
        let hint = if settings.is_delegated {
            "start a new one with write, which requires sa-mcp --write"
        } else {
            "start it with --write"
        };
        return Error::new_usage(MissingToolError { operation, tool, hint });
    }
    error.take_location();
    error
}

#[cfg(test)]
mod tests {
    use sa_cli::InputLocation;

    use super::*;

    fn format_rejection(error: Error) -> String {
        adapt_rejection(error, None, &WorkflowSettings::default()).to_string()
    }

    #[test]
    fn rejection_omits_batch_location() {
        let error = Error::new_usage("unknown model").with_location(InputLocation::Item(2));
        assert_eq!(format_rejection(error), "unknown model");
    }

    #[test]
    fn rejection_suggests_write_when_tool_is_missing() {
        let detail = ErrorDetail::MissingTool { operation: "--gate".into(), tool: "bash".into() };
        let message = format_rejection(Error::new_usage("denied").with_detail(detail));
        let expected =
            "--gate needs the bash tool, which this workflow lacks; start it with --write";
        assert_eq!(message, expected);
    }
}
