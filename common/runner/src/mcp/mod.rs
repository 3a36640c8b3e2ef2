//! MCP servers in a run: sa-mcp, and the servers of the user that the grant names.

pub(crate) mod attached;
pub(crate) mod grant;
mod server;

pub use server::{
    ATTACHED_FLAG, DELEGATION_TOOLS, INTERCOM_TOOLS, SERVER_NAME, get_served_tools,
    parse_pi_extension, render_pi_extension,
};
