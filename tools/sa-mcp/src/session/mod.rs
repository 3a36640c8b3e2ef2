//! The client that this process serves: its permissions, its budget and its conversations.

mod answers;
mod budget;
mod conversation;
mod error;
mod own_runs;
mod questions;

use std::time::Duration;

use sa_cli::{Error, ErrorDetail, Result};
use sa_config::tool_names::{READ_TOOLS, WEB_TOOLS, WRITE_TOOLS};
use sa_runner::mcp::{DELEGATION_TOOLS, INTERCOM_TOOLS, get_served_tools};
use sa_runs::authorization::Caller;
use sa_store::{Grant, Store};

use crate::args::Args;
use budget::ServerBudget;
pub use conversation::Conversation;
use conversation::ConversationTable;
use error::SessionError;
pub use own_runs::MAX_RUN_COUNT;

pub struct Session {
    pub store: Store,
    pub caller: Caller,
    /// The tools that a child may have without `--write`. `caller` already reflects this restriction, and
    /// each executed sa tool must receive it.
    pub caller_tools: Option<Vec<String>>,
    /// The grant that `caller` would have with `--write`.
    writable_grant: Grant,
    /// The names of the MCP tools that the parent may call.
    pub served_tools: Vec<&'static str>,
    pub max_wait: Option<Duration>,
    /// The parent is an agent that sa runs.
    pub is_attached: bool,
    pub budget: Option<ServerBudget>,
    pub conversations: ConversationTable,
}

impl Session {
    pub fn from_args(args: &Args) -> Result<Self> {
        let store = Store::open_default()?;
        let is_read_only = !args.write && !args.attached;
        let caller_tools = is_read_only.then(list_read_only_tools);
        let caller = Caller::from_environment(&store, caller_tools.as_deref())?;
        let served_tools = select_served_tools(args, &caller)?;

        let has_max_wait = !args.max_wait.is_zero() && !args.attached;
        let attached_run_id = if args.attached { caller.get_run_id() } else { None };
        Ok(Self {
            conversations: ConversationTable::new(store.clone(), attached_run_id),
            writable_grant: Caller::from_environment(&store, None)?.grant,
            store,
            caller,
            caller_tools,
            served_tools,
            max_wait: has_max_wait.then_some(args.max_wait),
            is_attached: args.attached,
            budget: args.max_cost.and_then(ServerBudget::from_max_cost),
        })
    }

    /// Returns whether the parent may launch children that change files.
    pub fn can_write(&self) -> bool {
        WRITE_TOOLS.iter().all(|tool| self.caller.has_tool(tool))
    }

    /// Rewords `error` if it reports a tool that the parent lacks only because the server has no `--write`.
    pub fn explain_missing_tool(&self, error: Error) -> Error {
        match error.get_detail().cloned() {
            Some(ErrorDetail::MissingTool { operation, tool })
                if self.caller_tools.is_some() && self.writable_grant.allows_tool(&tool) =>
            {
                error.with_source(SessionError::WriteFlagMissing { operation, tool })
            }
            _ => error,
        }
    }
}

fn list_read_only_tools() -> Vec<String> {
    READ_TOOLS.into_iter().chain(WEB_TOOLS).map(String::from).collect()
}

fn select_served_tools(args: &Args, caller: &Caller) -> Result<Vec<&'static str>, SessionError> {
    if args.attached {
        let caller_run = caller.run.as_ref().ok_or(SessionError::NoCallingRun)?;
        return Ok(get_served_tools(&caller_run.request));
    }

    let mut tools = DELEGATION_TOOLS.to_vec();
    if caller.run.as_ref().is_some_and(|caller_run| caller_run.request.intercom) {
        tools.extend(INTERCOM_TOOLS);
    }
    Ok(tools)
}
