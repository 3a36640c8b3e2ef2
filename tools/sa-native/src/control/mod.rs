//! Handles RPC commands and signals whenever the agent blocks.
//!
//! The agent loop is sequential code on one thread, and it blocks only in [`Controller`]. While it
//! waits, the controller responds to commands. It converts an abort, a termination signal or the end
//! of stdin to [`Interrupted`], which callers propagate with `?`.

mod command;
pub mod line_buffer;
mod queue;
pub mod state;
pub mod task;

use std::io;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use sa_cli::{BoxedError, Error, Exit};
use sa_model::json::parse_line_or_default;
use sa_os::Signal;
use sa_os::poll::{PollFd, PollFlags, poll_until};
use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS, exit_with_signal};

use self::command::{CommandError, CommandKind, Disposition, ResponseData, RpcCommand};
use self::line_buffer::LineBuffer;
use self::queue::{MessageQueue, StreamingBehavior};
use self::state::AgentState;
use self::task::BackgroundTask;
use crate::events;
use crate::message::UserPrompt;

/// The current prompt must be abandoned. [`Controller`] stores the cause.
#[derive(Debug, thiserror::Error)]
#[error("the operation was interrupted")]
pub struct Interrupted;

enum InterruptionCause {
    /// The response to this command is sent after `agent_settled`.
    Abort(RpcCommand),
    /// The supervisor closed stdin or stdout.
    Disconnected,
    Signal(Signal),
    FatalError(Error),
}

#[derive(Debug, thiserror::Error)]
enum ControlError {
    #[error("cannot start a thread: {0}")]
    SpawnThread(io::Error),
    #[error("cannot poll for input: {0}")]
    Poll(io::Error),
}

/// Whether the next request to the model may be sent.
#[derive(Clone, Copy, PartialEq)]
enum ApprovalState {
    NotRequired,
    Pending,
    Approved,
}

pub struct Controller {
    state: AgentState,
    stdin_buffer: LineBuffer,
    signals: SignalReceiver,
    queue: MessageQueue,
    /// Whether a prompt was accepted and `agent_settled` has not been emitted for it.
    is_busy: bool,
    approval: ApprovalState,
    interruption_cause: Option<InterruptionCause>,
}

impl Controller {
    pub fn new(state: AgentState) -> sa_cli::Result<Self> {
        let signals = SignalReceiver::catch_signals(&TERMINATION_SIGNALS)
            .map_err(|error| Error::from_io("install signal handlers", error))?;
        Ok(Self {
            state,
            stdin_buffer: LineBuffer::default(),
            signals,
            queue: MessageQueue::default(),
            is_busy: false,
            approval: ApprovalState::NotRequired,
            interruption_cause: None,
        })
    }

    pub fn get_queue_mut(&mut self) -> &mut MessageQueue {
        &mut self.queue
    }

    /// Blocks until a prompt is in the queue.
    pub fn wait_for_prompt(&mut self) -> Result<(), Interrupted> {
        while !self.is_busy {
            if let Some(line) = self.stdin_buffer.take_line() {
                self.handle_command(&line)?;
            } else {
                self.poll_descriptors(&[], None)?;
            }
        }
        Ok(())
    }

    pub fn requires_approval(&self) -> bool {
        self.approval != ApprovalState::NotRequired
    }

    /// After a `require_approval` command, blocks until the supervisor has checked its limits.
    pub fn wait_for_approval(&mut self) -> Result<(), Interrupted> {
        if !self.requires_approval() {
            return Ok(());
        }

        self.approval = ApprovalState::Pending;
        events::emit_approval_request();
        self.handle_buffered_commands()?;
        while self.approval == ApprovalState::Pending {
            self.poll_descriptors(&[], None)?;
            self.handle_buffered_commands()?;
        }
        Ok(())
    }

