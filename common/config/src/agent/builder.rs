//! Applies the fields of a frontmatter, in order, to an `AgentDefinition`.

use std::path::Path;

use serde_json::Value;

use super::builtin::BUILTIN_PREFIX;
use super::definition::{AgentDefinition, Isolation, PromptMode};
use super::dialect::Dialect;
use super::error::{DefinitionError, FieldError};
use super::identity::AgentIdentity;
use super::limits::AgentLimits;
use super::resources::{ResourceNames, is_extension_path};
use super::runner::{check_external_settings, parse_runner};
use super::tool_policy::ToolPolicy;
use super::unknown_key::is_probable_restriction;
use crate::choices::{ContextMode, ThinkingLevel, split_thinking_suffix};
use crate::directories::resolve_path;
use crate::discovery::is_agent_path;
use crate::frontmatter::field::Field;
use crate::frontmatter::key::{FieldKey, find_similar_restriction};
use crate::frontmatter::value::{
    ValueError, flatten_list, parse_bool, parse_count, parse_duration, parse_keyword, parse_line,
    parse_list, parse_map,
};
use crate::tool_names::parse_tool_list;

#[derive(PartialEq)]
pub enum FieldEffect {
    Applied,
    /// The key is reported in `ignored_keys`.
    Ignored,
}

pub struct DefinitionBuilder {
    /// Lacks the fields that `build_definition` derives from the three parts below.
    agent: AgentDefinition,
    dialect: Dialect,
    tool_policy: ToolPolicy,
    limits: AgentLimits,
    resources: ResourceNames,
}

impl DefinitionBuilder {
    pub fn new(identity: AgentIdentity, path: Option<&Path>, body: &str, dialect: Dialect) -> Self {
        let prompt = body.trim().replace("\r\n", "\n");
        // An empty prompt would only erase the runner's. pi-subagents also appends for `delegate`.
        let prompt_mode = if prompt.is_empty() || identity.name == "delegate" {
            PromptMode::Append
        } else {
            dialect.get_prompt_mode()
        };

        Self {
            agent: AgentDefinition {
                name: identity.name,
                aliases: identity.aliases,
                path: path.map(Path::to_owned),
                prompt,
                prompt_mode,
                project_context: true,
                ..AgentDefinition::default()
            },
            dialect,
            tool_policy: ToolPolicy::new(dialect),
            limits: AgentLimits::default(),
            resources: ResourceNames::default(),
        }
    }

    pub fn apply_field(&mut self, field: &Field) -> Result<(), FieldError> {
        if let Some(restriction) = field.find_embedded_restriction() {
            return Err(FieldError::EmbeddedRestriction { restriction });
        }

        let effect = match self.dialect.find_key(field) {
            Some(FieldKey::Description) => {
                self.set_description(&field.parse_free_text());
                FieldEffect::Applied
            }
            Some(FieldKey::Ignored) => FieldEffect::Ignored,
            Some(FieldKey::Steps) if !field.is_restriction() => FieldEffect::Ignored,
            Some(key) => self.apply_value(key, &field.parse_value())?,
            None if let Some(restriction) = find_similar_restriction(field.name) => {
                return Err(FieldError::MisspelledRestriction { restriction });
            }
            None if is_probable_restriction(field.name, &field.parse_value()) => {
                return Err(FieldError::Unenforceable { alternative: "a key of sa-agent(5)" });
            }
            None => FieldEffect::Ignored,
        };

        if effect == FieldEffect::Ignored {
            self.ignore_key(field.name);
        }
        Ok(())
    }

    pub fn set_description(&mut self, description: &str) {
        self.agent.description = description.to_owned();
    }

    pub fn ignore_key(&mut self, name: &str) {
        if !self.agent.ignored_keys.iter().any(|key| key == name) {
            self.agent.ignored_keys.push(name.to_owned());
        }
    }

    pub fn add_warning(&mut self, warning: &str) {
        self.agent.warnings.push(warning.to_owned());
    }

    pub fn require_sandbox(&mut self) {
        self.agent.requires_sandbox = true;
    }

    /// Grants `tools` in addition to the default ones, unless a key lists the tools or denies them.
    pub fn grant_tools(&mut self, tools: &[&str]) {
        self.tool_policy.add_implied_tools(tools);
    }

