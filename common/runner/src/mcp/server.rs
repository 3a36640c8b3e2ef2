//! The names and tool lists that sa-mcp shares with the runners that attach it.

use sa_store::{Request, SUBAGENT_TOOL};
use serde_json::Value;

/// The agent sees each tool of sa-mcp as `mcp__sa__TOOL`.
pub const SERVER_NAME: &str = "sa";
/// The flag with which a runner starts sa-mcp. The run's request then determines its tools and grant.
pub const ATTACHED_FLAG: &str = "--attached";

/// The tools that `--intercom` adds.
pub const INTERCOM_TOOLS: [&str; 4] =
    ["ask_parent", "notify_parent", "send_agent_message", "poll_agent_messages"];
/// The tools that granting `subagent` adds.
pub const DELEGATION_TOOLS: [&str; 8] =
    ["launch", "wait", "status", "steer", "reply", "stop", "agents", "workflow"];

/// Returns the tools that sa-mcp serves to the agent of `request`.
pub fn get_served_tools(request: &Request) -> Vec<&'static str> {
    let mut tools = Vec::new();
    if request.remaining_depth > 0 && request.grant.get_explicit_tools().has_tool(SUBAGENT_TOOL) {
        tools.extend(DELEGATION_TOOLS);
    }
    if request.intercom {
        tools.extend(INTERCOM_TOOLS);
    }
    tools
}

/// Returns the source of a pi extension that starts the MCP server `command` and registers its tools. pi's
/// built-in MCP client would start the user's servers too, and cannot start a turn on a notification.
pub fn render_pi_extension(command: &[&str]) -> String {
    let command_json = Value::from(command).to_string();
    include_str!("pi-extension.js").replacen("COMMAND", &command_json, 1)
}

/// Returns the `command` from which any version of [`render_pi_extension`] has produced `source_code`.
pub fn parse_pi_extension(source_code: &str) -> Option<Vec<String>> {
    let (_, command_json) = source_code.split_once("const [program, ...options] = ")?;
    serde_json::Deserializer::from_str(command_json).into_iter().next()?.ok()
}
