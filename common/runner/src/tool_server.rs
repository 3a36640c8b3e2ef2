//! A process in the sandbox that runs all the tools of an agent CLI.

use std::io::{self, PipeReader};

use sa_os::command::CommandSpec;
use sa_sandbox_core::{RemoteProcess, Sandbox, SandboxError};
use sa_store::AgentRequest;

pub struct ToolServerContext<'a> {
    pub agent: &'a AgentRequest,
    pub sandbox: &'a Sandbox,
    /// Gives a command the environment of the agent.
    pub configure_command: &'a dyn Fn(&mut CommandSpec),
}

/// Dropping the value kills the process.
pub struct ToolServer {
    pub(crate) url: String,
    pub(crate) token: String,
    pub(crate) _process: RemoteProcess,
    pub(crate) _stdout: PipeReader,
}

#[derive(Debug, thiserror::Error)]
pub enum ToolServerError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("cannot start codex exec-server in the sandbox: {0}")]
    Io(#[from] io::Error),
    #[error(
        "codex exec-server did not start in the sandbox: {summary}; upgrade codex, or pass --allow-read or --no-sandbox"
    )]
    NotListening { summary: String },
}
