//! sa-mcp, and agents as parents.

mod agent_clis;
pub mod client;
mod control_tools;
mod conversations;
mod delegation;
mod grant;
mod launch_tool;
mod limits;
mod parents;
mod pi_commands;
mod pi_extension;
mod protocol;
mod tool_definitions;
mod wait_tool;
mod workflow_tool;

use client::{McpClient, parse_complete_lines};
use sa_tests::*;

use crate::support::{assert_contains_all, format_tool_call};

fn count_runs(env: &TestEnvironment) -> usize {
    env.run_command("sa-status", ["--all", "-q"]).assert_success().get_lines().len()
}
