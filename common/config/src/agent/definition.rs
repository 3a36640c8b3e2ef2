//! The settings of an agent, as parsed from its file.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use crate::choices::{ContextMode, RunnerName, ThinkingLevel};
use crate::tool_names::{READ_TOOLS, is_denied};

/// The timeout of an agent if neither a flag nor its file sets one.
pub const DEFAULT_AGENT_TIMEOUT: Duration = Duration::from_mins(30);

/// A parsed agent file. Each field needs a rule in
/// [`find_trust_reason`](crate::trust::find_trust_reason).
#[derive(Clone, Debug, Default)]
pub struct AgentDefinition {
    pub name: String,
    pub aliases: Vec<String>,
    pub description: String,
    /// The absolute path of the file. `None` for a built-in agent.
    pub path: Option<PathBuf>,
    pub prompt: String,
    pub prompt_mode: PromptMode,
    /// The listed tools that are not denied. `None` if the file has no list, which means `READ_TOOLS`.
    pub tools: Option<Vec<String>>,
    /// Patterns for [`is_denied`]. They also apply to the tools that a launch adds.
    pub denied_tools: Vec<String>,
    /// A launch is rejected if its runner lacks one of these tools.
    pub required_tools: Vec<String>,
    pub model: Option<String>,
    pub fallback_models: Vec<String>,
    /// The models in another program's file. Those that the runner has precede the user's default model.
    pub preferred_models: Vec<String>,
    pub thinking: Option<ThinkingLevel>,
    pub runner: Option<AgentRunner>,
    pub launcher: Option<String>,
    /// Whether the prompt includes AGENTS.md and CLAUDE.md.
    pub project_context: bool,
    /// The complete list of skills. With `None`, the runner discovers skills itself.
    pub skills: Option<Vec<PathBuf>>,
    pub extensions: Vec<PathBuf>,
    pub default_context: Option<ContextMode>,
    /// Zero means no timeout.
    pub timeout: Option<Duration>,
    pub retry_max_time: Option<Duration>,
    pub max_turns: Option<u32>,
    /// The number of levels of subagents that the agent may start.
    pub max_depth: Option<u32>,
    pub isolation: Option<Isolation>,
    /// Globs, as for `--protect-path`.
    pub protected_paths: Vec<String>,
    pub requires_changes: bool,
    /// As for `--worktree-cache`. They apply only to a top-level run that has a worktree.
    pub cache_directories: Vec<String>,
    /// Whether the agent may run only where its tools are confined to the working directory.
    pub requires_sandbox: bool,
    /// Whether only a user may launch the agent, and no model.
    pub is_manual: bool,
    pub output_path: Option<PathBuf>,
    pub schema: Option<serde_json::Value>,
    /// One message for each way in which the definition differs from what the file requests.
    pub warnings: Vec<String>,
    /// The keys that have no effect, as the file spells them.
    pub ignored_keys: Vec<String>,
}

impl AgentDefinition {
    /// Returns the tools of the agent if the launch adds none.
    pub fn get_granted_tools(&self) -> Vec<String> {
        if self.is_external() {
            return Vec::new();
        }
        if let Some(tools) = &self.tools {
            return tools.clone();
        }
        let default_tools =
            READ_TOOLS.into_iter().filter(|tool| !is_denied(tool, &self.denied_tools));
        default_tools.map(String::from).collect()
    }

    /// Returns whether the agent is an external program, whose tools sa does not control.
    pub fn is_external(&self) -> bool {
        !matches!(self.runner, None | Some(AgentRunner::Named(_)))
    }
}

/// How the agent's prompt is combined with the runner's system prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PromptMode {
    #[default]
    Replace,
    Append,
}

/// Whether the agent runs in its own git worktree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    /// The agent always gets a worktree.
    Worktree,
    /// The agent never gets a worktree.
    Forbidden,
}

/// The value of the `runner` key. sa-provider(7) describes the external runners.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentRunner {
    Named(RunnerName),
    ExternalCli { command: String, args: Vec<String> },
    ExternalJob { provider: String, options: serde_json::Value },
}
