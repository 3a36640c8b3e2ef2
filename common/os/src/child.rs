//! A supervised child process whose three pipes never block the caller.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::mem;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{ChildStderr, ChildStdin, ChildStdout, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions};

use crate::command::{CommandSpec, ProcessGroup, StandardStreams};
use crate::descendants::list_all_descendants;
pub use crate::output_drain::FILTER_TIMEOUT;
use crate::output_drain::{DrainProgress, OutputDrain};
use crate::poll::{self, PollFd, PollFlags};
use crate::process_info::PipeId;
use crate::summary::summarize_output;
use crate::{platform, process, signal};

/// The default capacity of a pipe.
const CHUNK_BYTES: u64 = 64 << 10;
/// The largest capacity of a pipe. After the child's exit, any further output is from an orphaned process.
const MAX_PIPE_BYTES: u64 = 1 << 20;
const STDERR_TAIL_BYTES: usize = 8 << 10;
/// The intervals at which [`PipedChild::poll_standalone`] checks for an exit.
const EXIT_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const EXIT_CHECK_INTERVAL_AFTER_EOF: Duration = Duration::from_millis(2);

/// The source of a child's stdin.
pub enum ChildInput {
    /// `/dev/null`.
    Empty,
    /// The reader's content, then end of file.
    Reader(Box<dyn Read>),
    /// The bytes passed to [`PipedChild::send_input`], until [`PipedChild::close_input`].
    Interactive,
}

impl ChildInput {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        if bytes.is_empty() { Self::Empty } else { Self::Reader(Box::new(io::Cursor::new(bytes))) }
    }
}

enum ChildState {
    Running,
    /// The process has been reaped, and another one holds its stdout.
    Draining {
        status: ExitStatus,
        drain: OutputDrain,
    },
    Exited {
        status: ExitStatus,
        is_output_truncated: bool,
    },
}

/// The leader of a [supervised](ProcessGroup::Supervised) process group, with its buffered input and output.
pub struct PipedChild {
    pid: Pid,
    input: ChildInput,
    pending_input: VecDeque<u8>,
    stdin_pipe: Option<ChildStdin>,
    stdout_pipe: Option<ChildStdout>,
    stderr_pipe: Option<ChildStderr>,
    /// Output that has been read from the pipe. The caller drains it.
    pub stdout: Vec<u8>,
    /// The same for stderr.
    pub stderr: Vec<u8>,
    /// The last [`STDERR_TAIL_BYTES`] of stderr, kept even if the caller drains `stderr`.
    stderr_tail: Vec<u8>,
    state: ChildState,
    should_drain_stdout: bool,
    input_pipe_id: Option<PipeId>,
}

impl PipedChild {
    /// Starts `command`. Takes `input` only on success, so that the caller can retry.
    pub fn spawn_command(command: &CommandSpec, input: &mut ChildInput) -> io::Result<Self> {
        let stdin = match input {
            ChildInput::Empty => Stdio::from(File::open("/dev/null")?),
            ChildInput::Reader(_) | ChildInput::Interactive => Stdio::piped(),
        };
        let mut command = command.clone();
        command.set_process_group(ProcessGroup::Supervised);
        let mut child =
            command.spawn_process(StandardStreams { stdin, ..StandardStreams::new_piped() })?;

        let pipes = [
            child.stdin.as_ref().map(AsFd::as_fd),
            child.stdout.as_ref().map(AsFd::as_fd),
            child.stderr.as_ref().map(AsFd::as_fd),
        ];
        for pipe in pipes.into_iter().flatten() {
            poll::set_nonblocking(pipe)?;
        }
        let input_stat = child.stdin.as_ref().map(rustix::fs::fstat).transpose()?;
        Ok(Self {
            pid: Pid::from_child(&child),
            input: mem::replace(input, ChildInput::Empty),
            pending_input: VecDeque::new(),
            stdin_pipe: child.stdin.take(),
            stdout_pipe: child.stdout.take(),
            stderr_pipe: child.stderr.take(),
            stdout: Vec::new(),
            stderr: Vec::new(),
            stderr_tail: Vec::new(),
            state: ChildState::Running,
            should_drain_stdout: false,
            input_pipe_id: input_stat.map(|stat| PipeId(stat.st_ino)),
        })
    }

    /// Delays the exit status while a process that the child left behind may still write to its stdout.
    /// The caller must be a [subreaper](process::become_subreaper).
    pub fn enable_stdout_drain(&mut self) {
        self.should_drain_stdout = true;
    }

    /// Whether the process itself has not exited. Unlike [`Self::has_exited`], this does not depend on its output.
    pub fn is_running(&self) -> bool {
        matches!(self.state, ChildState::Running)
    }

    /// Whether stdout was closed while a filter was still running, [`FILTER_TIMEOUT`] after the child's exit.
    pub fn is_output_truncated(&self) -> bool {
        matches!(self.state, ChildState::Exited { is_output_truncated: true, .. })
    }

