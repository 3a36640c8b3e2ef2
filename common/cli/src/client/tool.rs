//! Runs an sa tool as a child process, and returns its output or its typed error.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, ExitStatus};

use sa_os::command::{CommandSpec, EnvironmentPolicy, ProcessGroup};
use sa_os::installation::find_tool;
use sa_os::signal::signal_process;
use sa_os::{Pid, Signal};

use crate::diagnostic::{JSON_DIAGNOSTICS_FLAG, ToolDiagnostics};
use crate::error::{Error, Result};
use crate::terminal::truncate_line;

const MAX_FLAG_CHARS: usize = 40;

#[derive(Debug, thiserror::Error)]
enum ToolError {
    #[error("{flag} is too long; put long text in a script, a task or a file")]
    ArgumentTooLong { flag: String },
    #[error("an argument of {tool_name} contains a NUL byte; remove it")]
    ArgumentContainsNul { tool_name: &'static str },
    #[error("{tool_name} ended with {status}")]
    UnreportedFailure { tool_name: &'static str, status: ExitStatus },
}

/// Returns a command for the sa tool `tool_name`, with no arguments.
pub(super) fn build_tool_spec(tool_name: &str) -> Result<CommandSpec> {
    Ok(CommandSpec::new(find_tool(tool_name)?, EnvironmentPolicy::Inherit))
}

/// The command line of an sa tool that reports its warnings and errors as JSON.
pub struct ToolCommand {
    tool_name: &'static str,
    spec: CommandSpec,
}

impl ToolCommand {
    /// Fails if `tool_name` is not installed in the directory of the running executable.
    pub fn new(tool_name: &'static str) -> Result<Self> {
        let mut spec = build_tool_spec(tool_name)?;
        spec.add_arg(JSON_DIAGNOSTICS_FLAG);
        Ok(Self { tool_name, spec })
    }

    pub fn add_arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.spec.add_arg(argument);
        self
    }

    pub fn add_args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.spec.add_args(arguments);
        self
    }

    pub fn set_process_group(&mut self, process_group: ProcessGroup) -> &mut Self {
        self.spec.set_process_group(process_group);
        self
    }

    /// Starts the tool and writes all of `stdin` to it, which every sa tool reads before it prints.
    pub fn spawn_tool(&self, stdin: &[u8]) -> Result<ToolProcess> {
        let child =
            self.spec.spawn_with_stdin(stdin).map_err(|error| self.convert_spawn_error(error))?;
        Ok(ToolProcess { tool_name: self.tool_name, child })
    }

    /// Runs the tool to completion.
    pub fn run_tool(&self, stdin: &[u8]) -> Result<ToolOutput> {
        self.spawn_tool(stdin)?.wait_for_output()
    }

    /// An argument that the kernel rejects came from the caller's input, so it is a usage error.
    fn convert_spawn_error(&self, error: io::Error) -> Error {
        let tool_name = self.tool_name;
        match error.kind() {
            io::ErrorKind::ArgumentListTooLong => {
                Error::new_usage(ToolError::ArgumentTooLong { flag: self.find_longest_flag() })
            }
            io::ErrorKind::InvalidInput => {
                Error::new_usage(ToolError::ArgumentContainsNul { tool_name })
            }
            _ => Error::from_io(format!("start {tool_name}"), error),
        }
    }

    /// Returns the part of the longest argument before its `=`.
    fn find_longest_flag(&self) -> String {
        let argument = self.spec.get_args().iter().max_by_key(|argument| argument.len());
        let argument = argument.map_or_default(|argument| argument.to_string_lossy());
        let flag = argument.split('=').next().unwrap_or_default();
        truncate_line(flag, MAX_FLAG_CHARS)
    }
}

/// A running sa tool.
pub struct ToolProcess {
    tool_name: &'static str,
    child: Child,
}

/// The output of a tool that succeeded.
pub struct ToolOutput {
    pub stdout: Vec<u8>,
    pub warnings: Vec<String>,
}

impl ToolProcess {
    /// Returns a descriptor that becomes readable when the tool prints or exits.
    pub fn get_stdout_fd(&self) -> BorrowedFd<'_> {
        self.child.stdout.as_ref().expect("`spawn_with_stdin` pipes stdout").as_fd()
    }

    /// Sends SIGTERM to the tool.
    pub fn terminate_process(&self) {
        signal_process(Pid::from_child(&self.child), Signal::TERM);
    }

    /// Waits for the tool to exit. If it fails, returns the error that it reported.
    pub fn wait_for_output(self) -> Result<ToolOutput> {
        let tool_name = self.tool_name;
        let output = self
            .child
            .wait_with_output()
            .map_err(|error| Error::from_io(format!("read the output of {tool_name}"), error))?;

        let ToolDiagnostics { mut warnings, error } = ToolDiagnostics::from_stderr(&output.stderr);
        if output.status.success() {
            warnings.extend(error.as_ref().map(Error::to_string));
            return Ok(ToolOutput { stdout: output.stdout, warnings });
        }
        if let Some(error) = error {
            return Err(error);
        }

        // After a signal or a panic, the last line of stderr is the only information about the cause.
        let error =
            Error::new_internal(ToolError::UnreportedFailure { tool_name, status: output.status });
        match warnings.pop() {
            Some(last_line) => Err(error.with_hint(last_line)),
            None => Err(error),
        }
    }
}
