//! The options that a model may set for one run, and their conversion to `LaunchOptions`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_cli::launch::options::{FORK_CALLER, LaunchOptions};
use sa_config::discovery::is_agent_path;
use sa_config::{BUILTIN_PREFIX, CatalogError, RunnerName, ThinkingLevel, find_catalog_entry};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::limits::{deserialize_dollars, deserialize_seconds, deserialize_tokens};

/// An allowlist: sa-launch trusts the resulting options, so no field may name a command, a hook or an output
/// file. Each doc comment is a description in the schema of `launch`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskArguments {
    /// All that the agent needs to know, and what to report
    task: String,
    /// A role that the agents tool lists, or with instructions a new one; without it, a general agent
    agent: Option<String>,
    /// Added to the agent's system prompt
    instructions: Option<String>,
    /// A label that can be used instead of the run's id
    name: Option<String>,
    /// pi, claude, codex or native, if not the default
    #[schemars(with = "Option<String>")]
    runner: Option<RunnerName>,
    /// If not the default
    model: Option<String>,
    /// off, minimal, low, medium, high, xhigh or max
    #[schemars(with = "Option<String>")]
    thinking: Option<ThinkingLevel>,
    /// Exactly these, instead of read, grep, find and ls
    #[serde(default)]
    tools: Vec<String>,
    /// The working directory
    cwd: Option<PathBuf>,
    // A string is not accepted, because sa-launch would read it as a path.
    /// A JSON Schema that the answer must match
    schema: Option<Map<String, Value>>,
    /// Fail it after this long
    #[serde(default, rename = "timeout_seconds", deserialize_with = "deserialize_seconds")]
    #[schemars(with = "Option<u32>")]
    timeout: Option<Duration>,
    /// Fail it above this many dollars
    #[serde(default, deserialize_with = "deserialize_dollars")]
    max_cost: Option<f64>,
    #[serde(default, deserialize_with = "deserialize_tokens")]
    max_tokens: Option<u64>,
    /// Let it ask you questions, and write to its siblings
    #[serde(default)]
    intercom: bool,
    /// Start it from a copy of this conversation
    #[serde(default)]
    fork: bool,
    /// Omit AGENTS.md, CLAUDE.md and skills
    #[serde(default)]
    no_project_context: bool,
    /// Give it bash, edit and write
    #[serde(default)]
    write: bool,
    /// Work in a copy of the git checkout, and keep the changes as a patch
    #[serde(default)]
    worktree: bool,
    /// With worktree, fail if the patch changes these globs
    #[serde(default)]
    protect_paths: Vec<String>,
    /// With worktree, fail if the patch is empty
    #[serde(default)]
    require_changes: bool,
}

impl TaskArguments {
    /// Treats `agent` as a label if `instructions` describe the role and no file defines that name. Returns a
    /// warning if the name resembles that of an agent.
    pub fn resolve_agent_label(&mut self) -> Option<String> {
        let agent = self.agent.as_ref()?;
        if self.instructions.is_none() || is_agent_path(agent) || agent.starts_with(BUILTIN_PREFIX)
        {
            return None;
        }
        let working_directory = self.cwd.as_deref().unwrap_or(Path::new("."));
        let Err(CatalogError::UnknownAgent { name, suggestion }) =
            find_catalog_entry(agent, working_directory)
        else {
            return None;
        };

        let label = self.agent.take();
        self.name = self.name.take().or(label);
        Some(format!(
            "no file defines the agent {name}, so it is only a label; did you mean {}?",
            suggestion?
        ))
    }

    pub fn into_launch_options(self) -> LaunchOptions {
        // The pattern has no `..`, so a new argument does not compile until it is mapped.
        let Self {
            task,
            agent,
            instructions,
            name,
            runner,
            model,
            thinking,
            tools,
            cwd,
            schema,
            timeout,
            max_cost,
            max_tokens,
            intercom,
            fork,
            write,
            worktree,
            protect_paths,
            require_changes,
            no_project_context,
        } = self;

        LaunchOptions {
            task: Some(task),
            agent,
            append_system: Vec::from_iter(instructions),
            name,
            runner,
            model,
            thinking,
            tools,
            cwd,
            schema: schema.map(|schema| Value::Object(schema).to_string()),
            timeout,
            max_cost,
            max_tokens,
            intercom,
            fork: fork.then(|| FORK_CALLER.into()),
            write,
            worktree,
            protect_path: protect_paths,
            require_changes,
            no_project_context,
            ..LaunchOptions::default()
        }
    }
}