    /// Queues `bytes` for stdin. They are written by the next calls to [`poll_children`].
    pub fn send_input(&mut self, bytes: &[u8]) {
        self.pending_input.extend(bytes);
    }

    /// Closes stdin once the queued bytes have been written.
    pub fn close_input(&mut self) {
        self.input = ChildInput::Empty;
    }

    /// Sends `signal` to the child's process group.
    pub fn send_signal(&self, signal: Signal) {
        signal::signal_group(self.pid, signal);
    }

    /// Sends SIGTERM to the child's process group. Its members are no longer [shared](crate::ownership), so
    /// [`process::terminate_descendants`] kills those that remain.
    pub fn terminate_group(&self) {
        for process in list_all_descendants() {
            if process.group_id == Some(self.pid) {
                platform::remove_shared_marker(process.pid);
            }
        }
        self.send_signal(Signal::TERM);
    }

    fn has_closed_stdout(&self) -> bool {
        self.stdout_pipe.is_none()
    }

    /// Returns the exit status. Once it is set, `stdout` and `stderr` contain the last of the output.
    pub fn get_status(&self) -> Option<ExitStatus> {
        match self.state {
            ChildState::Running | ChildState::Draining { .. } => None,
            ChildState::Exited { status, .. } => Some(status),
        }
    }

    pub fn has_exited(&self) -> bool {
        self.get_status().is_some()
    }

    pub fn has_succeeded(&self) -> bool {
        self.get_status().is_some_and(|status| status.success())
    }

    /// Returns the exit code, or 128 plus the signal number as a shell reports it.
    pub fn get_exit_code(&self) -> Option<i32> {
        let status = self.get_status()?;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    /// Returns a phrase such as `exited with 1`, to follow the program's name.
    pub fn format_status(&self) -> String {
        match self.get_status().map(|status| (status.code(), status.signal())) {
            Some((Some(code), _)) => format!("exited with {code}"),
            Some((_, Some(signal))) => format!("was killed by signal {signal}"),
            _ => "did not finish".into(),
        }
    }

    /// Returns [`Self::format_status`], followed by the error or the last lines in `output`.
    pub fn format_status_with_output(&self, output: &str) -> String {
        match summarize_output(output).as_str() {
            "" => self.format_status(),
            summary => format!("{}: {summary}", self.format_status()),
        }
    }

    /// Returns [`Self::format_status`], followed by the last lines of stderr.
    pub fn format_exit_summary(&self) -> String {
        self.format_status_with_output(&String::from_utf8_lossy(&self.stderr_tail))
    }

    /// Calls `poll_child` until the child exits. At `deadline` it kills the process group and returns,
    /// with [`Self::has_exited`] false. An error from `poll_child` leaves the child running.
    pub fn wait_until<E>(
        &mut self,
        deadline: Option<Instant>,
        mut poll_child: impl FnMut(&mut Self, Option<Instant>) -> Result<(), E>,
    ) -> Result<(), E> {
        while !self.has_exited() {
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                self.send_signal(Signal::KILL);
                break;
            }
            poll_child(self, deadline)?;
        }
        Ok(())
    }

    /// [`poll_children`] and [`reap_children`] for this child alone, in a process that does not catch
    /// SIGCHLD or that has other children. It checks for the exit on a timer.
    pub fn poll_standalone(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        let is_at_eof = self.stdout_pipe.is_none() && self.stderr_pipe.is_none();
        let interval = if is_at_eof { EXIT_CHECK_INTERVAL_AFTER_EOF } else { EXIT_CHECK_INTERVAL };
        let next_check = Instant::now() + interval;
        let wake_at = deadline.map_or(next_check, |deadline| deadline.min(next_check));
        poll_children(&mut [self], &[], Some(wake_at))?;

        if self.is_running()
            && let Some((_, status)) =
                rustix::process::waitpid(Some(self.pid), WaitOptions::NOHANG)?
        {
            self.record_exit(ExitStatus::from_raw(status.as_raw()));
        }
        Ok(())
    }

    fn record_exit(&mut self, status: ExitStatus) {
        self.read_output(MAX_PIPE_BYTES);
        self.stdin_pipe = None;
        if self.should_drain_stdout && !self.has_closed_stdout() {
            let drain = OutputDrain::new(self.pid, self.input_pipe_id);
            self.state = ChildState::Draining { status, drain };
            return;
        }
        self.close_output(ChildState::Exited { status, is_output_truncated: false });
    }

    fn update_drain(&mut self) {
        let ChildState::Draining { status, ref mut drain } = self.state else { return };
        let progress = if self.stdout_pipe.is_none() {
            DrainProgress::Complete
        } else {
            drain.check_progress()
        };
        let is_output_truncated = match progress {
            DrainProgress::Pending => return,
            DrainProgress::Complete => false,
            DrainProgress::TimedOut => true,
        };
        self.read_output(MAX_PIPE_BYTES);
        self.close_output(ChildState::Exited { status, is_output_truncated });
    }

