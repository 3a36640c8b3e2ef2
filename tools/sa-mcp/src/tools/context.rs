//! The state that a tool can access during one request.

use std::num::NonZeroU32;

use sa_cli::client::launch::{ClientRequest, LaunchRequest, LaunchedRuns};
use sa_cli::{Error, Result};
use sa_config::Config;
use sa_os::command::ProcessGroup;
use sa_store::ClientRecord;
use serde_json::Value;

use super::error::ToolError;
use super::progress::ProgressReporter;
use crate::jsonrpc::CancellationToken;
use crate::notifier::Notifier;
use crate::session::{Conversation, Session};

pub struct ToolContext<'a> {
    pub session: &'a Session,
    pub conversation: &'a Conversation,
    /// The current model of a pi parent.
    pub parent_model: Option<String>,
    pub notifier: &'a Notifier,
    pub cancellation: &'a CancellationToken,
    /// Set if the client has requested progress notifications.
    pub progress_token: Option<Value>,
}

impl ToolContext<'_> {
    pub fn create_progress_reporter(&self) -> ProgressReporter {
        ProgressReporter::new(self.progress_token.clone())
    }

    /// Submits `request` under the session's tool restriction and budget. `jobs` is the call's argument.
    /// Cancellation does not interrupt it, so a launch is never left incomplete.
    pub fn launch_runs(
        &self,
        mut request: LaunchRequest,
        jobs: Option<NonZeroU32>,
    ) -> Result<LaunchedRuns> {
        request.caller_tools = self.session.caller_tools.clone();
        request.client = Some(self.build_client_request(jobs)?);
        let launched_runs = request.submit_runs(ProcessGroup::Supervised)?;
        self.notifier.request_check();
        Ok(launched_runs)
    }

    /// Describes the parent for a launch or a resume. Fails if the server's budget is exhausted.
    pub fn build_client_request(&self, jobs: Option<NonZeroU32>) -> Result<ClientRequest> {
        let budget = self.session.budget;
        if let Some(budget) = budget {
            budget.check_remaining_cost(&self.session.store)?;
        }

        let record = ClientRecord {
            conversation_id: self.conversation.id,
            model: self.parent_model.clone(),
            budget_pool_id: budget.map(|budget| budget.pool_id),
        };
        Ok(ClientRequest { record, total_cost: budget.map(|budget| budget.max_cost), jobs })
    }

    /// Rejects a call's `max_cost` that is above the server's or the config's.
    pub fn check_max_cost(&self, max_cost: Option<f64>) -> Result<()> {
        let Some(max_cost) = max_cost else { return Ok(()) };
        let configured_limit = Config::load_file().map_err(Error::new_usage)?.max_cost.to_dollars();
        let server_limit = self.session.budget.map(|budget| budget.max_cost);

        match configured_limit.into_iter().chain(server_limit).reduce(f64::min) {
            Some(limit) if max_cost > limit => {
                Err(ToolError::CostAboveLimit { max_cost, limit }.into())
            }
            _ => Ok(()),
        }
    }
}
