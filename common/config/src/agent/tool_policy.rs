//! The keys that allow and deny tools. An ambiguous value narrows the grant or is rejected.

use std::collections::HashSet;
use std::slice;

use serde_json::{Map, Value};

use super::dialect::Dialect;
use super::dialect_tools::{list_denied_equivalents, translate_tools};
use super::error::{DefinitionError, FieldError};
use crate::frontmatter::value::{ValueError, flatten_list, parse_bool, parse_keyword, parse_map};
use crate::tool_names::{
    self, READ_TOOLS, WRITE_TOOLS, has_only_name_characters, is_denied, parse_tool_list,
};

/// The hook events that can block a tool call.
const BLOCKING_HOOK_EVENTS: [&str; 2] = ["PreToolUse", "PermissionRequest"];
/// The name of the tool that starts a subagent, in each dialect.
const SUBAGENT_TOOLS: [&str; 3] = ["Agent", "Task", "subagent"];
/// The tool that loads a skill in other programs.
const SKILL_TOOL: &str = "skill";
/// Permissions that restrict what every tool may access, rather than naming a tool.
const ACCESS_PERMISSIONS: [&str; 3] = ["external_directory", "filesystem", "network"];
/// Bounds each list, because comparing two lists takes quadratic time.
const MAX_TOOL_COUNT: usize = 1000;

/// The allow list and deny list of one agent file.
#[derive(Default)]
pub struct ToolPolicy {
    /// `None` until a `tools` key is applied.
    pub allowed_tools: Option<Vec<String>>,
    pub deny_patterns: Vec<String>,
    dialect: Dialect,
    /// The tools that keys other than `tools` enable.
    implied_tools: Vec<String>,
    /// Whether a `tools` key lists every allowed tool, rather than changes to the default ones.
    has_complete_list: bool,
}

impl ToolPolicy {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    pub fn add_implied_tools(&mut self, tools: &[&str]) {
        self.implied_tools.extend(tools.iter().map(ToString::to_string));
    }

    /// Applies a `tools` key. A repeated key is intersected with the earlier ones.
    pub fn apply_allow_list(
        &mut self,
        value: &Value,
        warnings: &mut Vec<String>,
    ) -> Result<(), FieldError> {
        let tools = match value {
            Value::Object(switches) => self.apply_switches(switches, warnings)?,
            Value::Bool(false) => Vec::new(),
            _ => parse_tool_list(&flatten_list(value)?),
        };
        if tools.len() > MAX_TOOL_COUNT {
            return Err(FieldError::TooManyAllowedTools { max_count: MAX_TOOL_COUNT });
        }
        if let Some(name) = tools.iter().find(|tool| tool.starts_with(['!', '-', '[', '"', '\''])) {
            return Err(FieldError::InvalidToolName { name: name.clone(), example: "read, grep" });
        }
        let tools = translate_tools(self.dialect, tools, warnings);
        self.has_complete_list |= !value.is_object();

        match &mut self.allowed_tools {
            None => self.allowed_tools = Some(tools),
            Some(allowed_tools) => {
                allowed_tools.retain(|tool| tools.contains(tool));
                warnings
                    .push("tools are listed twice; only those in both lists are granted".into());
            }
        }
        Ok(())
    }

    /// Denies each tool in `list`. A scoped name denies the whole tool.
    pub fn apply_deny_list(
        &mut self,
        list: &str,
        warnings: &mut Vec<String>,
    ) -> Result<(), FieldError> {
        for name in tool_names::split_tool_list(list) {
            let tool = tool_names::strip_scope(name);
            let is_scoped = name.contains('(');
            let is_valid = !tool.is_empty()
                && has_only_name_characters(tool, "_-.:/*")
                && (!is_scoped || has_closed_scope(name));
            if !is_valid {
                return Err(FieldError::InvalidToolName {
                    name: name.to_owned(),
                    example: "bash, write",
                });
            }

            if ACCESS_PERMISSIONS.iter().any(|permission| permission.eq_ignore_ascii_case(tool)) {
                return Err(FieldError::UnenforceablePermission { name: tool.to_owned() });
            }
            if is_scoped {
                warnings
                    .push(format!("{tool} is denied entirely, because sa cannot deny only {name}"));
            }
            let pattern = if tool_names::is_wildcard(tool) { "*" } else { tool };
            self.add_deny_pattern(pattern)?;
            for canonical_name in list_denied_equivalents(tool) {
                self.add_deny_pattern(canonical_name)?;
            }
            // OpenCode names the tool of an MCP server `SERVER_TOOL`.
            if self.dialect == Dialect::OpenCode
                && let Some((server, _)) = tool.split_once(['_', '*'])
                && !server.is_empty()
            {
                self.add_deny_pattern(&format!("mcp__{server}*"))?;
            }
        }
        Ok(())
    }

