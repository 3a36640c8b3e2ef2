//! The sa-mcp process that an agent CLI starts for `--intercom` and the `subagent` tool.

use sa_os::installation;
use sa_store::Request;

use crate::mcp::server::{SERVER_NAME, get_served_tools};

/// The timeout for a client that requires one, although a call such as `wait` may block indefinitely. It is the
/// maximum of a JavaScript timer, which is 24 days in milliseconds.
pub const MAX_CALL_TIMEOUT: i32 = i32::MAX;

pub struct AttachedServer {
    pub program: String,
    /// The names that the agent sees, such as `mcp__sa__launch`.
    pub tool_names: Vec<String>,
}

impl AttachedServer {
    /// Returns `None` if `request` needs none of the tools of sa-mcp.
    pub fn from_request(request: &Request) -> Option<Self> {
        let tools = get_served_tools(request);
        if tools.is_empty() {
            return None;
        }

        let program = installation::get_tools_directory().unwrap_or_default().join("sa-mcp");
        Some(Self {
            program: program.to_string_lossy().into_owned(),
            tool_names: tools.iter().map(|tool| format!("mcp__{SERVER_NAME}__{tool}")).collect(),
        })
    }
}