    /// Returns to the idle state, unless the cause of an interruption requires the process to exit.
    pub fn finish_prompt(&mut self) -> sa_cli::Result<ControlFlow<Exit>> {
        self.is_busy = false;
        match self.interruption_cause.take() {
            None => events::emit_settled(),
            Some(InterruptionCause::Abort(command)) => {
                self.queue = MessageQueue::default();
                events::emit_settled_after_abort();
                command.send_response(Ok(ResponseData::Empty {}));
            }
            Some(InterruptionCause::Disconnected) => return Ok(ControlFlow::Break(Exit::Success)),
            Some(InterruptionCause::FatalError(error)) => return Err(error),
            Some(InterruptionCause::Signal(signal)) => exit_with_signal(signal),
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Makes the process exit with `error` when [`Self::finish_prompt`] is called.
    pub fn set_fatal_error(&mut self, error: impl Into<BoxedError>) -> Interrupted {
        self.interrupt_prompt(InterruptionCause::FatalError(Error::new_failure(error)))
    }

    /// Blocks until one of `pipes` is readable, and returns its index. Returns `None` once
    /// `deadline` has passed, even if a pipe is readable.
    pub fn wait_for_input(
        &mut self,
        pipes: &[BorrowedFd],
        deadline: Option<Instant>,
    ) -> Result<Option<usize>, Interrupted> {
        loop {
            self.handle_buffered_commands()?;
            let is_expired = deadline.is_some_and(|deadline| deadline <= Instant::now());
            let ready_index = self.poll_descriptors(pipes, deadline)?;
            self.handle_buffered_commands()?;

            if is_expired {
                return Ok(None);
            }
            if ready_index.is_some() {
                return Ok(ready_index);
            }
        }
    }

    pub fn sleep_for(&mut self, duration: Duration) -> Result<(), Interrupted> {
        self.wait_for_input(&[], Some(Instant::now() + duration))?;
        Ok(())
    }

    /// Handles the commands and signals that have arrived, without blocking.
    pub fn process_pending_commands(&mut self) -> Result<(), Interrupted> {
        self.sleep_for(Duration::ZERO)
    }

    /// Runs `operation` on a new thread and returns its result. An interruption detaches the thread.
    pub fn run_blocking<T: Send + 'static>(
        &mut self,
        operation: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Interrupted> {
        let result = self.run_blocking_until(None, operation)?;
        Ok(result.expect("a wait without a deadline cannot time out"))
    }

    /// Like [`Self::run_blocking`], but detaches the thread and returns `None` at `deadline`.
    pub fn run_blocking_until<T: Send + 'static>(
        &mut self,
        deadline: Option<Instant>,
        operation: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Option<T>, Interrupted> {
        let task = BackgroundTask::spawn_thread(operation)
            .map_err(|error| self.set_fatal_error(ControlError::SpawnThread(error)))?;
        if self.wait_for_input(&[task.as_fd()], deadline)?.is_none() {
            return Ok(None);
        }
        Ok(Some(task.join_thread()))
    }

    /// Polls once, buffers the input on stdin, and returns the index of the first readable pipe.
    fn poll_descriptors(
        &mut self,
        pipes: &[BorrowedFd],
        deadline: Option<Instant>,
    ) -> Result<Option<usize>, Interrupted> {
        let stdin = io::stdin();
        let stdout = io::stdout();
        let mut poll_fds = vec![
            PollFd::new(&self.signals, PollFlags::IN),
            // With no flags, `poll` reports only that the reader has closed the pipe.
            PollFd::new(&stdout, PollFlags::empty()),
            PollFd::new(&stdin, PollFlags::IN),
        ];
        poll_fds.extend(pipes.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        if let Err(error) = poll_until(&mut poll_fds, deadline) {
            return Err(self.set_fatal_error(ControlError::Poll(error)));
        }

        let readiness: Vec<bool> = poll_fds.iter().map(|fd| !fd.revents().is_empty()).collect();
        let [has_signal, is_stdout_closed, has_input, ref pipe_readiness @ ..] = readiness[..]
        else {
            unreachable!("`poll_fds` starts with three descriptors")
        };
        if has_signal && let Some(signal) = self.signals.take_termination_signal() {
            return Err(self.interrupt_prompt(InterruptionCause::Signal(signal)));
        }
        if is_stdout_closed || (has_input && self.stdin_buffer.read_from_pipe(&stdin).is_err()) {
            return Err(self.interrupt_prompt(InterruptionCause::Disconnected));
        }
        Ok(pipe_readiness.iter().position(|&is_ready| is_ready))
    }

    fn handle_buffered_commands(&mut self) -> Result<(), Interrupted> {
        while let Some(line) = self.stdin_buffer.take_line() {
            self.handle_command(&line)?;
        }
        Ok(())
    }

    fn handle_command(&mut self, line: &[u8]) -> Result<(), Interrupted> {
        let mut command: RpcCommand = parse_line_or_default(line);
        let result = match command.parse_kind() {
            Some(CommandKind::GetState) => Ok(ResponseData::State(&self.state)),
            Some(CommandKind::Prompt) => self.enqueue_prompt(&mut command),
            Some(CommandKind::ClearQueue) => {
                Ok(ResponseData::ClearedQueue(std::mem::take(&mut self.queue)))
            }
            Some(CommandKind::Abort) if self.is_busy => {
                return Err(self.interrupt_prompt(InterruptionCause::Abort(command)));
            }
            Some(CommandKind::Abort) => Ok(ResponseData::Empty {}),
            Some(CommandKind::RequireApproval) => {
                self.approval = ApprovalState::Pending;
                Ok(ResponseData::Empty {})
            }
            Some(CommandKind::Approve) => {
                if self.approval == ApprovalState::Pending {
                    self.approval = ApprovalState::Approved;
                }
                Ok(ResponseData::Empty {})
            }
            None => Err(CommandError::UnknownType),
        };
        command.send_response(result);
        Ok(())
    }

    /// Moves the message of `command` to the queue.
    fn enqueue_prompt(
        &mut self,
        command: &mut RpcCommand,
    ) -> Result<ResponseData<'static>, CommandError> {
        let text = std::mem::take(&mut command.message);
        if text.trim().is_empty() {
            return Err(CommandError::EmptyMessage);
        }
        let message = UserPrompt { text, images: std::mem::take(&mut command.images) };

        if !self.is_busy {
            self.is_busy = true;
            self.queue.push_message(message, StreamingBehavior::Steer);
            return Ok(ResponseData::Prompt { disposition: Disposition::Started });
        }
        let behavior = command.streaming_behavior.ok_or(CommandError::MissingStreamingBehavior)?;
        self.queue.push_message(message, behavior);
        Ok(ResponseData::Prompt { disposition: Disposition::Queued })
    }

    fn interrupt_prompt(&mut self, cause: InterruptionCause) -> Interrupted {
        self.interruption_cause = Some(cause);
        Interrupted
    }
}
