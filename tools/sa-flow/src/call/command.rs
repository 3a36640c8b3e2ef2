//! A call of `runs.host()`, and its mapping to the options of a command's run.

use std::path::PathBuf;

use sa_cli::launch::options::LaunchOptions;
use sa_config::DEFAULT_AGENT_TIMEOUT;
use sa_store::Digest;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::call::error::CallError;
use crate::call::options::{AgentRunOptions, convert_duration, normalize_label};

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum CallKind {
    Command,
}

/// The fields with an underscore are those of pi-subagents that do not affect the run.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandCall {
    key: String,
    command: String,
    cwd: Option<PathBuf>,
    #[serde(rename = "timeout", alias = "timeoutMs")]
    timeout_ms: Option<f64>,
    sandbox: Option<bool>,
    label: Option<String>,
    phase: Option<String>,
    #[serde(rename = "kind")]
    _kind: Option<CallKind>,
    #[serde(rename = "role")]
    _role: Option<IgnoredAny>,
    #[serde(rename = "provider")]
    _provider: Option<IgnoredAny>,
}

impl CommandCall {
    /// Returns a digest that is equal for the call and its retries.
    pub fn compute_digest(&self) -> Digest {
        Digest::from_parts(&[json!([self.command, self.cwd]).to_string().as_bytes()])
    }

    pub fn into_run_options(self) -> Result<AgentRunOptions, CallError> {
        if self.command.trim().is_empty() {
            return Err(CallError::EmptyCommand);
        }

        // The output of a run is its stdout, but compilers and test runners report on stderr.
        let script = format!("exec 2>&1; {}", self.command);
        let shared = LaunchOptions {
            exec: vec!["/bin/sh".into(), "-c".into(), script],
            cwd: self.cwd,
            sandbox: self.sandbox.unwrap_or_default(),
            timeout: convert_duration("timeout", self.timeout_ms)?.or(Some(DEFAULT_AGENT_TIMEOUT)),
            ..LaunchOptions::default()
        };
        Ok(AgentRunOptions {
            task: String::new(),
            name: normalize_label(&self.label.unwrap_or(self.key)),
            phase: self.phase.as_deref().and_then(normalize_label),
            shared,
        })
    }
}
