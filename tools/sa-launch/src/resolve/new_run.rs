//! Builds the defaults of a new run from its caller and its agent file.

use std::path::Path;

use sa_cli::Result;
use sa_cli::launch::options::LaunchOptions;
use sa_config::AgentDefinition;
use sa_config::discovery::is_agent_path;
use sa_runs::authorization::Caller;
use sa_store::{Hooks, Record, RunKind};

use crate::items::RunItem;
use crate::resolve::agent_file::AgentFileLoader;
use crate::resolve::context::LaunchContext;
use crate::resolve::defaults::RunDefaults;
use crate::resolve::directory::resolve_directory;
use crate::resolve::error::ResolveError;
use crate::resolve::limits::build_default_limits;
use crate::resolve::tags::{add_tags, read_default_tags, validate_name};

const MAX_AGENT_DEPTH: u32 = 3;
/// Commands and workflows do not count towards `MAX_AGENT_DEPTH`, but their recursion must also terminate.
const MAX_RUN_DEPTH: usize = 32;

pub fn build_new_defaults(
    context: &LaunchContext,
    item: RunItem,
    agent_files: &mut AgentFileLoader,
) -> Result<RunDefaults> {
    let options = item.options;
    let caller = &context.caller;
    let working_directory = resolve_directory(options.cwd.as_deref())?;
    if context.invocation.is_delegated {
        check_delegated_options(caller, options, &working_directory)?;
    }

    let definition = agent_files.load_definition(context, options, &working_directory)?;
    let kind = select_run_kind(context, options, &definition);
    let remaining_depth = compute_remaining_depth(caller, kind, &definition)?;

    let mut record = Record::new(kind, String::new(), working_directory);
    record.parent_id = caller.get_run_id();
    record.agent = (!definition.name.is_empty()).then(|| definition.name.clone());
    record.agent_path = definition.path.clone();
    record.item = item.text.map(String::from);
    record.phase = options.phase.clone();
    if let Some(name) = &options.name {
        validate_name(name)?;
        record.name = Some(name.clone());
    }
    add_tags(&mut record.tags, &options.tag)?;
    add_tags(&mut record.tags, &read_default_tags(&context.config))?;

    Ok(RunDefaults {
        record,
        grant: caller.grant.clone(),
        ancestor_ids: caller.get_ancestry_ids(),
        remaining_depth,
        limits: build_default_limits(kind, &definition, &context.config),
        launcher: None,
        schema: None,
        gate: None,
        output: None,
        hooks: Hooks::default(),
        intercom: options.on_ask.as_ref().is_some_and(|command| !command.is_empty()),
        sandbox: None,
        definition,
        previous: None,
    })
}

/// Rejects the values that a model may not choose through sa-mcp.
fn check_delegated_options(
    caller: &Caller,
    options: &LaunchOptions,
    working_directory: &Path,
) -> Result<()> {
    // An agent file that is selected by path is trusted implicitly.
    if let Some(reference) = &options.agent
        && is_agent_path(reference)
    {
        return Err(ResolveError::DelegatedAgentPath { reference: reference.clone() }.into());
    }
    // The agent's CLI could parse the value as a flag.
    if let Some(model) = &options.model
        && model.starts_with('-')
    {
        return Err(ResolveError::DelegatedModelFlag { model: model.clone() }.into());
    }
    if !working_directory.starts_with(resolve_directory(None)?) {
        caller.require_tool("bash", "a cwd outside the working directory")?;
    }
    Ok(())
}

fn select_run_kind(
    context: &LaunchContext,
    options: &LaunchOptions,
    definition: &AgentDefinition,
) -> RunKind {
    if context.invocation.is_workflow {
        RunKind::Workflow
    } else if !options.exec.is_empty() {
        RunKind::Command
    } else if definition.is_external() && options.runner.is_none() {
        RunKind::External
    } else {
        RunKind::Agent
    }
}

/// Returns how many levels of agents may start below the new run.
fn compute_remaining_depth(
    caller: &Caller,
    kind: RunKind,
    definition: &AgentDefinition,
) -> Result<u32, ResolveError> {
    let is_agent = matches!(kind, RunKind::Agent | RunKind::External);
    let mut parent_depth = MAX_AGENT_DEPTH;
    if let Some(parent) = &caller.run {
        parent_depth = parent.request.remaining_depth;
        if (is_agent && parent_depth == 0) || caller.get_ancestry_ids().len() >= MAX_RUN_DEPTH {
            return Err(ResolveError::DepthLimit { run_id: parent.run.get_id() });
        }
    }

    if !is_agent {
        return Ok(parent_depth);
    }
    Ok(definition.max_depth.unwrap_or(u32::MAX).min(parent_depth - 1))
}
