//! Parses a custom agent of Codex: a TOML file that overrides settings of its config.toml.
//!
//! Any of those settings may be a restriction, so an unknown key is rejected.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use toml::Spanned;

use super::builder::DefinitionBuilder;
use super::definition::AgentDefinition;
use super::dialect::Dialect;
use super::error::{DefinitionError, FieldError};
use super::format::CODEX_PROMPT_KEY;
use super::identity::AgentIdentity;
use crate::frontmatter::key::FieldKey;
use crate::frontmatter::scanner::get_line_number;
use crate::frontmatter::value::{ValueError, parse_keyword, parse_map};
use crate::tool_names::{WEB_TOOLS, WRITE_TOOLS};

/// These only tune the model or Codex's user interface.
const IGNORED_KEYS: [&str; 11] = [
    "nickname_candidates",
    "personality",
    "service_tier",
    "hide_agent_reasoning",
    "model_verbosity",
    "model_reasoning_summary",
    "model_supports_reasoning_summaries",
    "model_context_window",
    "model_auto_compact_token_limit",
    "plan_mode_reasoning_effort",
    "tool_output_token_limit",
];
const UNKNOWN_SETTING: FieldError =
    FieldError::Unenforceable { alternative: "a Markdown file of sa-agent(5)" };

pub fn parse_codex_text(
    text: &str,
    path: Option<&Path>,
    working_directory: &Path,
) -> Result<AgentDefinition, DefinitionError> {
    let settings: BTreeMap<Spanned<String>, Value> = toml::from_str(text).map_err(|cause| {
        let offset = cause.span().map_or(0, |span| text.floor_char_boundary(span.start));
        let line_number = get_line_number(text, offset);
        DefinitionError::InvalidToml { line_number, cause: Box::new(cause) }
    })?;
    let Some(prompt) = settings.get(CODEX_PROMPT_KEY).and_then(Value::as_str) else {
        return Err(DefinitionError::MissingCodexPrompt);
    };

    let identity = AgentIdentity::from_codex_text(text, path);
    let builder = DefinitionBuilder::new(identity, path, prompt, Dialect::Codex);
    let mut parser = CodexParser { builder };
    for (key, value) in &settings {
        parser.apply_setting(key.get_ref(), value).map_err(|cause| {
            let line_number = get_line_number(text, key.span().start);
            DefinitionError::InvalidField { line_number, key: key.get_ref().clone(), cause }
        })?;
    }
    parser.builder.build_definition(working_directory)
}

struct CodexParser {
    builder: DefinitionBuilder,
}

impl CodexParser {
    fn apply_setting(&mut self, key: &str, value: &Value) -> Result<(), FieldError> {
        match key {
            CODEX_PROMPT_KEY => Ok(()),
            "name" => self.apply_value(FieldKey::Name, value),
            "description" => {
                self.builder.set_description(value.as_str().unwrap_or_default().trim());
                Ok(())
            }
            "model" => self.apply_value(FieldKey::Model, value),
            "model_reasoning_effort" => self.apply_value(FieldKey::Thinking, value),
            "sandbox_mode" => self.apply_sandbox_mode(value),
            "approval_policy" => self.apply_approval_policy(value),
            "web_search" => self.apply_web_search(value),
            "features" => self.apply_features(value),
            "mcp_servers" => self.apply_mcp_servers(value),
            "skills" => self.apply_skills(value),
            _ if IGNORED_KEYS.contains(&key) || only_widens_sandbox(key, value) => {
                self.builder.ignore_key(key);
                Ok(())
            }
            _ => Err(UNKNOWN_SETTING),
        }
    }

    fn apply_value(&mut self, key: FieldKey, value: &Value) -> Result<(), FieldError> {
        self.builder.apply_value(key, value)?;
        Ok(())
    }

    fn deny_tool(&mut self, tool: &str) -> Result<(), FieldError> {
        self.apply_value(FieldKey::DeniedTools, &json!(tool))
    }

    fn apply_sandbox_mode(&mut self, value: &Value) -> Result<(), FieldError> {
        match parse_keyword(value)?.as_str() {
            "read-only" => return self.apply_value(FieldKey::ReadOnly, &json!(true)),
            "workspace-write" => self.builder.require_sandbox(),
            "danger-full-access" => {}
            _ => {
                let expected = "read-only, workspace-write or danger-full-access";
                return Err(ValueError::new(expected, value).into());
            }
        }
        self.builder.grant_tools(&WRITE_TOOLS);
        Ok(())
    }

    fn apply_approval_policy(&mut self, value: &Value) -> Result<(), FieldError> {
        match parse_keyword(value)?.as_str() {
            // These ask only before leaving the sandbox, which a run never does.
            "never" | "on-request" | "on-failure" => Ok(()),
            "untrusted" => {
                self.builder.add_warning(
                    "bash, edit and write are denied, because each call would need approval",
                );
                self.apply_value(FieldKey::ReadOnly, &json!(true))
            }
            _ => Err(ValueError::new("never, on-request, on-failure or untrusted", value).into()),
        }
    }

    fn apply_web_search(&mut self, value: &Value) -> Result<(), FieldError> {
        match parse_keyword(value)?.as_str() {
            "live" => {
                self.builder.grant_tools(&WEB_TOOLS);
                Ok(())
            }
            "cached" => {
                self.builder.grant_tools(&["web_search"]);
                self.deny_tool("web_fetch")
            }
            "disabled" => self.deny_tool(&WEB_TOOLS.join(",")),
            _ => Err(ValueError::new("live, cached or disabled", value).into()),
        }
    }

    fn apply_features(&mut self, value: &Value) -> Result<(), FieldError> {
        for (feature, is_enabled) in parse_map(value)? {
            match feature.as_str() {
                _ if is_enabled == true => self.builder.ignore_key("features"),
                "multi_agent" | "multi_agent_v2" => self.deny_tool("subagent")?,
                "shell_tool" => self.deny_tool("bash")?,
                // No run has these.
                "apps" | "plugins" | "goals" | "memories" | "image_generation" => {}
                _ => return Err(FieldError::UnenforceablePermission { name: feature }),
            }
        }
        Ok(())
    }

    /// Starts no server, and denies each one that the file disables or restricts to some of its tools.
    fn apply_mcp_servers(&mut self, value: &Value) -> Result<(), FieldError> {
        for (name, server) in parse_map(value)? {
            let has_tool_rules = ["enabled_tools", "disabled_tools", "tools"]
                .iter()
                .any(|key| !server[key].is_null());
            if server["enabled"] == false || has_tool_rules {
                self.deny_tool(&format!("mcp__{name}"))?;
            } else {
                self.builder.ignore_key("mcp_servers");
            }
        }
        Ok(())
    }

    fn apply_skills(&mut self, value: &Value) -> Result<(), FieldError> {
        for (key, setting) in parse_map(value)? {
            let is_enabled = |skill: &Value| skill["enabled"] != false;
            if key == "config"
                && setting.as_array().is_some_and(|skills| skills.iter().all(is_enabled))
            {
                self.builder.ignore_key("skills");
            } else {
                self.builder
                    .add_warning("all skills are disabled, because sa cannot disable only some");
                return self.apply_value(FieldKey::Skills, &json!(false));
            }
        }
        Ok(())
    }
}

/// A file cannot widen sa's sandbox, whose defaults are to deny what these settings allow.
fn only_widens_sandbox(key: &str, value: &Value) -> bool {
    let is_grant = |name: &String| name == "network_access" || name == "writable_roots";
    key == "sandbox_workspace_write"
        && value.as_object().is_some_and(|settings| settings.keys().all(is_grant))
}
