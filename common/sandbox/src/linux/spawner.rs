//! Runs a process for a client, forwards the client's signals to it, and reports its exit status.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use rustix::process::{PidfdFlags, pidfd_open};
use sa_os::command::{CommandSpec, ProcessGroup, StandardStreams};
use sa_os::signal::{TERMINATION_SIGNALS, signal_group};
use sa_os::{Pid, Signal, poll};

use crate::request::SpawnResponse;

/// The wait statuses with which a shell reports a program that is missing or cannot be executed.
const NOT_FOUND_STATUS: SpawnResponse = 127 << 8;
const NOT_EXECUTABLE_STATUS: SpawnResponse = 126 << 8;

/// `fds` are the standard streams for `command`.
pub(super) fn run_for_client(
    mut client: &UnixStream,
    mut command: CommandSpec,
    fds: Vec<OwnedFd>,
) -> io::Result<()> {
    let Ok([stdin, stdout, stderr]) = <[OwnedFd; 3]>::try_from(fds) else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let mut error_stream = File::from(stderr.try_clone()?);
    let streams =
        StandardStreams { stdin: stdin.into(), stdout: stdout.into(), stderr: stderr.into() };

    let status = match command.set_process_group(ProcessGroup::Supervised).spawn_process(streams) {
        Ok(child) => {
            drop(error_stream);
            wait_for_child(client, child)?
        }
        Err(error) => {
            let program = command.get_program().display();
            let _ = writeln!(error_stream, "cannot start {program} in the sandbox: {error}");
            let is_missing = error.kind() == io::ErrorKind::NotFound;
            if is_missing { NOT_FOUND_STATUS } else { NOT_EXECUTABLE_STATUS }
        }
    };
    client.write_all(&status.to_ne_bytes())
}

fn wait_for_child(client: &UnixStream, mut child: Child) -> io::Result<SpawnResponse> {
    let pid = Pid::from_child(&child);
    if forward_signals(client, pid).is_err() {
        signal_group(pid, Signal::KILL);
    }
    Ok(child.wait()?.into_raw())
}

/// Returns when `pid` has exited. Fails if `client` disconnects first.
fn forward_signals(mut client: &UnixStream, pid: Pid) -> io::Result<()> {
    let exit_fd = pidfd_open(pid, PidfdFlags::empty())?;
    loop {
        poll::wait_for_input(&[exit_fd.as_fd(), client.as_fd()], None)?;
        if poll::is_readable(&exit_fd) {
            return Ok(());
        }
        if poll::is_readable(client) {
            let mut signal_number = [0];
            client.read_exact(&mut signal_number)?;
            for signal in TERMINATION_SIGNALS {
                if signal.as_raw() == i32::from(signal_number[0]) {
                    signal_group(pid, signal);
                }
            }
        }
    }
}