    /// Resolves the skills and extensions, and validates the combination of all fields.
    pub fn build_definition(
        self,
        working_directory: &Path,
    ) -> Result<AgentDefinition, DefinitionError> {
        let Self { mut agent, mut tool_policy, mut limits, mut resources, .. } = self;

        if is_agent_path(&agent.name) || agent.name.starts_with(BUILTIN_PREFIX) {
            let warning =
                format!("`-a` does not parse `{}` as a name; pass the file's path", agent.name);
            agent.warnings.push(warning);
        }

        if let Some(tools) = &mut tool_policy.allowed_tools {
            resources.extensions.extend(tools.extract_if(.., |tool| is_extension_path(tool)));
        }
        if tool_policy.denies_skills() {
            resources.skills = Some(Vec::new());
        }
        let directory = agent.path.as_deref().and_then(Path::parent).unwrap_or(working_directory);
        agent.skills = resources.resolve_skills(directory, working_directory, &mut agent.warnings);
        agent.extensions = resources.resolve_extensions(directory)?;

        tool_policy.finish_allow_list()?;
        if tool_policy.denies_subagents() {
            limits.limit_depth(0);
        }
        agent.tools = tool_policy.allowed_tools;
        agent.denied_tools = tool_policy.deny_patterns;
        agent.timeout = limits.timeout;
        agent.retry_max_time = limits.retry_max_time;
        agent.max_turns = limits.max_turns;
        agent.max_depth = limits.max_depth;

        check_external_settings(&agent)?;
        Ok(agent)
    }

    pub fn apply_value(&mut self, key: FieldKey, value: &Value) -> Result<FieldEffect, FieldError> {
        let Self { agent, dialect, tool_policy, limits, resources } = self;
        let warnings = &mut agent.warnings;

        match key {
            // For these three keys, no value means an empty list. For the others it means unset.
            FieldKey::Tools => tool_policy.apply_allow_list(value, warnings)?,
            FieldKey::Skills => resources.add_skills(value)?,
            FieldKey::Subagents => limits.limit_subagents(value, warnings)?,
            _ if value.is_null() => {}

            // These values are read before this point, so they are only validated.
            FieldKey::Name | FieldKey::Package | FieldKey::Description => {
                parse_line(value)?;
            }
            FieldKey::Aliases => {
                parse_list(value)?;
            }
            FieldKey::Enabled if !parse_bool(value)? => return Err(FieldError::Disabled),
            FieldKey::Disabled if parse_bool(value)? => return Err(FieldError::Disabled),
            FieldKey::Enabled | FieldKey::Disabled => {}
            FieldKey::Invocation { is_manual_value } => {
                agent.is_manual |= parse_bool(value)? == is_manual_value;
            }
            FieldKey::Kind if value == "remote" => return Err(FieldError::RemoteAgent),
            FieldKey::Kind => return Ok(FieldEffect::Ignored),

            FieldKey::Model if *dialect == Dialect::Standard => {
                set_model(agent, &parse_line(value)?)
            }
            FieldKey::Model => {
                let models = parse_list(value)?;
                agent.preferred_models =
                    models.iter().filter_map(|model| dialect.to_model_id(model)).collect();
            }
            FieldKey::FallbackModels => agent.fallback_models = parse_list(value)?,
            FieldKey::Thinking => agent.thinking = parse_thinking(value)?.or(agent.thinking),
            FieldKey::Runner => agent.runner = Some(parse_runner(value)?),
            FieldKey::Launcher => agent.launcher = Some(parse_line(value)?),

            FieldKey::RequiredTools => {
                agent.required_tools = parse_tool_list(&flatten_list(value)?)
            }
            FieldKey::DeniedTools => {
                tool_policy.apply_deny_list(&flatten_list(value)?, warnings)?
            }
            FieldKey::Permissions => tool_policy.apply_permissions(value, warnings)?,
            FieldKey::Hooks => {
                let has_blocking_hook = tool_policy.apply_hooks(value, warnings)?;
                if !has_blocking_hook {
                    return Ok(FieldEffect::Ignored);
                }
            }
            FieldKey::ReadOnly if parse_bool(value)? => tool_policy.deny_write_tools()?,
            FieldKey::ReadOnly => {}
            FieldKey::PermissionMode if is_plan_mode(value)? => tool_policy.deny_write_tools()?,
            FieldKey::PermissionMode => return Ok(FieldEffect::Ignored),

            FieldKey::PromptMode => agent.prompt_mode = parse_prompt_mode(value)?,
            FieldKey::ProjectContext => agent.project_context = parse_bool(value)?,
            FieldKey::OmitProjectContext => agent.project_context = !parse_bool(value)?,
            FieldKey::DefaultReads => {
                append_read_instruction(&mut agent.prompt, &parse_list(value)?)
            }
            FieldKey::DefaultContext => agent.default_context = Some(parse_line(value)?.parse()?),
            FieldKey::InheritContext => {
                let mode = if parse_bool(value)? { ContextMode::Fork } else { ContextMode::Fresh };
                agent.default_context = Some(mode);
            }

            FieldKey::SkillPath => resources.skill_directories.extend(parse_list(value)?),
            FieldKey::Extensions => match parse_bool(value) {
                // sa loads only extensions that are named.
                Ok(true) => return Ok(FieldEffect::Ignored),
                Ok(false) => {}
                Err(_) => resources.extensions.extend(parse_list(value)?),
            },
            FieldKey::ExcludedExtensions => {
                resources.excluded_extensions.extend(parse_list(value)?)
            }
            FieldKey::Isolated => resources.is_isolated = parse_bool(value)?,

            FieldKey::Timeout => limits.limit_timeout(parse_duration(value)?),
            FieldKey::TimeoutCount { unit } => limits.limit_timeout(unit * parse_count(value)?),
            FieldKey::RetryMaxTime => limits.limit_retry_time(parse_duration(value)?),
            FieldKey::MaxTurns | FieldKey::Steps => limits.limit_turns(parse_count(value)?),
            FieldKey::TurnBudget => limits.limit_turns(parse_turn_budget(value)?),
            // pi-subagents counts the agent itself as the first level.
            FieldKey::MaxDepth => limits.limit_depth(parse_count(value)?.saturating_sub(1)),

            FieldKey::Isolation => agent.isolation = Some(parse_isolation(value)?),
            FieldKey::ProtectedPaths => agent.protected_paths.extend(parse_globs(value)?),
            FieldKey::RequireChanges => agent.requires_changes |= parse_bool(value)?,
            FieldKey::WorktreeCache => agent.cache_directories.extend(parse_list(value)?),
            FieldKey::Output if parse_bool(value).is_ok() => return Ok(FieldEffect::Ignored),
            FieldKey::Output => {
                agent.output_path = Some(resolve_path(parse_line(value)?.as_ref(), Path::new("")));
            }
            FieldKey::Schema => agent.schema = Some(Value::Object(parse_map(value)?)),

            FieldKey::ToolBudget if parse_map(value)?.keys().any(|name| name != "soft") => {
                return Err(FieldError::Unenforceable { alternative: "maxTurns" });
            }
            FieldKey::Acceptance if value.get("verify").is_some() => {
                return Err(FieldError::Unenforceable { alternative: "sa-launch --gate" });
            }
            FieldKey::Unenforceable { alternative } => {
                return Err(FieldError::Unenforceable { alternative });
            }
            FieldKey::ToolBudget | FieldKey::Acceptance | FieldKey::Ignored => {
                return Ok(FieldEffect::Ignored);
            }
        }
        Ok(FieldEffect::Applied)
    }
}