    pub fn deny_write_tools(&mut self) -> Result<(), FieldError> {
        for tool in WRITE_TOOLS {
            self.add_deny_pattern(tool)?;
        }
        self.add_deny_pattern("NotebookEdit")
    }

    /// Applies a map from tool to permission, or from permission to tools. `allow` grants a tool
    /// only in OpenCode, which has no other key for that. `ask` denies, because a run is not interactive.
    pub fn apply_permissions(
        &mut self,
        value: &Value,
        warnings: &mut Vec<String>,
    ) -> Result<(), FieldError> {
        let rules = parse_map(value)?;
        if rules.len() > MAX_TOOL_COUNT {
            return Err(FieldError::TooManyDeniedTools { max_count: MAX_TOOL_COUNT });
        }

        for (index, (name, rule)) in rules.iter().enumerate() {
            match name.to_lowercase().as_str() {
                "allow" => {}
                "deny" | "ask" => self.apply_deny_list(&flatten_list(rule)?, warnings)?,
                tool if allows_every_call(rule)? => {
                    if self.dialect == Dialect::OpenCode
                        && (rule.is_string() || rule.get("*").is_some())
                    {
                        self.add_implied_tools(list_opencode_grants(tool));
                    }
                }
                "*" => {
                    // The later rules are the exceptions to this one.
                    let mut exceptions = Vec::new();
                    for (later_name, later_rule) in rules.iter().skip(index + 1) {
                        if allows_every_call(later_rule) == Ok(true) {
                            exceptions.push(later_name.as_str());
                        }
                    }
                    if self.dialect == Dialect::OpenCode {
                        for name in exceptions.clone() {
                            exceptions.extend(list_opencode_grants(name));
                        }
                    }
                    self.add_deny_pattern(&tool_names::build_all_except_pattern(exceptions))?;
                }
                tool => {
                    // In some dialects `edit` covers every file modification, including `write`.
                    // OpenCode ignores a rule for `write`.
                    let has_write_rule =
                        self.dialect != Dialect::OpenCode && rules.contains_key("write");
                    if tool == "edit" && !has_write_rule {
                        self.add_deny_pattern("write")?;
                    }
                    if rule != "deny" {
                        warnings.push(format!(
                            "{name} is denied, because sa supports neither `ask` nor per-call rules"
                        ));
                    }
                    self.apply_deny_list(name, warnings)?;
                }
            }
        }
        Ok(())
    }

    /// Denies each tool that a blocking hook guards, because sa runs no hooks. Returns whether
    /// `value` has such a hook.
    pub fn apply_hooks(
        &mut self,
        value: &Value,
        warnings: &mut Vec<String>,
    ) -> Result<bool, FieldError> {
        let mut has_blocking_hook = false;
        for (event, hooks) in parse_map(value)? {
            if !BLOCKING_HOOK_EVENTS.iter().any(|name| name.eq_ignore_ascii_case(&event)) {
                continue;
            }

            for hook in hooks.as_array().map_or(slice::from_ref(&hooks), Vec::as_slice) {
                // An empty matcher or a regular expression does not identify the guarded tools.
                let matcher = hook["matcher"].as_str().unwrap_or_default();
                if matcher.trim().is_empty() || !has_only_name_characters(matcher, "_-|, ") {
                    return Err(FieldError::UnenforceableHook { event });
                }
                self.apply_deny_list(&matcher.replace('|', ","), warnings)?;
                warnings
                    .push(format!("{matcher} is denied, because sa cannot run its {event} hook"));
                has_blocking_hook = true;
            }
        }
        Ok(has_blocking_hook)
    }

