//! Resolves the tools that an agent is granted.

use sa_cli::Result;
use sa_cli::launch::options::LaunchOptions;
use sa_config::tool_names::{WEB_TOOLS, WRITE_TOOLS, is_denied, parse_tool_list};
use sa_config::{AgentDefinition, RunnerName};
use sa_runner::runner::Runner;
use sa_store::{AgentRequest, Grant, READ_ONLY_SHELL_TOOL, RunKind, SUBAGENT_TOOL, ToolSet};

use crate::resolve::agent_file::AgentFileLoader;
use crate::resolve::directory::resolve_directory;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;
use crate::resolve::work::types::WorkConstraints;

/// Returns the requested tools that the agent file allows and `runner` can enforce, and warns about the rest.
pub fn resolve_grant(
    inputs: RunInputs,
    runner: &dyn Runner,
    agent: &AgentRequest,
    constraints: WorkConstraints,
) -> Result<Grant> {
    let definition = &inputs.defaults.definition;
    let mut requested_tools = list_requested_tools(inputs.options, definition);
    let has_full_shell = requested_tools.iter().any(|tool| tool == "bash");
    if has_full_shell
        || is_denied("bash", &definition.denied_tools)
        || !can_confine_shell(constraints)
    {
        requested_tools.retain(|tool| tool != READ_ONLY_SHELL_TOOL);
    }
    let allowed_tools = remove_denied_tools(&requested_tools, definition);
    let is_supported = |tool: &str| runner.supports_tool(tool, &allowed_tools, agent);

    // A mock model substitutes for an agent of any runner, and its answer depends on no tool.
    let is_mock =
        agent.model.as_ref().is_some_and(|model| inputs.context.config.is_mock_model(model));
    if !is_mock
        && let Some(tool) = definition.required_tools.iter().find(|tool| !is_supported(tool))
    {
        let agent = definition.name.clone();
        let runner = runner.get_name();
        if runner == RunnerName::Pi && WEB_TOOLS.contains(&tool.as_str()) {
            return Err(ResolveError::WebExtensionMissing { agent, tool: tool.clone() }.into());
        }
        return Err(ResolveError::RequiredToolMissing { agent, tool: tool.clone(), runner }.into());
    }

    let mut granted_tools = Vec::new();
    let mut omitted_tools = Vec::new();
    for tool in &requested_tools {
        if !allowed_tools.has_tool(tool) {
            omitted_tools.push(format!("{tool}, which agent {} denies", definition.name));
        } else if tool == SUBAGENT_TOOL || is_supported(tool) {
            granted_tools.push(tool);
        } else {
            omitted_tools
                .push(format!("{tool}, which {} does not have or cannot enforce", agent.runner));
        }
    }
    if granted_tools.is_empty() && !requested_tools.is_empty() && !is_mock {
        return Err(ResolveError::NoToolLeft { omitted_tools }.into());
    }

    let granted_tools = ToolSet::from_iter(granted_tools);
    let is_sandboxed = runner.get_name() == RunnerName::Codex || can_confine_shell(constraints);
    if definition.requires_sandbox
        && !is_sandboxed
        && WRITE_TOOLS.iter().any(|tool| granted_tools.has_tool(tool))
    {
        return Err(ResolveError::SandboxRequired { agent: definition.name.clone() }.into());
    }
    inputs.context.caller.require_grant(&granted_tools, "this agent")?;
    if let Some(tool_limit) = constraints.tool_limit
        && let Some(tool) =
            granted_tools.iter_tools().find(|tool| !is_within_limit(tool, tool_limit))
    {
        return Err(ResolveError::UntrustedTool { tool: tool.to_owned() }.into());
    }

    for tool in omitted_tools {
        inputs.context.warn_once(format!("continuing without {tool}"));
    }
    Ok(Grant::Restricted(granted_tools))
}

/// A read-only shell can do no more than read, as Codex does through one.
fn is_within_limit(tool: &str, tool_limit: &ToolSet) -> bool {
    tool_limit.has_tool(tool) || (tool == READ_ONLY_SHELL_TOOL && tool_limit.has_tool("read"))
}

/// Returns the grant of the previous attempt, without a read-only shell that this one could not enforce.
pub fn restrict_resumed_grant(inputs: RunInputs, constraints: WorkConstraints) -> Grant {
    let grant = &inputs.defaults.grant;
    if can_confine_shell(constraints) {
        return grant.clone();
    }
    let tools = grant.get_explicit_tools().iter_tools();
    Grant::Restricted(tools.filter(|&tool| tool != READ_ONLY_SHELL_TOOL).collect())
}

fn can_confine_shell(constraints: WorkConstraints) -> bool {
    constraints.has_sandbox && !constraints.is_remote && sa_sandbox_core::is_supported()
}

/// Returns the command line's tools, if the run is an agent from a batch line that may not add to them.
pub fn find_tool_limit(
    inputs: RunInputs,
    agent_files: &mut AgentFileLoader,
) -> Result<Option<ToolSet>> {
    let context = inputs.context;
    if inputs.get_kind() != RunKind::Agent || !context.invocation.is_untrusted_batch() {
        return Ok(None);
    }

    let default_options = &context.invocation.options;
    let working_directory = resolve_directory(default_options.cwd.as_deref())?;
    let definition = agent_files.load_definition(context, default_options, &working_directory)?;
    let requested_tools = list_requested_tools(default_options, &definition);
    Ok(Some(remove_denied_tools(&requested_tools, &definition)))
}

fn list_requested_tools(options: &LaunchOptions, definition: &AgentDefinition) -> Vec<String> {
    let mut tools = match options.tools.as_slice() {
        [] => definition.get_granted_tools(),
        lists => parse_tool_list(&lists.join(",")),
    };
    // `--depfile` cannot see the reads of a shell, and a read-only agent can work without one.
    if options.depfile.is_some() && options.tools.is_empty() {
        tools.retain(|tool| tool != READ_ONLY_SHELL_TOOL);
    }
    if options.write {
        tools.extend(WRITE_TOOLS.map(String::from));
    }
    tools
}

fn remove_denied_tools(tools: &[String], definition: &AgentDefinition) -> ToolSet {
    tools.iter().filter(|tool| !is_denied(tool, &definition.denied_tools)).collect()
}
