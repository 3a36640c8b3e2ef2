//! Runs a short command of an agent CLI outside any run, with a timeout.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use sa_os::child::{ChildInput, PipedChild};
use sa_os::command::CommandSpec;
use sa_os::summary::find_uncaught_exception;

use crate::check::CheckError;
use crate::command::create_agent_command;

pub const PROBE_TIMEOUT: Duration = Duration::from_mins(1);
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// The working directory of these commands. In a checkout, a CLI could run commands from the checkout's settings.
pub const NEUTRAL_DIRECTORY: &str = "/";

/// Runs `command` until it exits, or kills it after `timeout`. Keeps the first [`MAX_OUTPUT_BYTES`] of each stream.
pub fn run_with_timeout(command: &CommandSpec, timeout: Duration) -> io::Result<PipedChild> {
    let mut child = PipedChild::spawn_command(command, &mut ChildInput::Empty)?;
    child.wait_until(Some(Instant::now() + timeout), |child, deadline| {
        child.poll_standalone(deadline)?;
        child.stdout.truncate(MAX_OUTPUT_BYTES);
        child.stderr.truncate(MAX_OUTPUT_BYTES);
        io::Result::Ok(())
    })?;
    Ok(child)
}

/// The result of a command that an installation check ran.
pub struct ProbeOutput {
    command_line: String,
    pub has_succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl ProbeOutput {
    /// Returns the error that names the command and its uncaught exception or the last line of its stderr.
    pub fn into_error(self) -> CheckError {
        let last_line = self.stderr.lines().rfind(|line| !line.trim().is_empty());
        let stderr_line = find_uncaught_exception(&self.stderr)
            .unwrap_or_else(|| last_line.unwrap_or("no output on stderr").to_owned());
        CheckError::ProbeFailed { command: self.command_line, stderr_line }
    }
}

/// Runs the agent CLI `program` with `args`. Fails if it cannot start or times out, but not because of its exit status.
pub fn run_probe(program: &Path, args: &[&str]) -> Result<ProbeOutput, CheckError> {
    run_probe_command(program, create_agent_command(program), args)
}

/// Like [`run_probe`], for a `command` that starts `program`.
pub fn run_probe_command(
    program: &Path,
    mut command: CommandSpec,
    args: &[&str],
) -> Result<ProbeOutput, CheckError> {
    let command_line = format!("{} {}", program.display(), args.join(" "));
    command.add_args(args).set_directory(NEUTRAL_DIRECTORY);

    let source = match run_with_timeout(&command, PROBE_TIMEOUT) {
        Ok(child) if child.has_exited() => {
            return Ok(ProbeOutput {
                command_line,
                has_succeeded: child.has_succeeded(),
                stdout: String::from_utf8_lossy(&child.stdout).into_owned(),
                stderr: String::from_utf8_lossy(&child.stderr).into_owned(),
            });
        }
        Ok(_) => io::ErrorKind::TimedOut.into(),
        Err(error) => error,
    };
    Err(CheckError::ProbeIo { command: command_line, source })
}
