//! Resolves a run's limits and the commands around it: its hooks, gate and launcher.

use std::time::Duration;

use sa_cli::Result;
use sa_config::{AgentDefinition, Config, DEFAULT_AGENT_TIMEOUT};
use sa_model::Budget;
use sa_store::{Gate, Hooks, Limits, RemoteLauncher, RunKind};

use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;
use crate::resolve::worktree_options::find_patch_checks;

const DEFAULT_AGENT_IDLE_TIMEOUT: Duration = Duration::from_mins(10);
const DEFAULT_ASK_TIMEOUT: Duration = Duration::from_mins(30);

/// Returns `requested` if it is set, or else `default`. A zero or empty `requested` removes the value.
fn apply_override<T: Clone + Default + PartialEq>(
    default: &Option<T>,
    requested: &Option<T>,
) -> Option<T> {
    match requested {
        None => default.clone(),
        Some(value) if *value == T::default() => None,
        Some(value) => Some(value.clone()),
    }
}

/// Returns the limits of a new run whose options set none.
pub fn build_default_limits(
    kind: RunKind,
    definition: &AgentDefinition,
    config: &Config,
) -> Limits {
    let is_agent = matches!(kind, RunKind::Agent | RunKind::External);
    let default_timeout = is_agent.then_some(DEFAULT_AGENT_TIMEOUT);
    // sa-flow applies it to a workflow. Other runs report no cost of their own.
    let max_cost = if kind == RunKind::Agent { config.max_cost.to_dollars() } else { None };
    Limits {
        timeout: apply_override(&default_timeout, &definition.timeout),
        // An external agent may produce no output before its answer.
        idle_timeout: (kind == RunKind::Agent).then_some(DEFAULT_AGENT_IDLE_TIMEOUT),
        ask_timeout: Some(DEFAULT_ASK_TIMEOUT),
        retry_max_time: if kind == RunKind::Agent {
            definition.retry_max_time.or(config.retry_max_time)
        } else {
            None
        },
        max_turns: apply_override(&None, &definition.max_turns),
        budget: Budget { cost: max_cost, tokens: None },
    }
}

pub fn resolve_limits(inputs: RunInputs) -> Limits {
    let options = inputs.options;
    let defaults = &inputs.defaults.limits;
    Limits {
        timeout: apply_override(&defaults.timeout, &options.timeout),
        idle_timeout: apply_override(&defaults.idle_timeout, &options.idle_timeout),
        ask_timeout: apply_override(&defaults.ask_timeout, &options.ask_timeout),
        retry_max_time: options.retry_max_time.or(defaults.retry_max_time),
        max_turns: apply_override(&defaults.max_turns, &options.max_turns),
        budget: defaults
            .budget
            .with_overrides(Budget { cost: select_max_cost(inputs), tokens: options.max_tokens }),
    }
}

/// Returns the requested cost limit. An untrusted batch line can only lower the limit of the config.
fn select_max_cost(inputs: RunInputs) -> Option<f64> {
    let invocation = &inputs.context.invocation;
    let max_cost = inputs.options.max_cost?;
    if invocation.is_untrusted_batch() && invocation.options.max_cost.is_none() {
        return inputs.context.config.max_cost.restrict_request(Some(max_cost));
    }
    Some(max_cost)
}

pub fn resolve_hooks(inputs: RunInputs) -> Hooks {
    let options = inputs.options;
    let defaults = &inputs.defaults.hooks;
    Hooks {
        on_start: apply_override(&defaults.on_start, &options.on_start),
        on_end: apply_override(&defaults.on_end, &options.on_end),
        on_ask: apply_override(&defaults.on_ask, &options.on_ask),
    }
}

pub fn resolve_gate(inputs: RunInputs) -> Result<Option<Gate>, ResolveError> {
    let mut gate = match &inputs.options.gate {
        // With an unset variable, `--gate "$CHECK"` would accept every answer.
        Some(command) if command.trim().is_empty() => return Err(ResolveError::EmptyGate),
        Some(command) => Some(Gate { command: command.clone(), max_retries: 0 }),
        None => inputs.defaults.gate.clone(),
    };
    if let Some(max_retries) = inputs.options.gate_retries {
        match &mut gate {
            Some(gate) => gate.max_retries = max_retries,
            None if find_patch_checks(inputs).is_some() => {}
            None => return Err(ResolveError::RetriesWithoutGate),
        }
    }
    Ok(gate)
}

pub fn resolve_launcher(inputs: RunInputs) -> Result<Option<RemoteLauncher>> {
    let RunInputs { context, options, defaults, .. } = inputs;
    let Some(name) = options.via.as_ref().or(defaults.definition.launcher.as_ref()) else {
        return Ok(defaults.launcher.clone());
    };

    // The policy table covers `--via`, but not a launcher from the agent file.
    context.caller.require_tool("bash", "a launcher")?;
    let Some(launcher) = context.config.launchers.get(name) else {
        return Err(ResolveError::UnknownLauncher { name: name.clone() }.into());
    };
    Ok(Some(RemoteLauncher { command: launcher.command.clone(), uses_shell: launcher.shell }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn override_of_zero_removes_the_default() {
        assert_eq!(apply_override(&Some(5), &None), Some(5));
        assert_eq!(apply_override(&Some(5), &Some(7)), Some(7));
        assert_eq!(apply_override(&Some(5), &Some(0)), None);
    }
}
