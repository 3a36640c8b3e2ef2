//! Runs an sa tool that was called inside a sandbox in its server instead, where the store is accessible.
//!
//! The server chooses the tool's environment, so the identity of the calling run cannot be forged.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroU32;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;

use rustix::net::{AddressFamily, Protocol, SocketType};
use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::environment::{self, SA_HOME, SA_SANDBOX, SA_SHARED_STDIN};
use sa_os::stdin::RedirectedStdin;

use crate::error::SandboxError;
use crate::remote_process::RemoteProcess;

/// Inside a sandbox, a Unix socket with this protocol number is created already connected to the server. That needs
/// no path, and works where other Unix sockets are denied.
pub(crate) const SERVER_PROTOCOL: NonZeroU32 = NonZeroU32::new(0x7361).unwrap();

/// These tools limit a sandboxed caller to its own runs and files.
const FORWARDED_TOOLS: [&str; 5] = ["sa-flow", "sa-launch", "sa-status", "sa-steer", "sa-wait"];

/// Returns whether the server runs `tool_name` with `arguments` for a sandboxed command.
pub(crate) fn is_forwarded(tool_name: &str, arguments: &[OsString]) -> bool {
    if tool_name == "sa-agents" {
        return arguments.iter().all(|argument| argument == "list" || argument == "--json");
    }
    FORWARDED_TOOLS.contains(&tool_name)
}

/// Returns `None` if this process must do the work of `tool_name` itself.
pub fn forward_tool(tool_name: &str) -> Option<Result<ExitStatus, SandboxError>> {
    // A command may use a store of its own, as a test of an sa script does.
    let store_root = environment::get_raw(SA_SANDBOX)?;
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if environment::get_raw(SA_HOME) != Some(store_root) || !is_forwarded(tool_name, &arguments) {
        return None;
    }

    let mut command = CommandSpec::new(tool_name, EnvironmentPolicy::Inherit);
    command.add_args(arguments);
    // The server cannot see the shell that called this process.
    if RedirectedStdin::detect_redirection().is_none() {
        command.set_variable(SA_SHARED_STDIN, "1");
    }
    Some(run_in_server(&command))
}

fn run_in_server(command: &CommandSpec) -> Result<ExitStatus, SandboxError> {
    let protocol = Protocol::from_raw(SERVER_PROTOCOL);
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, Some(protocol))
        .map_err(SandboxError::wrap_io("connect to the server"))?;

    let stdin = io::stdin();
    let stdout = io::stdout();
    let stderr = io::stderr();
    let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
    RemoteProcess::send_request(UnixStream::from(socket), command, streams)?
        .wait_forwarding_signals()
}
