//! Starts the process of a `bash` call, in the run's sandbox if it has one.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::mem::DropGuard;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{ExitStatus, Stdio};

use sa_os::command::{CommandSpec, EnvironmentPolicy, ProcessGroup, StandardStreams};
use sa_os::signal::signal_group;
use sa_os::{Pid, Signal};
use sa_sandbox_core::{ControlDirectory, RemoteProcess};

use crate::control::task::BackgroundTask;

pub enum Shell {
    /// Commands do not inherit `secret_variables`.
    Local {
        secret_variables: Vec<String>,
    },
    Sandboxed(ControlDirectory),
}

/// Dropping the value kills the process group. Its descriptor becomes readable when the shell exits.
pub enum ShellProcess {
    Local { exit_task: BackgroundTask<io::Result<ExitStatus>>, kill_guard: DropGuard<Pid, fn(Pid)> },
    Sandboxed(RemoteProcess),
}

pub struct ShellExit {
    pub status: ExitStatus,
    /// A line about the hosts that the sandbox denied to the command.
    pub denials: Option<String>,
}

impl Shell {
    /// `output` receives both stdout and stderr.
    pub fn spawn_script(&self, script: &str, output: PipeWriter) -> io::Result<ShellProcess> {
        let mut command = CommandSpec::new("bash", EnvironmentPolicy::Inherit);
        command.add_args(["-c", "--", script]);
        match self {
            Self::Sandboxed(directory) => {
                let input = File::open("/dev/null")?;
                let streams = [input.as_fd(), output.as_fd(), output.as_fd()];
                let process = RemoteProcess::spawn_sandboxed(directory, &command, streams);
                Ok(ShellProcess::Sandboxed(process.map_err(io::Error::other)?))
            }
            Self::Local { secret_variables } => {
                for name in secret_variables {
                    command.remove_variable(name);
                }
                spawn_locally(command, output)
            }
        }
    }
}

fn spawn_locally(mut command: CommandSpec, output: PipeWriter) -> io::Result<ShellProcess> {
    let mut child =
        command.set_process_group(ProcessGroup::Independent).spawn_process(StandardStreams {
            stdin: Stdio::null(),
            stdout: output.try_clone()?.into(),
            stderr: output.into(),
        })?;
    let kill_group: fn(Pid) = |leader_pid| signal_group(leader_pid, Signal::KILL);
    let kill_guard = DropGuard::new(Pid::from_child(&child), kill_group);
    let exit_task = BackgroundTask::spawn_thread(move || child.wait())?;
    Ok(ShellProcess::Local { exit_task, kill_guard })
}

impl ShellProcess {
    /// Blocks until the shell has exited, and leaves its background jobs running.
    pub fn wait_for_exit(self) -> io::Result<ShellExit> {
        match self {
            Self::Local { exit_task, kill_guard } => {
                let status = exit_task.join_thread()?;
                DropGuard::dismiss(kill_guard);
                Ok(ShellExit { status, denials: None })
            }
            Self::Sandboxed(process) => {
                let status = process.wait_for_exit().map_err(io::Error::other)?;
                Ok(ShellExit { status, denials: process.format_denials() })
            }
        }
    }
}

impl AsFd for ShellProcess {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Local { exit_task, .. } => exit_task.as_fd(),
            Self::Sandboxed(process) => process.as_fd(),
        }
    }
}