/// Applies `MODEL[:LEVEL]`. A `thinking` key takes precedence over `LEVEL`.
fn set_model(agent: &mut AgentDefinition, text: &str) {
    let (model, level) = split_thinking_suffix(text);
    let is_unset = model.is_empty() || model.eq_ignore_ascii_case("inherit");
    agent.model = (!is_unset).then(|| model.to_owned());
    agent.thinking = agent.thinking.or(level);
}

fn append_read_instruction(prompt: &mut String, files: &[String]) {
    if files.is_empty() {
        return;
    }
    if !prompt.is_empty() {
        prompt.push_str("\n\n");
    }
    prompt.push_str("Start by reading these files, if they exist: ");
    prompt.push_str(&files.join(", "));
}

/// Returns `None` for `inherit`.
fn parse_thinking(value: &Value) -> Result<Option<ThinkingLevel>, FieldError> {
    if parse_bool(value) == Ok(false) {
        return Ok(Some(ThinkingLevel::Off));
    }
    if parse_keyword(value)? == "inherit" {
        return Ok(None);
    }
    Ok(Some(parse_line(value)?.parse()?))
}

/// Of Claude Code's permission modes, only `plan` is a restriction.
fn is_plan_mode(value: &Value) -> Result<bool, ValueError> {
    match parse_keyword(value)?.as_str() {
        "plan" => Ok(true),
        "default" | "manual" | "acceptedits" | "auto" | "dontask" | "bypasspermissions" => {
            Ok(false)
        }
        _ => Err(ValueError::new("one of Claude Code's modes, such as plan", value)),
    }
}

fn parse_prompt_mode(value: &Value) -> Result<PromptMode, ValueError> {
    match parse_keyword(value)?.as_str() {
        "replace" => Ok(PromptMode::Replace),
        "append" => Ok(PromptMode::Append),
        _ => Err(ValueError::new("replace or append", value)),
    }
}

fn parse_turn_budget(value: &Value) -> Result<u32, ValueError> {
    match parse_map(value)?.get("maxTurns") {
        Some(max_turns) => parse_count(max_turns),
        None => Err(ValueError::new(r#"{"maxTurns": N}"#, value)),
    }
}

/// An item of a YAML list is not split at commas, because a glob such as `*.{c,h}` contains them.
fn parse_globs(value: &Value) -> Result<Vec<String>, ValueError> {
    match value {
        Value::Array(items) => items.iter().map(parse_line).collect(),
        _ => parse_list(value),
    }
}

fn parse_isolation(value: &Value) -> Result<Isolation, ValueError> {
    if parse_keyword(value)? == "worktree" {
        return Ok(Isolation::Worktree);
    }
    if parse_bool(value) == Ok(false) {
        return Ok(Isolation::Forbidden);
    }
    Err(ValueError::new("worktree or off", value))
}
