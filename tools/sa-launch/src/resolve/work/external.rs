//! Resolves an agent whose runner is an external command or a job provider.

use std::path::PathBuf;

use sa_cli::{Error, Result};
use sa_config::AgentRunner;
use sa_model::Budget;
use sa_os::environment;
use sa_os::installation::find_tool;
use sa_store::Work;

use crate::resolve::budget::BudgetReader;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;
use crate::resolve::task::Task;
use crate::resolve::work::prompt::build_system_prompt;
use crate::resolve::work::types::{ResolvedWork, WorkConstraints};

pub fn resolve_external_agent(
    inputs: RunInputs,
    constraints: WorkConstraints,
    budgets: &mut BudgetReader,
    task: &mut Task,
) -> Result<ResolvedWork> {
    let work = match &inputs.defaults.previous {
        Some(previous) => ResolvedWork::new(previous.work.clone(), inputs.defaults),
        None => {
            check_permissions(inputs)?;
            prepend_system_prompt(inputs, constraints, task);
            resolve_program(inputs, constraints)?
        }
    };

    if let Some(setting) = find_unsupported_setting(inputs, constraints, budgets, &work.work)? {
        let agent = inputs.defaults.record.agent.clone().unwrap_or_default();
        return Err(ResolveError::UnsupportedByExternalRunner { setting, agent }.into());
    }
    Ok(work)
}

fn check_permissions(inputs: RunInputs) -> Result<()> {
    let RunInputs { context, options, defaults, .. } = inputs;
    let agent = &defaults.definition.name;
    context.caller.require_tool("bash", &format!("the external runner of agent {agent}"))?;

    let invocation = &context.invocation;
    if invocation.is_untrusted_batch() && options.agent != invocation.options.agent {
        return Err(ResolveError::UntrustedExternalRunner { agent: agent.clone() }.into());
    }
    Ok(())
}

/// An external runner takes a single prompt, so the system prompt precedes the task.
fn prepend_system_prompt(inputs: RunInputs, constraints: WorkConstraints, task: &mut Task) {
    let prompt = build_system_prompt(inputs, constraints.schema);
    let mut preamble = String::new();
    for text in [prompt.replacement, prompt.suffix].into_iter().flatten() {
        preamble += text.trim_end();
        preamble += "\n\n";
    }
    task.prepend_text(&preamble);
}

fn resolve_program(inputs: RunInputs, constraints: WorkConstraints) -> Result<ResolvedWork> {
    let defaults = inputs.defaults;
    match &defaults.definition.runner {
        Some(AgentRunner::ExternalJob { provider, options }) => {
            let work = Work::Job {
                provider: provider.clone(),
                program: find_provider_program(provider)?,
                options: options.clone(),
            };
            Ok(ResolvedWork {
                runner_name: "external-job".into(),
                ..ResolvedWork::new(work, defaults)
            })
        }
        Some(AgentRunner::ExternalCli { command, args }) => {
            let search_path = environment::get_raw(environment::PATH);
            if !constraints.is_remote
                && which::which_in(command, search_path, &defaults.record.cwd).is_err()
            {
                let agent = defaults.definition.name.clone();
                let command = command.clone();
                return Err(ResolveError::ExternalCommandNotFound { agent, command }.into());
            }

            let mut argv = vec![command.clone()];
            argv.extend_from_slice(args);
            Ok(ResolvedWork {
                runner_name: "external-cli".into(),
                ..ResolvedWork::new(Work::Command { argv }, defaults)
            })
        }
        Some(AgentRunner::Named(_)) | None => {
            unreachable!("`RunKind::External` is selected only for an external runner")
        }
    }
}

fn find_provider_program(provider: &str) -> Result<PathBuf> {
    let program = format!("sa-provider-{provider}");
    let Some(path) = find_tool(&program).ok().or_else(|| which::which(&program).ok()) else {
        return Err(ResolveError::ProviderNotFound { program }.into());
    };
    std::path::absolute(&path)
        .map_err(|error| Error::from_io(format!("resolve {}", path.display()), error))
}

/// Finds a setting that the runner would ignore. The policy table covers only the options, whereas these values
/// can also come from the agent file, a pool, an ancestor or the previous attempt.
fn find_unsupported_setting(
    inputs: RunInputs,
    constraints: WorkConstraints,
    budgets: &mut BudgetReader,
    work: &Work,
) -> Result<Option<&'static str>> {
    if constraints.limits.max_turns.is_some() {
        return Ok(Some("--max-turns"));
    }
    if budgets.read_budgets(inputs, constraints.budget_scope)?.iter().any(Budget::is_set) {
        return Ok(Some("the cost or token limit of a pool or an ancestor"));
    }

    let is_job = matches!(work, Work::Job { .. });
    if is_job && constraints.is_remote {
        return Ok(Some("a launcher"));
    }
    if is_job && constraints.limits.idle_timeout.is_some() {
        return Ok(Some("--idle-timeout"));
    }
    Ok(None)
}
