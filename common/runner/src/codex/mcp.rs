//! The entries of `mcp_servers` in the config overrides of a Codex thread.

use std::collections::BTreeSet;

use sa_store::ToolSet;
use serde::Serialize;

use crate::mcp::ATTACHED_FLAG;
use crate::mcp::attached::{AttachedServer, MAX_CALL_TIMEOUT};
use crate::mcp::grant::list_mcp_patterns;

/// Without this approval mode, every call fails under the approval policy `never`.
const APPROVE_ALL_CALLS: &str = "approve";

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum McpServerConfig {
    /// A server in Codex's config starts unless it is disabled by name.
    Disabled { enabled: bool },
    Granted {
        /// Makes a server that cannot start an error.
        required: bool,
        default_tools_approval_mode: &'static str,
        /// `None` enables all tools.
        #[serde(skip_serializing_if = "Option::is_none")]
        enabled_tools: Option<Vec<String>>,
    },
    Attached {
        command: String,
        args: [&'static str; 1],
        /// The only variables that Codex passes to the server.
        env_vars: BTreeSet<String>,
        enabled: bool,
        required: bool,
        default_tools_approval_mode: &'static str,
        tool_timeout_sec: i32,
    },
}

impl McpServerConfig {
    /// Returns the entry that restricts the user's server `server_name` to `granted_tools`.
    pub fn from_grant(server_name: &str, granted_tools: &ToolSet) -> Self {
        let patterns: Vec<_> = list_mcp_patterns(granted_tools)
            .filter(|pattern| pattern.server == server_name)
            .collect();
        if patterns.is_empty() {
            return Self::Disabled { enabled: false };
        }

        // Collects to `None` if any pattern grants the whole server.
        let enabled_tools = patterns.iter().map(|pattern| pattern.tool.map(String::from)).collect();
        Self::Granted {
            required: true,
            default_tools_approval_mode: APPROVE_ALL_CALLS,
            enabled_tools,
        }
    }

    /// Returns the entry that starts sa-mcp with the variables in `variable_names`.
    pub fn from_attached_server(server: AttachedServer, variable_names: BTreeSet<String>) -> Self {
        Self::Attached {
            command: server.program,
            args: [ATTACHED_FLAG],
            env_vars: variable_names,
            enabled: true,
            required: true,
            default_tools_approval_mode: APPROVE_ALL_CALLS,
            tool_timeout_sec: MAX_CALL_TIMEOUT,
        }
    }
}
