//! The `wait` tool, which selects the runs to wait for.

use std::time::Duration;

use sa_cli::Result;
use sa_runs::deadlock::check_self_wait;
use sa_store::{Run, RunId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::context::ToolContext;
use super::definition::{Tool, ToolDefinition, ToolEffect};
use super::error::ToolError;
use super::result::ToolResult;
use super::run_wait::{RunWait, WaitCondition};
use crate::session::MAX_RUN_COUNT;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WaitTool {
    /// Ids or names; by default, all of yours whose end was not reported yet
    runs: Vec<String>,
    /// Return when the first one ends
    any: bool,
    /// Return after this long at most; omit it to wait until they end
    timeout_seconds: Option<u32>,
    /// Continue one run's answer from this byte
    offset: u64,
}

impl Tool for WaitTool {
    const NAME: &str = "wait";

    fn build_definition(_: &ToolContext) -> ToolDefinition {
        let description = "Wait for runs and return their answers. It returns early when one has a question \
                           for you. If it reports that they are still running, call it again.";
        ToolDefinition::new::<Self>(ToolEffect::ReadOnly, description)
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        let session = context.session;
        let own_runs = &context.conversation.own_runs;
        let runs = own_runs.find_runs(&self.runs)?;
        if self.offset > 0 && runs.len() != 1 {
            return Err(ToolError::OffsetWithoutSingleRun { run_count: runs.len() }.into());
        }

        let mut run_ids: Vec<RunId> = if runs.is_empty() {
            own_runs.read_unreported_records()?.iter().map(|record| record.id).collect()
        } else {
            runs.iter().map(Run::get_id).collect()
        };
        if run_ids.is_empty() {
            return Ok(ToolResult::from_text("You have no run left to wait for."));
        }

        let mut footer = String::new();
        if run_ids.len() > MAX_RUN_COUNT {
            let omitted_count = run_ids.len() - MAX_RUN_COUNT;
            footer = format!("You have {omitted_count} more runs; wait again for those.");
            run_ids.truncate(MAX_RUN_COUNT);
        }
        check_self_wait(&session.store, &session.caller, &run_ids)?;

        let wait = RunWait {
            run_ids,
            condition: if self.any { WaitCondition::AnyEnded } else { WaitCondition::AllEnded },
            timeout: self.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            answer_offset: self.offset,
            footer,
        };
        wait.wait_for_result(context)
    }
}
