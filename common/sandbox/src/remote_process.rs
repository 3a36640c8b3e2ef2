//! The client's end of a process that the executor or the server has started for it.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};

use sa_os::command::CommandSpec;
use sa_os::environment::{PATH, SA_SANDBOX_PATH};
use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS, exit_with_signal};
use sa_os::{Signal, poll};

use crate::control_directory::ControlDirectory;
use crate::error::SandboxError;
use crate::message::send_message;
use crate::request::{ClientRequest, SpawnRequest, SpawnResponse};

const MAX_REPORTED_HOST_COUNT: usize = 5;

/// Dropping the value kills the process group, unless its leader has exited.
pub struct RemoteProcess {
    socket: UnixStream,
    /// The sandbox of the process, with the offset of the first denial that the process can have caused.
    denials: Option<(ControlDirectory, u64)>,
}

impl RemoteProcess {
    /// Starts `command` in the sandbox of `directory`, with `streams` as its stdin, stdout and stderr.
    pub fn spawn_sandboxed(
        directory: &ControlDirectory,
        command: &CommandSpec,
        streams: [BorrowedFd; 3],
    ) -> Result<Self, SandboxError> {
        let mut command = command.clone();
        if let Some(search_path) = command.get_variable(SA_SANDBOX_PATH) {
            command.set_variable(PATH, search_path);
        }

        let denials = Some((directory.clone(), directory.count_denial_bytes()));
        let socket =
            directory.connect_socket().map_err(SandboxError::wrap_io("connect to the executor"))?;
        Ok(Self { denials, ..Self::send_request(socket, &command, streams)? })
    }

    pub(crate) fn send_request(
        socket: UnixStream,
        command: &CommandSpec,
        streams: [BorrowedFd; 3],
    ) -> Result<Self, SandboxError> {
        let send_command = || {
            let request = ClientRequest::Spawn(SpawnRequest::from_command(command)?);
            send_message(&socket, &request.encode_bytes()?, &streams)
        };
        send_command().map_err(SandboxError::wrap_path("start", command.get_program().as_ref()))?;
        Ok(Self { socket, denials: None })
    }

    /// Blocks until the process has exited. The descriptor of this value is readable from then on.
    pub fn wait_for_exit(&self) -> Result<ExitStatus, SandboxError> {
        let mut response = [0; size_of::<SpawnResponse>()];
        (&self.socket)
            .read_exact(&mut response)
            .map_err(SandboxError::wrap_io("read the exit status of a command"))?;
        Ok(ExitStatus::from_raw(SpawnResponse::from_ne_bytes(response)))
    }

    /// Returns a line for the agent about the connections that were denied since the process started.
    pub fn format_denials(&self) -> Option<String> {
        let (directory, offset) = self.denials.as_ref()?;
        let hosts = directory.read_denied_hosts(*offset, MAX_REPORTED_HOST_COUNT);
        if hosts.is_empty() {
            return None;
        }
        Some(format!(
            "the sandbox denied network access to {}; only the user can allow it, with --allow-net",
            hosts.join(", ")
        ))
    }

    /// Forwards the termination signals of this process until the remote one has exited.
    pub fn wait_forwarding_signals(&self) -> Result<ExitStatus, SandboxError> {
        let signals = SignalReceiver::catch_signals(&TERMINATION_SIGNALS)
            .map_err(SandboxError::wrap_io("install signal handlers"))?;
        while !poll::is_readable(&self.socket) {
            poll::wait_for_input(&[self.socket.as_fd(), signals.as_fd()], None)
                .map_err(SandboxError::wrap_io("wait for a command"))?;
            if let Some(signal) = signals.take_termination_signal() {
                // A failure means that the process has exited.
                let _: io::Result<()> = (&self.socket).write_all(&[signal.as_raw() as u8]);
            }
        }
        self.wait_for_exit()
    }
}

impl AsFd for RemoteProcess {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Ends this process with the exit code or the signal of `status`.
pub fn exit_with_status(status: ExitStatus) -> ! {
    let Some(signal_number) = status.signal() else { process::exit(status.code().unwrap_or(1)) };
    // Any other signal could write a core dump of this process, whose environment has credentials.
    for signal in [Signal::KILL, Signal::PIPE].into_iter().chain(TERMINATION_SIGNALS) {
        if signal.as_raw() == signal_number {
            exit_with_signal(signal);
        }
    }
    process::exit(128 + signal_number)
}
