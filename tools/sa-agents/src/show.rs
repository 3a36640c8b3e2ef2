//! `sa-agents show`: prints the settings and the prompt of one agent.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use sa_cli::output::Stdout;
use sa_cli::terminal::{escape_control_characters, to_single_line};
use sa_cli::{Error, Exit, Result};
use sa_config::{
    AgentDefinition, AgentRunner, ContextMode, Isolation, PromptMode, ThinkingLevel,
    find_catalog_entry,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::args::ShowArgs;
use crate::summary::AgentSummary;

/// The JSON record. The text format prints the same fields in the same order.
#[derive(Serialize)]
struct AgentDetail<'a> {
    #[serde(flatten)]
    summary: AgentSummary<'a>,
    fallbacks: &'a [String],
    preferred_models: &'a [String],
    thinking: Option<ThinkingLevel>,
    runner: Option<Value>,
    launcher: Option<&'a str>,
    denied_tools: &'a [String],
    required_tools: &'a [String],
    prompt_mode: PromptMode,
    project_context: bool,
    default_context: Option<ContextMode>,
    skills: Option<Vec<Cow<'a, str>>>,
    extensions: Vec<Cow<'a, str>>,
    timeout: Option<String>,
    retry_max_time: Option<String>,
    max_turns: Option<u32>,
    max_depth: Option<u32>,
    isolation: Option<Isolation>,
    protect_paths: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    require_changes: bool,
    worktree_cache: &'a [String],
    output: Option<Cow<'a, str>>,
    schema: Option<&'a Value>,
    ignored: &'a [String],
    warnings: &'a [String],
    prompt: &'a str,
}

impl<'a> AgentDetail<'a> {
    fn new(summary: AgentSummary<'a>, agent: &'a AgentDefinition) -> Self {
        let format_duration = |duration| humantime::format_duration(duration).to_string();
        Self {
            summary,
            fallbacks: &agent.fallback_models,
            preferred_models: &agent.preferred_models,
            thinking: agent.thinking,
            runner: agent.runner.as_ref().map(serialize_runner),
            launcher: agent.launcher.as_deref(),
            denied_tools: &agent.denied_tools,
            required_tools: &agent.required_tools,
            prompt_mode: agent.prompt_mode,
            project_context: agent.project_context,
            default_context: agent.default_context,
            skills: agent.skills.as_deref().map(format_paths),
            extensions: format_paths(&agent.extensions),
            timeout: agent.timeout.map(format_duration),
            retry_max_time: agent.retry_max_time.map(format_duration),
            max_turns: agent.max_turns,
            max_depth: agent.max_depth,
            isolation: agent.isolation,
            protect_paths: &agent.protected_paths,
            require_changes: agent.requires_changes,
            worktree_cache: &agent.cache_directories,
            output: agent.output_path.as_deref().map(Path::to_string_lossy),
            schema: agent.schema.as_ref(),
            ignored: &agent.ignored_keys,
            warnings: &agent.warnings,
            prompt: &agent.prompt,
        }
    }
}

pub fn show_agent(args: &ShowArgs, working_directory: &Path) -> Result<Exit> {
    let entry = find_catalog_entry(&args.agent, working_directory).map_err(Error::new_usage)?;
    let agent = match entry.definition {
        Ok(ref agent) => agent,
        Err(error) => return Err(Error::new_usage(error)),
    };
    let detail = AgentDetail::new(AgentSummary::from_entry(&entry), agent);

    let mut stdout = Stdout::new();
    if args.json {
        stdout.write_json_line(&detail)?;
    } else {
        print_text(&mut stdout, &detail, agent)?;
    }
    Ok(Exit::Success)
}

fn print_text(stdout: &mut Stdout, detail: &AgentDetail, agent: &AgentDefinition) -> Result<()> {
    let record = json!(detail);
    for (key, value) in record.as_object().expect("a struct serializes to an object") {
        let text = match key.as_str() {
            "ok" | "prompt" => continue,
            // For these two keys an empty list differs from the default, so it is printed.
            "tools" | "skills" if value.as_array().is_some_and(Vec::is_empty) => {
                let label = if agent.is_external() { "its own" } else { "none" };
                label.to_owned()
            }
            _ => format_value(value),
        };
        if !text.is_empty() {
            writeln!(stdout, "{:16} {}", key.replace('_', " "), to_single_line(&text))?;
        }
    }
    writeln!(stdout, "\n{}", escape_control_characters(&agent.prompt))
}

/// Returns `runner` in the form that an agent file uses.
fn serialize_runner(runner: &AgentRunner) -> Value {
    match runner {
        AgentRunner::Named(name) => json!(name),
        AgentRunner::ExternalCli { command, args } => {
            json!({"type": "external-cli", "command": command, "args": args})
        }
        AgentRunner::ExternalJob { provider, options } => {
            json!({"type": "external-job", "provider": provider, "options": options})
        }
    }
}

/// Serializing a `PathBuf` directly would fail if it is not UTF-8.
fn format_paths(paths: &[PathBuf]) -> Vec<Cow<'_, str>> {
    paths.iter().map(|path| path.to_string_lossy()).collect()
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(format_value).collect::<Vec<_>>().join(", "),
        _ => value.to_string(),
    }
}
