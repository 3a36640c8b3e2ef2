//! The `agents` tool, which lists the agents that the parent may launch.

use std::env;

use sa_cli::terminal::truncate_line;
use sa_cli::{Error, Result};
use sa_config::{AgentCatalog, AgentDefinition};
use sa_runs::authorization::Caller;
use schemars::JsonSchema;
use serde::Deserialize;

use super::context::ToolContext;
use super::definition::{Tool, ToolDefinition, ToolEffect};
use super::result::ToolResult;

const MAX_LINE_CHARS: usize = 400;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentsTool {
    /// Skip this many
    #[serde(default)]
    offset: usize,
}

impl Tool for AgentsTool {
    const NAME: &str = "agents";

    fn build_definition(_: &ToolContext) -> ToolDefinition {
        let description = "List the agents that you can launch by name, with their tools.";
        ToolDefinition::new::<Self>(ToolEffect::ReadOnly, description)
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        let working_directory = env::current_dir()
            .map_err(|error| Error::from_io("get the working directory", error))?;
        let catalog =
            AgentCatalog::scan_directories(&working_directory).map_err(Error::new_usage)?;

        let mut lines = Vec::new();
        for entry in catalog.load_entries() {
            if let Ok(agent) = &entry.definition
                && entry.missing_trust.is_none()
                && can_launch(&context.session.caller, agent)
            {
                lines.push(format_agent_line(&entry.name, agent));
            }
        }

        let remaining_lines = lines.get(self.offset..).unwrap_or_default();
        if remaining_lines.is_empty() {
            return Ok(ToolResult::from_text("There are no more agents."));
        }
        Ok(ToolResult::from_lines(remaining_lines, |shown_count| {
            format!("To continue, call again with offset {}.", self.offset + shown_count)
        }))
    }
}

/// Predicts the permission checks of sa-launch, so that the list omits agents that it would reject.
fn can_launch(caller: &Caller, agent: &AgentDefinition) -> bool {
    if agent.is_manual {
        return false;
    }
    let executes_code =
        agent.is_external() || agent.launcher.is_some() || !agent.extensions.is_empty();
    if executes_code && !caller.has_tool("bash") {
        return false;
    }
    if agent.output_path.is_some() && !caller.has_tool("write") {
        return false;
    }
    caller.can_delegate(&agent.get_granted_tools().into_iter().collect())
}

fn format_agent_line(name: &str, agent: &AgentDefinition) -> String {
    let tool_list = agent.get_granted_tools().join(", ");
    truncate_line(&format!("{name} [{tool_list}]: {}", agent.description), MAX_LINE_CHARS)
}