    pub fn denies_subagents(&self) -> bool {
        SUBAGENT_TOOLS.iter().any(|tool| is_denied(tool, &self.deny_patterns))
    }

    /// A wildcard does not count, because a skill is not a tool in sa.
    pub fn denies_skills(&self) -> bool {
        self.deny_patterns.iter().any(|pattern| pattern.eq_ignore_ascii_case(SKILL_TOOL))
    }

    /// Adds the implied tools to `allowed_tools` and removes the denied ones. Call it after the last key is applied.
    pub fn finish_allow_list(&mut self) -> Result<(), DefinitionError> {
        if !self.has_complete_list && !self.implied_tools.is_empty() {
            let default_tools = READ_TOOLS.map(String::from).to_vec();
            let mut tools = self.allowed_tools.take().unwrap_or(default_tools);
            tools.append(&mut self.implied_tools);
            self.allowed_tools = Some(parse_tool_list(&tools.join(",")));
        }

        let mut seen_patterns = HashSet::new();
        self.deny_patterns.retain(|pattern| seen_patterns.insert(pattern.clone()));

        if let Some(allowed_tools) = &mut self.allowed_tools
            && !allowed_tools.is_empty()
        {
            allowed_tools.retain(|tool| !is_denied(tool, &self.deny_patterns));
            if allowed_tools.is_empty() {
                return Err(DefinitionError::AllToolsDenied);
            }
        }
        Ok(())
    }

    /// Applies `tools: {bash: true, write: false}` as changes to `READ_TOOLS`, and returns the list.
    fn apply_switches(
        &mut self,
        switches: &Map<String, Value>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<String>, FieldError> {
        let mut enabled_tools = READ_TOOLS.to_vec();
        for (tool, is_enabled) in switches {
            if parse_bool(is_enabled)? {
                enabled_tools.push(tool);
            } else {
                self.apply_deny_list(tool, warnings)?;
            }
        }

        // In OpenCode, `edit` and `write` set the same permission.
        if self.dialect == Dialect::OpenCode {
            for (tool, other_tool) in [("edit", "write"), ("write", "edit")] {
                let is_disabled =
                    switches.get(tool).is_some_and(|value| parse_bool(value) == Ok(false));
                if is_disabled && !switches.contains_key(other_tool) {
                    self.add_deny_pattern(other_tool)?;
                }
            }
        }
        Ok(parse_tool_list(&enabled_tools.join(",")))
    }

    /// Adds `pattern`, preceded by the canonical name of each known tool that it matches.
    fn add_deny_pattern(&mut self, pattern: &str) -> Result<(), FieldError> {
        for tool in tool_names::list_canonical_names() {
            if is_denied(tool, &[pattern]) {
                self.deny_patterns.push(tool.to_owned());
            }
        }
        self.deny_patterns.push(pattern.to_owned());

        if self.deny_patterns.len() > MAX_TOOL_COUNT {
            return Err(FieldError::TooManyDeniedTools { max_count: MAX_TOOL_COUNT });
        }
        Ok(())
    }
}

/// Returns the tools that OpenCode's permission `name` covers.
fn list_opencode_grants(name: &str) -> &'static [&'static str] {
    match name {
        "glob" => &["find"],
        "list" => &["ls"],
        "bash" => &["bash"],
        "edit" => &["edit", "write"],
        "webfetch" => &["web_fetch"],
        "websearch" => &["web_search"],
        _ => &[],
    }
}

fn has_closed_scope(name: &str) -> bool {
    name.ends_with(')') && name.matches('(').count() == name.matches(')').count()
}

/// Returns whether `rule` is `allow`, or a map of call patterns whose rules all are.
fn allows_every_call(rule: &Value) -> Result<bool, ValueError> {
    if let Value::Object(rules_by_pattern) = rule {
        // No early return, so that every nested rule is validated.
        let mut allows_all = true;
        for nested_rule in rules_by_pattern.values() {
            allows_all &= allows_every_call(nested_rule)?;
        }
        return Ok(allows_all);
    }

    match parse_keyword(rule).as_deref() {
        Ok("allow") => Ok(true),
        Ok("ask" | "deny") => Ok(false),
        _ => Err(ValueError::new("allow, ask or deny", rule)),
    }
}
