//! Parses the `runner` key, and validates the settings of an external runner.

use serde_json::{Map, Value};

use super::definition::{AgentDefinition, AgentRunner};
use super::error::{DefinitionError, FieldError};
use crate::frontmatter::value::{ValueError, parse_line, parse_map};
use crate::tool_names::has_only_name_characters;

/// Parses `runner: NAME` or `runner: {type: TYPE, ...}`.
pub fn parse_runner(value: &Value) -> Result<AgentRunner, FieldError> {
    let Ok(settings) = parse_map(value) else {
        return Ok(AgentRunner::Named(parse_line(value)?.parse()?));
    };

    let runner_type = get_required_text(&settings, "type")?;
    let runner = match runner_type.as_str() {
        "external-cli" => parse_external_cli(&settings)?,
        "external-job" => parse_external_job(&settings)?,
        name => AgentRunner::Named(name.parse().map_err(FieldError::UnknownRunnerType)?),
    };

    let known_keys: &[&str] = match runner {
        AgentRunner::Named(_) => &["type"],
        AgentRunner::ExternalCli { .. } => {
            &["type", "command", "args", "promptDelivery", "capabilities"]
        }
        AgentRunner::ExternalJob { .. } => &["type", "provider", "options"],
    };
    if let Some(key) = settings.keys().find(|key| !known_keys.contains(&key.as_str())) {
        return Err(FieldError::UnknownRunnerKey { key: key.clone(), runner_type });
    }
    Ok(runner)
}

/// Rejects an agent that has an external runner and a setting that sa cannot pass to it.
pub fn check_external_settings(agent: &AgentDefinition) -> Result<(), DefinitionError> {
    if !agent.is_external() {
        return Ok(());
    }

    let settings = [
        ("a tool list", agent.tools.is_some() || !agent.denied_tools.is_empty()),
        ("a model", agent.model.is_some() || !agent.fallback_models.is_empty()),
        ("a model", !agent.preferred_models.is_empty()),
        ("a thinking level", agent.thinking.is_some()),
        ("a turn limit", agent.max_turns.is_some()),
        ("a retry time", agent.retry_max_time.is_some()),
        ("skills", agent.skills.as_ref().is_some_and(|skills| !skills.is_empty())),
        ("extensions", !agent.extensions.is_empty()),
    ];
    for (setting, is_set) in settings {
        if is_set {
            return Err(DefinitionError::UnenforceableOnExternalRunner { setting });
        }
    }
    Ok(())
}

fn parse_external_cli(settings: &Map<String, Value>) -> Result<AgentRunner, FieldError> {
    if let Some(prompt_delivery) = settings.get("promptDelivery")
        && prompt_delivery != "stdin"
    {
        return Err(ValueError::new("promptDelivery: stdin", prompt_delivery).into());
    }
    if settings.contains_key("adapter") {
        return Err(FieldError::UnsupportedAdapter);
    }

    let args = match settings.get("args") {
        None => Vec::new(),
        Some(Value::Array(items)) => items.iter().map(parse_argument).collect::<Result<_, _>>()?,
        Some(value) => {
            return Err(ValueError::new(r#"args as a list such as ["-p", "-"]"#, value).into());
        }
    };
    Ok(AgentRunner::ExternalCli { command: get_required_text(settings, "command")?, args })
}

fn parse_external_job(settings: &Map<String, Value>) -> Result<AgentRunner, FieldError> {
    // `provider` becomes part of a program name, so it must not contain a path separator.
    let provider = get_required_text(settings, "provider")?;
    if !provider.is_ascii() || !has_only_name_characters(&provider, "._-") {
        return Err(ValueError::new("a provider's name, such as slurm", &provider.into()).into());
    }

    let options = match settings.get("options") {
        Some(value) => parse_map(value)?,
        None => Map::new(),
    };
    Ok(AgentRunner::ExternalJob { provider, options: Value::Object(options) })
}

/// Unlike `parse_line`, preserves whitespace and newlines.
fn parse_argument(value: &Value) -> Result<String, ValueError> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(ValueError::new("a quoted argument", value)),
    }
}

fn get_required_text(
    settings: &Map<String, Value>,
    key: &'static str,
) -> Result<String, FieldError> {
    let text = parse_line(settings.get(key).unwrap_or(&Value::Null))?;
    if text.is_empty() {
        return Err(FieldError::MissingRunnerKey { key });
    }
    Ok(text)
}
