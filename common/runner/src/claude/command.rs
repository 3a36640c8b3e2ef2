//! Builds Claude Code's command line.

use std::collections::BTreeMap;

use sa_config::project::{InstructionLoader, SkillCatalog};
use sa_os::command::CommandSpec;
use sa_store::{READ_ONLY_SHELL_TOOL, RunFile, ToolSet};
use serde::Serialize;

use crate::claude::project::{format_read_rule, read_deny_rules};
use crate::claude::sandbox::{SandboxOverrides, list_allow_rules, list_hiding_rules};
use crate::command::{add_file_arg, add_path_args, create_agent_command};
use crate::instructions::append_run_instructions;
use crate::mcp::attached::{AttachedServer, MAX_CALL_TIMEOUT};
use crate::mcp::grant::{is_mcp_tool, list_mcp_servers};
use crate::mcp::{ATTACHED_FLAG, SERVER_NAME};
use crate::process::ProcessContext;
use crate::project_context::{load_offered_skills, read_named_skills};

struct BuiltinTool {
    sa_name: &'static str,
    claude_name: &'static str,
    /// Whether it must be in `--allowedTools`. A file tool that is listed there can leave the working directory.
    needs_approval: bool,
}

const BUILTIN_TOOLS: [BuiltinTool; 9] = [
    BuiltinTool { sa_name: "read", claude_name: "Read", needs_approval: false },
    BuiltinTool { sa_name: "grep", claude_name: "Grep", needs_approval: false },
    BuiltinTool { sa_name: "find", claude_name: "Glob", needs_approval: false },
    BuiltinTool { sa_name: "bash", claude_name: "Bash", needs_approval: true },
    BuiltinTool { sa_name: READ_ONLY_SHELL_TOOL, claude_name: "Bash", needs_approval: true },
    BuiltinTool { sa_name: "edit", claude_name: "Edit", needs_approval: false },
    BuiltinTool { sa_name: "write", claude_name: "Write", needs_approval: false },
    BuiltinTool { sa_name: "web_search", claude_name: "WebSearch", needs_approval: true },
    BuiltinTool { sa_name: "web_fetch", claude_name: "WebFetch", needs_approval: true },
];

const DISABLING_VARIABLES: [&str; 5] = [
    // A background task starts an unrequested turn when it ends.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    // Auto memory writes notes to the user's home directory.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    // The remapping replaces a requested older model with a newer one.
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP",
    // After a refusal, these would answer with another model, or without the refused part.
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK",
    "CLAUDE_CODE_DISABLE_REFUSAL_RETRY",
];

/// The value of `--settings`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SettingsOverrides<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allowed_mcp_servers: Vec<AllowedServer<'a>>,
    permissions: PermissionOverrides,
    #[serde(flatten)]
    sandbox: Option<SandboxOverrides>,
}

#[derive(Serialize)]
struct PermissionOverrides {
    /// Added to the user's rules, as is `deny`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allow: Vec<String>,
    deny: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AllowedServer<'a> {
    server_name: &'a str,
}

