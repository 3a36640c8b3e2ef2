//! The options of an agent call, and their mapping to `LaunchOptions` and to the call's digest.
//!
//! Both mappings destructure `AgentCall` without `..`, so a new option does not compile until each handles it.

use std::path::PathBuf;
use std::time::Duration;

use sa_cli::args::parse_duration;
use sa_cli::launch::options::{FORK_CALLER, LaunchOptions, to_tools_option};
use sa_cli::launch::workflow::WorkflowSettings;
use sa_cli::terminal::truncate_line;
use sa_store::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::call::agent_type::ResolvedAgent;
use crate::call::error::CallError;
use crate::logger::MAX_LABEL_CHARS;

/// The value of `model` that selects the workflow's default model.
const INHERIT_MODEL: &str = "inherit";

/// Unlike `sa_config::ContextMode`, this is case-sensitive.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum CallContext {
    Fresh,
    Fork,
}

/// A call of `agent()` or `runs.run()`, with the option names that `api.js` maps every dialect to.
///
/// `runner` and `thinking` are strings, because the digest depends on their exact spelling.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AgentCall {
    task: String,
    label: Option<String>,
    phase: Option<String>,
    #[serde(rename = "timeout")]
    timeout_ms: Option<f64>,
    #[serde(rename = "retryMaxTime")]
    retry_max_time_ms: Option<f64>,
    key: Option<String>,
    #[serde(rename = "agent")]
    pub agent_type: Option<String>,
    runner: Option<String>,
    model: Option<String>,
    thinking: Option<String>,
    tools: Option<Vec<String>>,
    /// An object, because sa-launch would treat any other value as a path.
    schema: Option<Map<String, Value>>,
    system: Option<String>,
    append_system: Option<String>,
    pub cwd: Option<PathBuf>,
    worktree: Option<bool>,
    protect_paths: Option<Vec<String>>,
    require_changes: Option<bool>,
    worktree_cache: Option<Vec<String>>,
    /// `false` has no effect, because a script cannot widen the sandbox.
    sandbox: Option<bool>,
    gate: Option<String>,
    output: Option<String>,
    context: Option<CallContext>,
    no_project_context: Option<bool>,
    max_turns: Option<u32>,
}

/// The properties of a workflow that apply to all of its calls.
#[derive(Clone, Default)]
pub struct CallDefaults {
    pub settings: WorkflowSettings,
    /// Whether the workflow was started with `--write`.
    pub allows_write: bool,
}

/// The description of one call's run.
pub struct AgentRunOptions {
    pub task: String,
    pub name: Option<String>,
    pub phase: Option<String>,
    /// All options that sa-launch can reject, so calls with equal values can share an all-or-none batch.
    pub shared: LaunchOptions,
}

impl AgentCall {
    /// Returns the digest of everything that determines the answer: the task, the options and the agent file.
    pub fn compute_content_digest(&self, agent: Option<&ResolvedAgent>) -> Digest {
        let Self {
            task,
            // An edit to one of these four must not discard the answer.
            label: _,
            phase: _,
            timeout_ms: _,
            retry_max_time_ms: _,
            key,
            agent_type,
            runner,
            model,
            thinking,
            tools,
            schema,
            system,
            append_system,
            cwd,
            worktree,
            protect_paths,
            require_changes,
            // It affects only the duration of the run.
            worktree_cache: _,
            sandbox,
            gate,
            output,
            context,
            no_project_context,
            max_turns,
        } = self;

        // The names and their order are part of the store format.
        let mut options = json!({
            "key": key,
            "agent": agent_type,
            "runner": runner,
            "model": model,
            "thinking": thinking,
            "tools": tools,
            "schema": schema,
            "system": system,
            "appendSystem": append_system,
            "cwd": cwd,
            "worktree": worktree,
            "protectPaths": protect_paths,
            "requireChanges": require_changes,
            "sandbox": sandbox,
            "gate": gate,
            "output": output,
            "context": context,
            "noProjectContext": no_project_context,
            "maxTurns": max_turns,
        });
        // Unset options are omitted, so that a new option does not invalidate existing journals.
        if let Value::Object(fields) = &mut options {
            fields.retain(|_, value| !value.is_null());
        }

        let definition_digest = agent.map_or("", |agent| agent.definition_digest.as_str());
        Digest::from_parts(&[task, &options.to_string(), definition_digest].map(str::as_bytes))
    }

    /// Returns the digest of the call's instructions. A retry repeats those, but may change the model, the limits
    /// and the key.
    pub fn compute_retry_digest(&self) -> Digest {
        let instructions = json!([self.agent_type, self.system, self.append_system, self.cwd]);
        Digest::from_parts(&[self.task.as_bytes(), instructions.to_string().as_bytes()])
    }

