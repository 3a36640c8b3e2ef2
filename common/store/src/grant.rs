//! The tools that a run may use and delegate.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The tool with which an agent launches other agents through sa-mcp.
pub const SUBAGENT_TOOL: &str = "subagent";
/// The shell that can write only its temporary directory. An agent sees it under the name of `bash`.
pub const READ_ONLY_SHELL_TOOL: &str = "bash_readonly";

/// An agent's tools, which are also the upper bound for its descendants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Option<ToolSet>", into = "Option<ToolSet>")]
pub enum Grant {
    /// No agent restricts the run, as for a command that the user launched. Stored as `null`.
    #[default]
    Unrestricted,
    Restricted(ToolSet),
}

impl Grant {
    /// Whether the run may do what `tool` does. Always true for `Unrestricted`.
    pub fn allows_tool(&self, tool: &str) -> bool {
        match self {
            Self::Unrestricted => true,
            Self::Restricted(tools) => tools.has_tool(tool),
        }
    }

    /// Returns the tools that were granted by name. The set is empty for `Unrestricted`.
    pub fn get_explicit_tools(&self) -> &ToolSet {
        const NO_TOOLS: &ToolSet = &ToolSet(BTreeSet::new());
        match self {
            Self::Unrestricted => NO_TOOLS,
            Self::Restricted(tools) => tools,
        }
    }
}

impl From<Option<ToolSet>> for Grant {
    fn from(tools: Option<ToolSet>) -> Self {
        tools.map_or(Self::Unrestricted, Self::Restricted)
    }
}

impl From<Grant> for Option<ToolSet> {
    fn from(grant: Grant) -> Self {
        match grant {
            Grant::Unrestricted => None,
            Grant::Restricted(tools) => Some(tools),
        }
    }
}

/// A sorted set of sa's tool names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolSet(BTreeSet<String>);

impl ToolSet {
    pub fn has_tool(&self, tool: &str) -> bool {
        self.0.contains(tool)
    }

    pub fn has_shell(&self) -> bool {
        self.has_tool("bash") || self.has_tool(READ_ONLY_SHELL_TOOL)
    }

    /// Whether one of the tools can change the files in the working directory.
    pub fn can_write(&self) -> bool {
        ["bash", "edit", "write"].iter().any(|tool| self.has_tool(tool))
    }

    pub fn iter_tools(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Returns the first tool in `requested` that a run with these tools may not grant to a child.
    pub fn find_undelegable_tool<'a>(&self, requested: &'a Self) -> Option<&'a str> {
        requested.iter_tools().find(|tool| !self.can_delegate(tool))
    }

    /// Read-only tools and `subagent` can always be delegated. `bash` implies every other tool,
    /// except that `edit` and `write` must be granted by name.
    fn can_delegate(&self, tool: &str) -> bool {
        match tool {
            "read" | "grep" | "find" | "ls" | READ_ONLY_SHELL_TOOL | SUBAGENT_TOOL => true,
            "edit" | "write" => self.has_tool(tool),
            _ => self.has_tool(tool) || self.has_tool("bash"),
        }
    }
}

impl<T: Into<String>> FromIterator<T> for ToolSet {
    fn from_iter<I: IntoIterator<Item = T>>(tools: I) -> Self {
        Self(tools.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unrestricted_grant_allows_every_tool_and_names_none() {
        assert!(Grant::Unrestricted.allows_tool("bash"));
        assert_eq!(Grant::Unrestricted.get_explicit_tools(), &ToolSet::default());
        assert!(!Grant::Restricted(ToolSet::default()).allows_tool("read"));
    }

    #[test]
    fn bash_permits_delegating_every_tool_except_edit_and_write() {
        let tools = ToolSet::from_iter(["bash"]);
        assert_eq!(tools.find_undelegable_tool(&ToolSet::from_iter(["read", "web_fetch"])), None);
        assert_eq!(tools.find_undelegable_tool(&ToolSet::from_iter(["write"])), Some("write"));
    }

    #[test]
    fn empty_tool_set_permits_delegating_only_read_only_tools_and_subagent() {
        let tools = ToolSet::default();
        assert_eq!(tools.find_undelegable_tool(&ToolSet::from_iter(["ls", SUBAGENT_TOOL])), None);
        assert_eq!(tools.find_undelegable_tool(&ToolSet::from_iter(["bash"])), Some("bash"));
    }
}
