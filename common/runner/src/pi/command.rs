//! Builds pi's command line.

use std::fs;
use std::path::Path;

use sa_config::directories::get_pi_agent_directory;
use sa_config::is_builtin_extension;
use sa_config::project::{SkillCatalog, SkillScope};
use sa_config::tool_names::{READ_TOOLS, WRITE_TOOLS};
use sa_os::command::CommandSpec;
use sa_store::{AgentRequest, READ_ONLY_SHELL_TOOL, RunFile, SUBAGENT_TOOL};
use serde_json::Value;

use crate::command::{add_file_arg, add_path_args, create_agent_command};
use crate::instructions::append_run_instructions;
use crate::mcp::attached::AttachedServer;
use crate::mcp::grant::{McpToolPattern, list_mcp_servers};
use crate::mcp::{ATTACHED_FLAG, render_pi_extension};
use crate::pi::sandbox::render_sandbox_extension;
use crate::process::ProcessContext;
use crate::project_context::InstructionSource;

/// Returns whether pi and sa-native provide `tool` without an extension.
pub fn is_builtin_tool(tool: &str) -> bool {
    READ_TOOLS.contains(&tool) || WRITE_TOOLS.contains(&tool) || tool == READ_ONLY_SHELL_TOOL
}

/// Returns whether pi can load `extension`, as far as that is known without starting it.
pub fn is_loadable_extension(extension: &Path) -> bool {
    is_builtin_extension(extension) || extension.exists()
}

/// Returns a command that loads the extensions of `agent`, and no code of the checkout or of the user.
pub fn create_isolated_command(agent: &AgentRequest) -> CommandSpec {
    let mut command = create_agent_command(&agent.program);
    command.add_args(["--mode", "rpc"]);
    command.add_args(["--no-approve", "--no-extensions", "--no-prompt-templates", "--no-themes"]);
    add_path_args(&mut command, "--extension", &agent.extensions);
    command
}

pub fn build_command(context: &ProcessContext) -> sa_store::Result<CommandSpec> {
    let mut command = create_isolated_command(context.agent);
    let mut sections =
        Vec::from_iter(context.agent.appended_system_prompt.clone().or_else(read_user_prompt));
    if context.agent.project_context {
        sections.extend(add_project_args(&mut command, context));
    }
    let appended_prompt = (!sections.is_empty()).then(|| sections.join("\n\n"));
    add_session_args(&mut command, context, appended_prompt.as_deref())?;

    if let Some(server) = AttachedServer::from_request(context.request) {
        let script = render_pi_extension(&[&server.program, ATTACHED_FLAG]);
        let file = RunFile::Extension("sa-mcp.mjs");
        add_file_arg(&mut command, "--extension", context.run, file, &script)?;
    }

    let user_servers = list_mcp_servers(context.get_granted_tools());
    if user_servers.is_empty() {
        command.add_arg("--no-mcp");
    } else {
        command.add_args(["--extension", "builtin:mcp"]);
        let servers_json = Value::from_iter(user_servers).to_string();
        let script = include_str!("offer-mcp.js").replacen("SERVERS", &servers_json, 1);
        let file = RunFile::Extension("offer-mcp.mjs");
        add_file_arg(&mut command, "--extension", context.run, file, &script)?;
    }

    // Last, so that it sees the arguments of a call as the other extensions leave them.
    if let Some(script) = render_sandbox_extension(context) {
        let file = RunFile::Extension("sandbox.mjs");
        add_file_arg(&mut command, "--extension", context.run, file, &script)?;
    }
    Ok(command)
}

/// Adds the project's skills, which `--no-approve` hides. Returns the instructions that pi must not load itself.
fn add_project_args(command: &mut CommandSpec, context: &ProcessContext) -> Vec<String> {
    if context.agent.skills.is_none() {
        let catalog = SkillCatalog::load_installed(context.working_directory, SkillScope::Project);
        for skill in catalog.iter_skills() {
            command.add_arg("--skill").add_arg(&skill.path);
        }
    }

    match InstructionSource::from_context(context) {
        InstructionSource::Cli => Vec::new(),
        InstructionSource::Sections(sections) => {
            command.add_arg("--no-context-files");
            sections
        }
    }
}

/// pi ignores this file if `--append-system-prompt` is passed, which the run's instructions require.
fn read_user_prompt() -> Option<String> {
    fs::read_to_string(get_pi_agent_directory()?.join("APPEND_SYSTEM.md")).ok()
}

/// Adds the flags that pi and sa-native share. A resumed session restores few of them, so all are always passed.
pub fn add_session_args(
    command: &mut CommandSpec,
    context: &ProcessContext,
    appended_prompt: Option<&str>,
) -> sa_store::Result<()> {
    let ProcessContext { run, agent, .. } = context;

    // sa creates the file with mode 0600. pi would apply the umask.
    let session_path = run.get_file_path(RunFile::Conversation);
    if !session_path.exists() {
        run.write_file(RunFile::Conversation, b"")?;
    }
    if context.may_change_directory() {
        super::session::move_session(run, context.working_directory)?;
    }
    command.add_arg("--session").add_arg(session_path);
    command.add_arg("--tools").add_arg(list_tool_names(context).join(","));

    if let Some(model) = context.model {
        command.add_args(["--model", model]);
    }
    if let Some(level) = &agent.thinking {
        command.add_args(["--thinking", level]);
    }

    // These flags also accept text, but pi reads a text that happens to be a path as a file.
    if let Some(text) = &agent.system_prompt {
        add_file_arg(command, "--system-prompt", run, RunFile::SystemPrompt, text)?;
    }
    let text = append_run_instructions(appended_prompt, context.request);
    add_file_arg(command, "--append-system-prompt", run, RunFile::AppendedPrompt, &text)?;

    if !agent.project_context {
        command.add_arg("--no-context-files");
    }
    if let Some(skills) = &agent.skills {
        command.add_arg("--no-skills");
        add_path_args(command, "--skill", skills);
    }
    Ok(())
}

/// Returns the values for `--tools`, in which the tools of sa-mcp replace `subagent`.
fn list_tool_names(context: &ProcessContext) -> Vec<String> {
    let mut names = Vec::new();
    for tool in context.get_granted_tools().iter_tools() {
        if let Some(McpToolPattern { server, tool }) = McpToolPattern::from_name(tool) {
            // pi replaces `-` with `_` in the names of MCP tools.
            names.push(format!("mcp__{server}__{}", tool.unwrap_or("*")).replace('-', "_"));
        } else if tool == READ_ONLY_SHELL_TOOL {
            names.push("bash".to_owned());
        } else if tool != SUBAGENT_TOOL {
            names.push(tool.to_owned());
        }
    }
    if let Some(server) = AttachedServer::from_request(context.request) {
        names.extend(server.tool_names);
    }
    names
}