    /// `agent` is the resolved `agent_type`.
    pub fn into_run_options(
        self,
        agent: Option<ResolvedAgent>,
        defaults: &CallDefaults,
    ) -> Result<AgentRunOptions, CallError> {
        let Self {
            task,
            label,
            phase,
            timeout_ms,
            retry_max_time_ms,
            key,
            agent_type: _,
            runner,
            model,
            thinking,
            tools,
            schema,
            system,
            append_system,
            cwd,
            worktree,
            protect_paths,
            require_changes,
            worktree_cache,
            sandbox,
            gate,
            output,
            context,
            no_project_context,
            max_turns,
        } = self;
        let settings = &defaults.settings;

        let runner = runner.as_deref().map(str::parse).transpose()?.or(settings.runner);
        let model = match model {
            Some(model) if model != INHERIT_MODEL => Some(model),
            // The workflow's model name is valid only for the workflow's runner.
            _ if runner == settings.runner => settings.model.clone(),
            _ => None,
        };
        // A call that names an agent or tools gets exactly those tools.
        let write = defaults.allows_write && agent.is_none() && tools.is_none();

        let shared = LaunchOptions {
            agent: agent.map(|agent| agent.reference),
            system,
            append_system: Vec::from_iter(append_system),
            runner,
            model,
            thinking: thinking.as_deref().map(str::parse).transpose()?,
            tools: tools.map_or_default(to_tools_option),
            write,
            trust: settings.trust,
            cwd,
            worktree: worktree.unwrap_or_default(),
            protect_path: protect_paths.unwrap_or_default(),
            require_changes: require_changes.unwrap_or_default(),
            worktree_cache: worktree_cache.unwrap_or_default(),
            sandbox: sandbox.unwrap_or_default(),
            output,
            schema: schema.map(|schema| Value::Object(schema).to_string()),
            gate,
            timeout: convert_duration("timeout", timeout_ms)?,
            retry_max_time: convert_duration("retryMaxTime", retry_max_time_ms)?,
            max_turns,
            fork: (context == Some(CallContext::Fork)).then(|| FORK_CALLER.to_owned()),
            fresh: context == Some(CallContext::Fresh),
            no_project_context: no_project_context.unwrap_or_default(),
            ..LaunchOptions::default()
        };
        Ok(AgentRunOptions {
            task,
            name: label.or(key).as_deref().and_then(normalize_label),
            phase: phase.as_deref().and_then(normalize_label),
            shared,
        })
    }
}

/// Applies the range of `--timeout`, whose parser treats a bare number as seconds.
pub(super) fn convert_duration(
    option_name: &'static str,
    duration_ms: Option<f64>,
) -> Result<Option<Duration>, CallError> {
    let Some(duration_ms) = duration_ms else { return Ok(None) };
    let seconds = duration_ms / 1000.0;
    match parse_duration(&seconds.to_string()) {
        Ok(duration) => Ok(Some(duration)),
        Err(_) => Err(CallError::InvalidDuration { option_name, duration_ms }),
    }
}

/// Returns `None` for a label that sa-launch would reject as the name of a run.
pub(super) fn normalize_label(label: &str) -> Option<String> {
    let label = truncate_line(label, MAX_LABEL_CHARS);
    if label.is_empty() || label == "-" {
        return None;
    }
    Some(label)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use sa_config::{RunnerName, ThinkingLevel};

    use super::*;

    fn parse_call(mut options: Value) -> serde_json::Result<AgentCall> {
        options["task"] = json!("Task.");
        serde_json::from_value(options)
    }

    /// Maps the call in a workflow that has `--write --runner pi -m default`.
    fn map_options(options: Value) -> Result<LaunchOptions, CallError> {
        let settings = WorkflowSettings {
            model: Some("default".into()),
            runner: Some(RunnerName::Pi),
            ..WorkflowSettings::default()
        };
        let defaults = CallDefaults { settings, allows_write: true };
        Ok(parse_call(options).unwrap().into_run_options(None, &defaults)?.shared)
    }

    #[test]
    fn call_options_map_to_launch_options() {
        let options = json!({
            "timeout": 1500, "runner": "native", "model": "large", "thinking": "High", "tools": [],
            "schema": {"type": "array"}, "system": "Base.", "appendSystem": "More.", "cwd": "sub",
            "worktree": true, "gate": "true", "output": "out", "context": "fork", "maxTurns": 3,
        });
        let expected = LaunchOptions {
            timeout: Some(Duration::from_millis(1500)),
            runner: Some(RunnerName::Native),
            model: Some("large".into()),
            thinking: Some(ThinkingLevel::High),
            tools: vec!["none".into()],
            schema: Some(r#"{"type":"array"}"#.into()),
            system: Some("Base.".into()),
            append_system: vec!["More.".into()],
            cwd: Some("sub".into()),
            worktree: true,
            gate: Some("true".into()),
            output: Some("out".into()),
            fork: Some("caller".into()),
            max_turns: Some(3),
            ..LaunchOptions::default()
        };
        assert_eq!(map_options(options).unwrap(), expected);
    }

    #[test]
    fn default_model_applies_only_to_default_runner() {
        let get_model = |options| map_options(options).unwrap().model;
        assert_eq!(get_model(json!({})).as_deref(), Some("default"));
        assert_eq!(
            get_model(json!({"runner": "pi", "model": "inherit"})).as_deref(),
            Some("default")
        );
        assert_eq!(get_model(json!({"runner": "codex"})), None);
    }

    #[test]
    fn call_is_rejected_when_option_value_is_invalid() {
        assert_matches!(
            map_options(json!({"timeout": -1})),
            Err(CallError::InvalidDuration { .. })
        );
        assert_matches!(map_options(json!({"runner": "other"})), Err(CallError::UnknownValue(_)));
        assert!(parse_call(json!({"schema": ["schema.json"]})).is_err());
        assert!(parse_call(json!({"noSandbox": true})).is_err());
    }

    #[test]
    fn content_digest_ignores_label_phase_and_time_limits() {
        let compute_digest = |options| parse_call(options).unwrap().compute_content_digest(None);
        let expected = Digest::from_parts(&[b"Task.", b"{}", b""]);
        assert_eq!(compute_digest(json!({"label": "a", "phase": "b", "timeout": 1})), expected);
        assert_eq!(compute_digest(json!({"retryMaxTime": 1})), expected);
        assert_ne!(compute_digest(json!({"noProjectContext": true})), expected);
        assert_ne!(compute_digest(json!({"maxTurns": 1})), expected);
    }
}
