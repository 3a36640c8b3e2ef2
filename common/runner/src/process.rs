//! The input and result of preparing an agent's process.

use std::path::{Path, PathBuf};

use sa_os::command::CommandSpec;
use sa_sandbox_core::{Sandbox, SandboxPolicy};
use sa_store::{AgentRequest, Record, Request, Run, ToolSet};

use crate::connection::AgentConnection;
use crate::protocol::Protocol;
use crate::tool_server::ToolServer;

/// The run that a process is started for.
pub struct ProcessContext<'a> {
    pub run: &'a Run,
    /// Its `session_id` is set if an earlier process of the run has reported one.
    pub record: &'a Record,
    pub request: &'a Request,
    pub agent: &'a AgentRequest,
    /// `None` selects the CLI's default model.
    pub model: Option<&'a str>,
    pub working_directory: &'a Path,
    /// Whether a cost limit applies, so that the cost is needed after each reply.
    pub has_cost_limit: bool,
    /// The sandbox for the agent's shell, if it has both.
    pub sandbox: Option<&'a Sandbox>,
    /// The result of [`Runner::start_tool_server`](crate::runner::Runner::start_tool_server).
    pub tool_server: Option<&'a ToolServer>,
    /// Returns the paths for the agent's file tools, or `None` if the run has no sandbox.
    pub build_file_policy: &'a dyn Fn() -> Option<SandboxPolicy>,
}

impl ProcessContext<'_> {
    /// Whether `working_directory` can differ from that of the saved conversation. With `--worktree-cache`, each
    /// attempt can have its worktree at another path.
    pub(crate) fn may_change_directory(&self) -> bool {
        let worktree = self.request.worktree.as_ref();
        worktree.is_some_and(|worktree| !worktree.cache_directories.is_empty())
    }

    pub(crate) fn get_granted_tools(&self) -> &ToolSet {
        self.request.grant.get_explicit_tools()
    }

    /// Returns the paths of `--allow-read`.
    pub(crate) fn get_readable_paths(&self) -> &[PathBuf] {
        self.request.sandbox.as_ref().map_or(&[], |sandbox| &sandbox.readable_paths)
    }
}

/// A command that has not been started, and the connection for its stdin and stdout.
pub struct AgentProcess {
    /// Has no working directory and none of the run's `SA_*` variables yet.
    pub command: CommandSpec,
    pub connection: AgentConnection,
}

impl AgentProcess {
    pub(crate) fn new(command: CommandSpec, protocol: impl Protocol + 'static) -> Self {
        Self { command, connection: AgentConnection::new(protocol) }
    }
}
