//! The entries of a grant that name the user's MCP servers.

use std::collections::BTreeSet;

use sa_store::ToolSet;

use crate::outbox::Outbox;

/// A granted `mcp__SERVER__TOOL`, `mcp__SERVER__*` or `mcp__SERVER`.
#[derive(Debug, PartialEq)]
pub struct McpToolPattern<'a> {
    pub server: &'a str,
    /// `None` grants every tool of `server`.
    pub tool: Option<&'a str>,
}

impl<'a> McpToolPattern<'a> {
    /// Returns `None` if `name` is not an MCP tool, or contains any other wildcard.
    pub fn from_name(name: &'a str) -> Option<Self> {
        let path = name.strip_prefix("mcp__")?.trim_suffix("__*");
        let is_literal = path
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || matches!(character, '_' | '-'));
        let pattern = match path.split_once("__") {
            Some((server, tool)) => Self { server, tool: Some(tool) },
            None => Self { server: path, tool: None },
        };
        (is_literal && !pattern.server.is_empty()).then_some(pattern)
    }

    /// Returns whether this pattern grants the tool whose full name is `tool_name`.
    pub fn matches_tool(&self, tool_name: &str) -> bool {
        match tool_name.strip_prefix(&format!("mcp__{}__", self.server)) {
            Some(called_tool) => self.tool.is_none_or(|tool| tool == called_tool),
            None => false,
        }
    }
}

pub fn is_mcp_tool(name: &str) -> bool {
    McpToolPattern::from_name(name).is_some()
}

pub fn list_mcp_patterns(tools: &ToolSet) -> impl Iterator<Item = McpToolPattern<'_>> {
    tools.iter_tools().filter_map(McpToolPattern::from_name)
}

pub fn list_mcp_servers(tools: &ToolSet) -> BTreeSet<&str> {
    list_mcp_patterns(tools).map(|pattern| pattern.server).collect()
}

/// Logs each server in `tools` for which `is_available` is false. This cannot be a warning at launch, because
/// only the running CLI can list its servers.
pub fn report_unavailable_servers(
    tools: &ToolSet,
    is_available: impl Fn(&str) -> bool,
    outbox: &mut Outbox,
) {
    for server in list_mcp_servers(tools) {
        if !is_available(server) {
            outbox.emit_diagnostic(format!(
                "continuing without the MCP server {server}, which is not available"
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_parses_server_and_optional_tool() {
        for (name, server, tool) in [
            ("mcp__git-hub", "git-hub", None),
            ("mcp__github__*", "github", None),
            ("mcp__github__get__issue", "github", Some("get__issue")),
        ] {
            assert_eq!(McpToolPattern::from_name(name), Some(McpToolPattern { server, tool }));
        }
    }

    #[test]
    fn pattern_rejects_other_wildcards_and_empty_server() {
        for name in ["read", "mcp__", "mcp__*", "mcp____tool", "mcp__github__get*", "mcp__a|b"] {
            assert_eq!(McpToolPattern::from_name(name), None, "{name}");
        }
    }

    #[test]
    fn pattern_matches_only_whole_server_and_tool_names() {
        let server_pattern = McpToolPattern { server: "git", tool: None };
        assert!(server_pattern.matches_tool("mcp__git__log"));
        assert!(!server_pattern.matches_tool("mcp__github__log"));

        let tool_pattern = McpToolPattern { server: "git", tool: Some("log") };
        assert!(tool_pattern.matches_tool("mcp__git__log"));
        assert!(!tool_pattern.matches_tool("mcp__git__login"));
    }
}
