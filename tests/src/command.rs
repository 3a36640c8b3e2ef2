//! Runs a command to completion or in the background. Every wait has a timeout.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::{Pid, kill_process_group};

use crate::output::CommandOutput;
use crate::polling::{TEST_TIMEOUT, poll_until};
use crate::process::{self, Signal};

/// A command that has not started; see [`crate::TestEnvironment::build_command`]. Its stdin is
/// `/dev/null` by default.
#[must_use]
pub struct CommandBuilder {
    command: Command,
    input: Option<Vec<u8>>,
    timeout: Duration,
}

impl CommandBuilder {
    pub(crate) fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        Self { command, input: None, timeout: TEST_TIMEOUT }
    }

    /// Writes `input` to the command's stdin, and then closes it.
    pub fn with_stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        self.input = Some(input.as_ref().to_vec());
        self.with_open_stdin()
    }

    /// Keeps stdin open for [`BackgroundCommand::send_line`].
    pub fn with_open_stdin(mut self) -> Self {
        self.command.stdin(Stdio::piped());
        self
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_variable(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Runs the command in `directory`, which may be relative to the environment's working
    /// directory.
    pub fn with_directory(mut self, directory: impl AsRef<Path>) -> Self {
        let directory = self
            .command
            .get_current_dir()
            .expect("the environment sets a directory")
            .join(directory);
        self.command.current_dir(directory);
        self
    }

    /// Replaces [`TEST_TIMEOUT`] for this command.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    #[track_caller]
    pub fn run_to_exit(self) -> CommandOutput {
        self.spawn_background().wait_for_exit()
    }

    #[track_caller]
    pub fn spawn_background(mut self) -> BackgroundCommand {
        let mut command_line = format!("{:?}", self.command.get_program());
        for argument in self.command.get_args() {
            command_line += &format!(" {argument:?}");
        }

        let mut child = match self.command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {command_line}: {error}; build the workspace"),
        };
        if let Some(input) = self.input {
            let mut stdin = child.stdin.take().expect("stdin is piped");
            // The result is ignored, because the command may exit without reading its stdin.
            thread::spawn(move || stdin.write_all(&input));
        }
        let stdout = PipeCapture::start_reading(child.stdout.take().expect("stdout is piped"));
        let stderr = PipeCapture::start_reading(child.stderr.take().expect("stderr is piped"));
        BackgroundCommand { command_line, child, stdout, stderr, timeout: self.timeout }
    }
}

/// A running command in its own process group. Dropping it kills the command.
pub struct BackgroundCommand {
    command_line: String,
    child: Child,
    stdout: PipeCapture,
    stderr: PipeCapture,
    timeout: Duration,
}

impl BackgroundCommand {
    pub fn get_pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("cannot wait for the child process").is_none()
    }

    /// Returns the stdout captured so far.
    pub fn get_stdout(&self) -> String {
        self.stdout.get_text()
    }

    /// Returns the stderr captured so far.
    pub fn get_stderr(&self) -> String {
        self.stderr.get_text()
    }

    /// Writes `line` and a newline to stdin. Requires [`CommandBuilder::with_open_stdin`].
    #[track_caller]
    pub fn send_line(&mut self, line: impl std::fmt::Display) {
        let stdin = self.child.stdin.as_mut().expect("stdin is not open; use `with_open_stdin`");
        let write_result = stdin.write_all(format!("{line}\n").as_bytes());
        assert!(write_result.is_ok(), "the command closed its stdin\n{}", self.snapshot_output());
    }

    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) {
        self.wait_for_text(&self.stdout, text);
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) {
        self.wait_for_text(&self.stderr, text);
    }

    #[track_caller]
    fn wait_for_text(&self, capture: &PipeCapture, text: &str) {
        poll_until(self.timeout, || capture.is_closed() || capture.get_text().contains(text));
        assert!(
            capture.get_text().contains(text),
            "the output does not contain {text:?}\n{}",
            self.snapshot_output()
        );
    }

    /// Sends `signal` to the command's process only.
    pub fn send_signal(&self, signal: Signal) {
        process::send_signal(self.get_pid(), signal);
    }

    /// Sends `signal` to the command's process group, as a terminal or a CI runner does.
    pub fn send_group_signal(&self, signal: Signal) {
        // An error means that every process in the group has exited.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    /// Sends SIGKILL to the command's process group, and returns the captured output.
    #[track_caller]
    pub fn kill_group(self) -> CommandOutput {
        self.send_group_signal(Signal::KILL);
        self.wait_for_exit()
    }

    /// Closes stdin, then waits until the command exits and both output pipes close, as `$(…)`
    /// does.
    #[track_caller]
    pub fn wait_for_exit(mut self) -> CommandOutput {
        drop(self.child.stdin.take());
        let has_exited = poll_until(self.timeout, || !self.is_running());
        assert!(
            has_exited,
            "timed out waiting for the command to exit\n{}",
            self.snapshot_output()
        );
        let are_pipes_closed =
            poll_until(self.timeout, || self.stdout.is_closed() && self.stderr.is_closed());
        assert!(
            are_pipes_closed,
            "the command exited, but its stdout or stderr is still open\n{}",
            self.snapshot_output()
        );
        let status = self.child.wait().expect("cannot wait for the child process");
        let exit_code = match status.signal() {
            Some(signal) => 128 + signal,
            None => status.code().expect("a process without a signal has an exit code"),
        };
        CommandOutput { exit_code, ..self.snapshot_output() }
    }

    /// Returns the output captured so far, with -1 as its exit code.
    fn snapshot_output(&self) -> CommandOutput {
        CommandOutput {
            command_line: self.command_line.clone(),
            exit_code: -1,
            stdout: self.get_stdout(),
            stderr: self.get_stderr(),
            stdout_bytes: self.stdout.bytes.lock().unwrap().clone(),
        }
    }
}

impl Drop for BackgroundCommand {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Reads a pipe into memory on a separate thread.
struct PipeCapture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader_thread: JoinHandle<()>,
}

impl PipeCapture {
    fn start_reading(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared_bytes = bytes.clone();
        let reader_thread = thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(byte_count @ 1..) = pipe.read(&mut buffer) {
                shared_bytes.lock().unwrap().extend_from_slice(&buffer[..byte_count]);
            }
        });
        Self { bytes, reader_thread }
    }

    fn get_text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn is_closed(&self) -> bool {
        self.reader_thread.is_finished()
    }
}