    fn close_output(&mut self, final_state: ChildState) {
        self.state = final_state;
        self.stdout_pipe = None;
        self.stderr_pipe = None;
    }

    fn write_input(&mut self) {
        while let Some(pipe) = &mut self.stdin_pipe {
            if self.pending_input.is_empty() {
                match &mut self.input {
                    ChildInput::Reader(reader) => {
                        let copied =
                            io::copy(&mut reader.take(CHUNK_BYTES), &mut self.pending_input);
                        if !matches!(copied, Ok(1..)) {
                            self.close_input();
                        }
                    }
                    ChildInput::Interactive => {
                        self.pending_input.shrink_to_fit();
                        return;
                    }
                    ChildInput::Empty => self.stdin_pipe = None,
                }
                continue;
            }
            match pipe.write(self.pending_input.as_slices().0) {
                Ok(written_bytes) => {
                    self.pending_input.drain(..written_bytes);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // A child may close its stdin without reading all of it.
                Err(_) => self.stdin_pipe = None,
            }
        }
    }

    fn read_output(&mut self, max_bytes: u64) {
        read_available(&mut self.stdout_pipe, max_bytes, &mut self.stdout);

        let previous_length = self.stderr.len();
        read_available(&mut self.stderr_pipe, max_bytes, &mut self.stderr);
        self.stderr_tail.extend(&self.stderr[previous_length..]);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }
}

/// Appends up to `max_bytes` from `pipe` to `buffer`, and closes `pipe` at end of file.
fn read_available(pipe: &mut Option<impl Read>, max_bytes: u64, buffer: &mut Vec<u8>) {
    let Some(reader) = pipe else { return };
    match reader.take(max_bytes).read_to_end(buffer) {
        Ok(read_bytes) if read_bytes as u64 == max_bytes => {}
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        _ => *pipe = None,
    }
}

/// Writes the input and reads the output of `children`. Blocks until a pipe is ready, one of `other_fds` is
/// readable or `deadline` passes. To return at an exit too, catch SIGCHLD and list the receiver in `other_fds`.
pub fn poll_children(
    children: &mut [&mut PipedChild],
    other_fds: &[BorrowedFd],
    deadline: Option<Instant>,
) -> io::Result<()> {
    let mut wake_at = deadline;
    for child in children.iter_mut() {
        child.write_input();
        if let ChildState::Draining { drain, .. } = &child.state {
            wake_at = wake_at.into_iter().chain([drain.next_check_at]).min();
        }
    }

    let mut fds: Vec<PollFd> = other_fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    for child in children.iter() {
        if let Some(pipe) = &child.stdin_pipe
            && !child.pending_input.is_empty()
        {
            fds.push(PollFd::new(pipe, PollFlags::OUT));
        }
        if let Some(pipe) = &child.stdout_pipe {
            fds.push(PollFd::new(pipe, PollFlags::IN));
        }
        if let Some(pipe) = &child.stderr_pipe {
            fds.push(PollFd::new(pipe, PollFlags::IN));
        }
    }
    poll::poll_until(&mut fds, wake_at)?;

    for child in children {
        child.read_output(CHUNK_BYTES);
        child.update_drain();
    }
    Ok(())
}

/// Reaps every exited child of this process, and records the status and last output of those in `children`.
pub fn reap_children(children: &mut [&mut PipedChild]) {
    process::reap_exited(|pid, status| {
        if let Some(child) =
            children.iter_mut().find(|child| child.pid == pid && child.is_running())
        {
            child.record_exit(status);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::EnvironmentPolicy;

    fn run_script(script: &str, input: Vec<u8>, timeout: Duration) -> PipedChild {
        let mut command = CommandSpec::new("/bin/sh", EnvironmentPolicy::Inherit);
        command.add_args(["-c", script]);
        let mut child =
            PipedChild::spawn_command(&command, &mut ChildInput::from_bytes(input)).unwrap();
        child.wait_until(Some(Instant::now() + timeout), PipedChild::poll_standalone).unwrap();
        child
    }

    #[test]
    fn input_larger_than_pipe_passes_through_child() {
        let input = vec![b'x'; 3 << 20];
        let child = run_script("cat", input.clone(), Duration::from_mins(2));
        assert!(child.has_succeeded());
        assert!(child.stdout == input);
    }

    #[test]
    fn exit_summary_contains_last_five_stderr_lines() {
        let child = run_script("seq 7 >&2; exit 3", Vec::new(), Duration::from_mins(2));
        assert_eq!(child.format_exit_summary(), "exited with 3: 3\n4\n5\n6\n7");
    }

    #[test]
    fn wait_kills_child_at_deadline() {
        let mut child = run_script("sleep 600", Vec::new(), Duration::from_millis(10));
        assert_eq!(child.format_status(), "did not finish");

        let deadline = Instant::now() + Duration::from_mins(2);
        child.wait_until(Some(deadline), PipedChild::poll_standalone).unwrap();
        assert_eq!(child.get_exit_code(), Some(137));
    }
}
