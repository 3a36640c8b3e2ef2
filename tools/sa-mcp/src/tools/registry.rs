//! The table of all tools, and the dispatch of a call by name.

use sa_cli::Result;
use sa_runner::mcp::DELEGATION_TOOLS;
use serde_json::Value;

use super::agents::AgentsTool;
use super::arguments::{RawArguments, parse_arguments};
use super::context::ToolContext;
use super::control::{ReplyTool, SteerTool, StopTool};
use super::definition::{Tool, ToolDefinition};
use super::intercom::{AskParentTool, NotifyParentTool, PollMailTool, SendMailTool};
use super::launch::LaunchTool;
use super::result::ToolResult;
use super::status::StatusTool;
use super::wait::WaitTool;
use super::workflow::WorkflowTool;
use crate::session::Session;

const TOOLS: &[RegisteredTool] = &[
    RegisteredTool::new::<LaunchTool>(),
    RegisteredTool::new::<WaitTool>(),
    RegisteredTool::new::<StatusTool>(),
    RegisteredTool::new::<SteerTool>(),
    RegisteredTool::new::<ReplyTool>(),
    RegisteredTool::new::<StopTool>(),
    RegisteredTool::new::<AgentsTool>(),
    RegisteredTool::new::<WorkflowTool>(),
    RegisteredTool::new::<AskParentTool>(),
    RegisteredTool::new::<NotifyParentTool>(),
    RegisteredTool::new::<SendMailTool>(),
    RegisteredTool::new::<PollMailTool>(),
];

/// A [`Tool`] with its type erased.
pub struct RegisteredTool {
    name: &'static str,
    build_definition: fn(&ToolContext) -> ToolDefinition,
    execute_call: fn(RawArguments, &ToolContext) -> Result<ToolResult>,
}

impl RegisteredTool {
    const fn new<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            build_definition: T::build_definition,
            execute_call: |arguments, context| {
                parse_arguments::<T>(arguments)?.execute_call(context)
            },
        }
    }

    /// Runs the tool. An error becomes a result, so that the model can correct its call.
    pub fn call_tool(&self, context: &ToolContext, arguments: RawArguments) -> ToolResult {
        // The result of a delegation tool may report any child, and a notification would duplicate that.
        let is_delegation_tool = DELEGATION_TOOLS.contains(&self.name);
        let _pause_guard = is_delegation_tool.then(|| context.notifier.pause_notifications());

        match (self.execute_call)(arguments, context) {
            Ok(result) => result,
            Err(error) => ToolResult::from_error(&context.session.explain_missing_tool(error)),
        }
    }
}

pub fn find_served_tool(session: &Session, name: &str) -> Option<&'static RegisteredTool> {
    iter_served_tools(session).find(|tool| tool.name == name)
}

pub fn list_tool_definitions(context: &ToolContext) -> Vec<Value> {
    let served_tools = iter_served_tools(context.session);
    served_tools.map(|tool| (tool.build_definition)(context).into_json()).collect()
}

fn iter_served_tools(session: &Session) -> impl Iterator<Item = &'static RegisteredTool> {
    TOOLS.iter().filter(|tool| session.served_tools.contains(&tool.name))
}

#[cfg(test)]
mod tests {
    use sa_runner::mcp::INTERCOM_TOOLS;

    use super::*;

    #[test]
    fn table_lists_exactly_the_tools_that_runners_allow() {
        let names: Vec<&str> = TOOLS.iter().map(|tool| tool.name).collect();
        assert_eq!(names, [&DELEGATION_TOOLS[..], &INTERCOM_TOOLS].concat());
    }
}