/// The value of `--mcp-config`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct McpConfig<'a> {
    mcp_servers: BTreeMap<&'static str, McpServerConfig<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct McpServerConfig<'a> {
    command: &'a str,
    args: [&'static str; 1],
    #[serde(rename = "timeout")]
    timeout_ms: i32,
    always_load: bool,
}

/// Returns whether Claude Code has an equivalent of the tool that sa calls `tool`.
pub fn is_builtin_tool(tool: &str) -> bool {
    BUILTIN_TOOLS.iter().any(|builtin| builtin.sa_name == tool)
}

pub fn build_command(
    context: &ProcessContext,
    instruction_loader: Option<&mut InstructionLoader>,
) -> sa_store::Result<CommandSpec> {
    let mut command = create_agent_command(&context.agent.program);
    command.add_args(["-p", "--input-format", "stream-json", "--output-format", "stream-json"]);
    command.add_args(["--verbose", "--include-partial-messages", "--disable-slash-commands"]);
    // The user's settings contain the login. The checkout's can run hooks, key helpers and MCP servers.
    command.add_args(["--setting-sources", "user"]);

    let attached_server = AttachedServer::from_request(context.request);
    add_permission_args(&mut command, context.get_granted_tools(), attached_server.as_ref());
    add_mcp_args(&mut command, context.get_granted_tools(), attached_server.as_ref());
    let skills = load_offered_skills(context);
    add_settings_arg(&mut command, context, attached_server.as_ref(), &skills)?;
    add_session_args(&mut command, context);
    add_model_args(&mut command, context);
    add_context_args(&mut command, context, instruction_loader, &skills)?;

    for name in DISABLING_VARIABLES {
        command.set_variable(name, "1");
    }
    command.remove_variable("CLAUDECODE");
    Ok(command)
}

fn add_permission_args(
    command: &mut CommandSpec,
    granted_tools: &ToolSet,
    attached_server: Option<&AttachedServer>,
) {
    let mut available_tools = Vec::new();
    let mut approved_tools = Vec::new();
    for tool in BUILTIN_TOOLS.iter().filter(|tool| granted_tools.has_tool(tool.sa_name)) {
        available_tools.push(tool.claude_name);
        if tool.needs_approval {
            approved_tools.push(tool.claude_name);
        }
    }
    approved_tools.extend(granted_tools.iter_tools().filter(|tool| is_mcp_tool(tool)));
    if let Some(server) = attached_server {
        approved_tools.extend(server.tool_names.iter().map(String::as_str));
    }

    let allows_edits = granted_tools.has_tool("edit") || granted_tools.has_tool("write");
    let permission_mode = if allows_edits { "acceptEdits" } else { "dontAsk" };
    command.add_args(["--permission-prompts", "none", "--permission-mode", permission_mode]);
    command.add_arg("--tools").add_arg(available_tools.join(","));
    command.add_arg("--allowedTools").add_arg(approved_tools.join(","));
}

fn add_mcp_args(
    command: &mut CommandSpec,
    granted_tools: &ToolSet,
    attached_server: Option<&AttachedServer>,
) {
    if list_mcp_servers(granted_tools).is_empty() {
        command.add_arg("--strict-mcp-config");
    }

    if let Some(server) = attached_server {
        let server_config = McpServerConfig {
            command: &server.program,
            args: [ATTACHED_FLAG],
            timeout_ms: MAX_CALL_TIMEOUT,
            always_load: true,
        };
        let config = McpConfig { mcp_servers: BTreeMap::from([(SERVER_NAME, server_config)]) };
        command.add_arg(format!("--mcp-config={}", format_json(&config)));
    }
}

/// Adds the MCP servers that may start, and the deny rules of the checkout's settings, which are otherwise not read.
fn add_settings_arg(
    command: &mut CommandSpec,
    context: &ProcessContext,
    attached_server: Option<&AttachedServer>,
    skills: &SkillCatalog,
) -> sa_store::Result<()> {
    let mut server_names = Vec::from_iter(list_mcp_servers(context.get_granted_tools()));
    if !server_names.is_empty() && attached_server.is_some() {
        server_names.push(SERVER_NAME);
    }
    let servers = server_names.into_iter().map(|server_name| AllowedServer { server_name });

    let checkout = match &context.request.worktree {
        Some(worktree) => worktree.get_working_directory(&worktree.repository),
        None => context.working_directory.to_owned(),
    };
    let mut deny = read_deny_rules(context.working_directory, &checkout)?;
    deny.extend(list_hiding_rules(context));

    let mut allow = list_allow_rules(context);
    allow.extend(skills.iter_skills().map(|skill| format_read_rule(&skill.readable_root)));

    let permissions = PermissionOverrides { allow, deny };
    let sandbox = context.sandbox.map(SandboxOverrides::from_sandbox);
    if let Some(overrides) = &sandbox {
        overrides.set_variables(command);
    }
    let settings =
        SettingsOverrides { allowed_mcp_servers: servers.collect(), permissions, sandbox };
    command.add_arg("--settings").add_arg(format_json(&settings));
    Ok(())
}

fn add_session_args(command: &mut CommandSpec, context: &ProcessContext) {
    let forked_transcript = context.run.get_file_path(RunFile::Conversation);
    if let Some(session_id) = &context.record.session_id {
        command.add_args(["--resume", session_id]);
    } else if forked_transcript.exists() {
        command.add_arg("--resume").add_arg(forked_transcript).add_arg("--fork-session");
    }
}

fn add_model_args(command: &mut CommandSpec, context: &ProcessContext) {
    if let Some(model) = context.model {
        command.add_arg(format!("--model={model}"));
    }
    if let Some(level) = &context.agent.thinking {
        command.add_args(match level.as_str() {
            "off" => ["--thinking", "disabled"],
            "minimal" => ["--effort", "low"],
            effort => ["--effort", effort],
        });
    }
}

/// Adds the system prompts and the extra directories.
///
/// sa supplies the project's instructions and the skills as text. Claude Code loads them only together with the
/// checkout's settings, and would run the hooks and inline commands of a skill.
fn add_context_args(
    command: &mut CommandSpec,
    context: &ProcessContext,
    instruction_loader: Option<&mut InstructionLoader>,
    skills: &SkillCatalog,
) -> sa_store::Result<()> {
    let ProcessContext { run, agent, .. } = context;

    // With a snapshot, a fork would keep the system prompt of its source.
    command.add_args(["--system-prompt-snapshot", "off"]);
    if let Some(text) = &agent.system_prompt {
        add_file_arg(command, "--system-prompt-file", run, RunFile::SystemPrompt, text)?;
    }
    let mut sections = read_named_skills(agent)?;
    if let Some(loader) = instruction_loader {
        sections.extend(loader.load_for_working_directory().sections);
    }
    sections.extend(skills.format_list());
    sections
        .push(append_run_instructions(agent.appended_system_prompt.as_deref(), context.request));
    let text = sections.join("\n\n");
    add_file_arg(command, "--append-system-prompt-file", run, RunFile::AppendedPrompt, &text)?;

    add_path_args(command, "--add-dir", &agent.extra_directories);
    Ok(())
}

fn format_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the value contains no paths and only string keys")
}
