//! Resolves the arguments of a command or a workflow.

use sa_cli::terminal::truncate_line;
use sa_cli::{Error, Result};
use sa_config::tool_names::{READ_TOOLS, WEB_TOOLS, WRITE_TOOLS};
use sa_os::installation::find_tool;
use sa_store::{Grant, RunKind, ToolSet, Work};

use crate::resolve::inputs::RunInputs;
use crate::resolve::task::MAX_TITLE_CHARS;
use crate::resolve::work::types::ResolvedWork;

pub fn resolve_command(inputs: RunInputs) -> Result<ResolvedWork> {
    let RunInputs { options, defaults, .. } = inputs;
    if let Some(previous) = &defaults.previous
        && options.exec.is_empty()
    {
        return Ok(ResolvedWork::new(previous.work.clone(), defaults));
    }
    if inputs.get_kind() == RunKind::Workflow {
        return resolve_workflow(inputs);
    }

    let command_line =
        shell_words::join(options.exec.iter().map(|argument| inputs.substitute_item(argument)));
    Ok(ResolvedWork {
        runner_name: "exec".into(),
        title: Some(truncate_line(&command_line, MAX_TITLE_CHARS)),
        ..build_command(inputs, Vec::new())
    })
}

fn resolve_workflow(inputs: RunInputs) -> Result<ResolvedWork> {
    let program = find_tool("sa-flow").map_err(Error::new_usage)?;
    let script_path = inputs.options.exec.first().map_or("", String::as_str);
    let script_name = script_path.rsplit('/').next().unwrap_or(script_path);

    let mut work = build_command(inputs, vec![program.to_string_lossy().into_owned()]);
    work.runner_name = "workflow".into();
    work.title = Some(truncate_line(script_name, MAX_TITLE_CHARS));
    if inputs.defaults.previous.is_none() {
        work.grant = resolve_workflow_grant(inputs)?;
    }
    Ok(work)
}

/// Appends the expanded `--exec` arguments to `argv`.
fn build_command(inputs: RunInputs, mut argv: Vec<String>) -> ResolvedWork {
    let mut argument_placeholders = Vec::new();
    for argument in &inputs.options.exec {
        let expanded = inputs.expand_placeholders(argument, Some(argv.len()));
        argv.push(expanded.text);
        argument_placeholders.extend(expanded.placeholders);
    }
    ResolvedWork {
        argument_placeholders,
        ..ResolvedWork::new(Work::Command { argv }, inputs.defaults)
    }
}

/// Returns the tools that a workflow may grant to its agents.
fn resolve_workflow_grant(inputs: RunInputs) -> Result<Grant> {
    let caller = &inputs.context.caller;
    let mut tools = READ_TOOLS.to_vec();
    for tool in WEB_TOOLS {
        if caller.can_delegate(&ToolSet::from_iter([tool])) {
            tools.push(tool);
        }
    }
    if inputs.options.write {
        caller.require_grant(&ToolSet::from_iter(WRITE_TOOLS), "--write")?;
        tools.extend(WRITE_TOOLS);
    }
    Ok(Grant::Restricted(ToolSet::from_iter(tools)))
}
