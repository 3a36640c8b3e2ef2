//! The `steer`, `reply` and `stop` tools, which act on existing runs.

use sa_cli::Result;
use sa_cli::render::parent_report::{MAX_REPORT_BYTES, RunReport, format_reports};
use sa_runs::messaging::question::send_reply;
use sa_runs::stop::stop_runs;
use sa_store::{MessageTiming, Run, RunId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::check_message_text;
use super::context::ToolContext;
use super::definition::{Tool, ToolDefinition, ToolEffect};
use super::error::ToolError;
use super::result::ToolResult;
use super::run_reports::take_own_notification;
use super::steering::{FailedRunPolicy, steer_run};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SteerTool {
    /// An id or a name
    run: String,
    message: String,
    /// Defer the message until the agent has finished its work
    #[serde(default)]
    follow_up: bool,
    /// Continue the run even though it failed or was stopped
    #[serde(default)]
    resume: bool,
}

impl Tool for SteerTool {
    const NAME: &str = "steer";

    fn build_definition(context: &ToolContext) -> ToolDefinition {
        let description = "Send a message to an agent. A running one receives it after its current step. A \
                           completed one resumes its conversation; use wait for the new answer.";
        let effect = ToolEffect::from_child_permissions(context.session);
        ToolDefinition::new::<Self>(effect, description)
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        check_message_text("message", &self.message)?;
        let run = context.conversation.own_runs.find_run(&self.run)?;
        let timing = if self.follow_up { MessageTiming::FollowUp } else { MessageTiming::Steer };
        let policy = if self.resume { FailedRunPolicy::Resume } else { FailedRunPolicy::Reject };
        Ok(ToolResult::from_text(steer_run(context, &run, timing, &self.message, policy)?))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplyTool {
    /// The id or name of the run that asks
    run: String,
    message: String,
}

impl Tool for ReplyTool {
    const NAME: &str = "reply";

    fn build_definition(context: &ToolContext) -> ToolDefinition {
        let effect = ToolEffect::from_child_permissions(context.session);
        ToolDefinition::new::<Self>(effect, "Answer a run's question.")
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        check_message_text("message", &self.message)?;
        let run = context.conversation.own_runs.find_run(&self.run)?;
        context.session.caller.require_control(&run)?;

        send_reply(&run, &self.message)?;
        let run_id = run.get_id();
        Ok(ToolResult::from_text(format!("Run {run_id} has received your reply and continues.")))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopTool {
    /// Ids or names
    runs: Vec<String>,
}

impl Tool for StopTool {
    const NAME: &str = "stop";

    fn build_definition(_: &ToolContext) -> ToolDefinition {
        ToolDefinition::new::<Self>(ToolEffect::Destructive, "Stop runs and their descendants.")
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        let session = context.session;
        let runs = context.conversation.own_runs.find_runs(&self.runs)?;

        let ancestry_ids = session.caller.get_ancestry_ids();
        for run in &runs {
            if ancestry_ids.contains(&run.get_id()) {
                return Err(ToolError::StopOfAncestor { run_id: run.get_id() }.into());
            }
            session.caller.require_control(run)?;
        }

        let run_ids: Vec<RunId> = runs.iter().map(Run::get_id).collect();
        stop_runs(&session.store, &run_ids)?;

        let notification_lock = session.store.defer_notifications();
        let mut result = ToolResult::default();
        let mut reports = Vec::new();
        for run in &runs {
            let record = run.read_record()?;
            // A calling run needs no notification about a child that it has stopped itself.
            if let Some(lock) = &notification_lock {
                lock.mark_notified(&record);
            }
            let notification = take_own_notification(context, run, &record);
            result.usage += notification.usage;
            reports.push(RunReport::with_content(run, &record, &notification));
        }
        result.text = format_reports(reports, MAX_REPORT_BYTES);
        Ok(result)
    }
}
