//! The settings of a workflow and the reference to its script, which sa-flow shares with its callers.

use std::num::NonZeroU32;
use std::path::Path;

use sa_config::discovery::is_workflow_path;
use sa_config::{RunnerName, TrustMode};
use sa_model::{Budget, CostLimit};

use crate::args::{STDIN_ARGUMENT, parse_count, parse_dollars};

/// The flags of `WorkflowSettings::to_args` that set a limit.
const LIMIT_FLAGS: [&str; 4] = ["--jobs=", "--max-agents=", "--max-cost=", "--max-tokens="];

/// Returns the stored `arguments` of sa-flow that `--key` covers. Raising a limit must not discard completed work.
pub fn list_key_arguments(arguments: &[String]) -> Vec<String> {
    let is_limit = |argument: &str| LIMIT_FLAGS.iter().any(|flag| argument.starts_with(flag));
    arguments.iter().filter(|argument| !is_limit(argument)).cloned().collect()
}

/// The default of `--max-agents`.
pub const DEFAULT_MAX_CALL_COUNT: u32 = 200;

/// The meaning of sa-flow's `SCRIPT` argument.
#[derive(Debug, PartialEq)]
pub enum ScriptReference<'a> {
    Stdin,
    Path(&'a Path),
    SavedName(&'a str),
}

impl<'a> ScriptReference<'a> {
    pub fn from_argument(argument: &'a str) -> Self {
        let path = Path::new(argument);
        if argument == STDIN_ARGUMENT {
            Self::Stdin
        } else if argument.contains('/') || is_workflow_path(path) {
            Self::Path(path)
        } else {
            Self::SavedName(argument)
        }
    }
}

/// The options of sa-flow that persist from one attempt of a workflow to the next.
///
/// They are stored as flags in the run's request, so the names of the flags are part of the store format.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct WorkflowSettings {
    /// The script's args: JSON, or else plain text
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    pub args: Option<String>,
    /// The default model for calls
    #[arg(short, long, value_name = "MODEL")]
    pub model: Option<String>,
    /// The default runner for calls: pi, claude, codex or native
    #[arg(long, value_name = "RUNNER")]
    pub runner: Option<RunnerName>,
    /// Accept this project's saved workflows and agent files
    #[arg(long)]
    pub trust: bool,
    /// Set the maximum number of concurrent agents [default: 8]
    #[arg(short, long, value_name = "N", value_parser = parse_count, help_heading = "Limits")]
    pub jobs: Option<NonZeroU32>,
    /// Reject calls beyond this number, including replayed ones [default: 200]
    #[arg(long, value_name = "N", value_parser = parse_count, help_heading = "Limits")]
    pub max_agents: Option<NonZeroU32>,
    /// Start no more agents once they have cost this much, over all attempts; running ones finish; 0 disables the limit
    #[arg(long, value_name = "USD", value_parser = parse_dollars, help_heading = "Limits")]
    pub max_cost: Option<f64>,
    /// Like --max-cost, but in tokens, cached ones included
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub max_tokens: Option<u64>,
    /// A model started the workflow, so its calls have the same restrictions as that model's launches
    #[arg(long = "delegated", hide = true)]
    pub is_delegated: bool,
}

impl WorkflowSettings {
    /// Returns `self`, with each unset field taken from `previous`. `model` is inherited only if `runner` is
    /// unchanged, because a model name is specific to a runner.
    pub fn with_defaults(self, previous: Self) -> Self {
        let is_same_runner = self.runner.is_none() || self.runner == previous.runner;
        let inherited_model = if is_same_runner { previous.model } else { None };
        Self {
            args: self.args.or(previous.args),
            model: self.model.or(inherited_model),
            runner: self.runner.or(previous.runner),
            trust: self.trust || previous.trust,
            jobs: self.jobs.or(previous.jobs),
            max_agents: self.max_agents.or(previous.max_agents),
            max_cost: self.max_cost.or(previous.max_cost),
            max_tokens: self.max_tokens.or(previous.max_tokens),
            is_delegated: self.is_delegated || previous.is_delegated,
        }
    }

    /// Returns the flags from which clap parses an equal value. Each has the form `--name=value`, so that a
    /// value may start with a dash.
    pub fn to_args(&self) -> Vec<String> {
        let Self {
            args,
            model,
            runner,
            trust,
            jobs,
            max_agents,
            max_cost,
            max_tokens,
            is_delegated,
        } = self;

        let flags = [
            args.as_ref().map(|text| format!("--args={text}")),
            model.as_ref().map(|name| format!("--model={name}")),
            runner.map(|name| format!("--runner={name}")),
            trust.then(|| "--trust".to_owned()),
            jobs.map(|count| format!("--jobs={count}")),
            max_agents.map(|count| format!("--max-agents={count}")),
            max_cost.map(|dollars| format!("--max-cost={dollars}")),
            max_tokens.map(|count| format!("--max-tokens={count}")),
            is_delegated.then(|| "--delegated".to_owned()),
        ];
        flags.into_iter().flatten().collect()
    }

    /// Makes `limit`, the `max_cost` of the config, the default. A model can only lower it.
    pub fn apply_configured_limit(&mut self, limit: CostLimit) {
        self.max_cost = if self.is_delegated {
            limit.restrict_request(self.max_cost)
        } else {
            self.max_cost.or(limit.to_dollars())
        };
    }

    /// Returns `max_cost` and `max_tokens` unchanged, where zero removes a limit that a pool already has.
    pub fn get_budget_overrides(&self) -> Budget {
        Budget { cost: self.max_cost, tokens: self.max_tokens }
    }

    /// Returns the limits that are in effect, none of which is zero.
    pub fn get_budget(&self) -> Budget {
        Budget::default().with_overrides(self.get_budget_overrides())
    }

    pub fn get_trust_mode(&self) -> TrustMode {
        if self.trust { TrustMode::TrustAll } else { TrustMode::RecordedOnly }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn script_reference_is_path_only_with_slash_or_extension() {
        assert_eq!(ScriptReference::from_argument("-"), ScriptReference::Stdin);
        assert_eq!(ScriptReference::from_argument("review"), ScriptReference::SavedName("review"));
        for argument in ["./review", "review.js", "review.mjs"] {
            let expected = ScriptReference::Path(Path::new(argument));
            assert_eq!(ScriptReference::from_argument(argument), expected);
        }
    }

    #[test]
    fn model_is_inherited_only_when_runner_is_unchanged() {
        let previous = WorkflowSettings {
            model: Some("opus".into()),
            runner: Some(RunnerName::Claude),
            ..WorkflowSettings::default()
        };
        let resume_with = |runner| {
            WorkflowSettings { runner, ..WorkflowSettings::default() }
                .with_defaults(previous.clone())
        };

        assert_eq!(resume_with(None), previous);
        assert_eq!(resume_with(Some(RunnerName::Claude)), previous);
        assert_eq!(resume_with(Some(RunnerName::Codex)).model, None);
    }

    #[test]
    fn zero_limit_removes_inherited_limit() {
        let previous = WorkflowSettings {
            max_cost: Some(5.0),
            max_tokens: Some(100),
            ..WorkflowSettings::default()
        };
        let settings = WorkflowSettings { max_cost: Some(0.0), ..WorkflowSettings::default() };
        let expected = Budget { cost: None, tokens: Some(100) };
        assert_eq!(settings.with_defaults(previous).get_budget(), expected);
    }
}
