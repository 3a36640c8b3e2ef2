//! Starts the server or the executor, and exchanges the first messages with it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};

use sa_os::command::{CommandSpec, ProcessGroup, StandardStreams};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::SandboxError;
use crate::message::{Message, receive_json, send_json};

/// The response of a new process to its settings.
#[derive(Serialize, Deserialize)]
enum StartupResponse<T> {
    Ready(T),
    Failed { message: String },
}

/// A running server or executor. It exits when `socket`, which is its stdin, is closed.
pub(crate) struct HelperProcess {
    child: Child,
    socket: UnixStream,
}

impl HelperProcess {
    /// Starts `command`, sends it `settings`, and blocks until it is ready.
    pub fn start_process<T: DeserializeOwned>(
        command: &mut CommandSpec,
        settings: &impl Serialize,
        fds: &[BorrowedFd],
    ) -> Result<(Self, Message<T>), SandboxError> {
        // Elsewhere, the process would count as one that still works in the run's directory.
        command.set_directory("/").set_process_group(ProcessGroup::Supervised);
        let spawn_process = || -> io::Result<Self> {
            let (socket, child_socket) = UnixStream::pair()?;
            let stdin = OwnedFd::from(child_socket).into();
            let streams = StandardStreams { stdin, stdout: Stdio::null(), stderr: Stdio::null() };
            Ok(Self { child: command.spawn_process(streams)?, socket })
        };
        let process = spawn_process().map_err(SandboxError::wrap_io("start sa-sandbox"))?;

        let Message { body, fds } = send_json(&process.socket, settings, fds)
            .and_then(|()| receive_json(&process.socket))
            .map_err(SandboxError::wrap_io("initialize sa-sandbox"))?;
        match body {
            StartupResponse::Ready(body) => Ok((process, Message { body, fds })),
            StartupResponse::Failed { message } => Err(SandboxError::Reported { message }),
        }
    }
}

/// The descriptor becomes readable when the process exits.
impl AsFd for HelperProcess {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for HelperProcess {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        // This fails at once if a supervisor has reaped the process already.
        let _ = self.child.wait();
    }
}

/// The other end of a [`HelperProcess`].
pub(crate) struct ParentConnection {
    socket: UnixStream,
}

impl ParentConnection {
    pub fn receive_settings<T: DeserializeOwned>() -> Result<(Self, Message<T>), SandboxError> {
        let receive_settings = || -> io::Result<_> {
            let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
            let settings = receive_json(&socket)?;
            Ok((Self { socket }, settings))
        };
        receive_settings().map_err(SandboxError::wrap_io("read the settings on stdin"))
    }

    pub fn report_ready(
        &self,
        body: impl Serialize,
        fds: &[BorrowedFd],
    ) -> Result<(), SandboxError> {
        send_json(&self.socket, &StartupResponse::Ready(body), fds)
            .map_err(SandboxError::wrap_io("report readiness"))
    }

    pub fn report_error(&self, error: &SandboxError) {
        let response = StartupResponse::<()>::Failed { message: error.to_string() };
        let _ = send_json(&self.socket, &response, &[]);
    }
}

/// The descriptor becomes readable when the parent closes the connection or exits.
impl AsFd for ParentConnection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
