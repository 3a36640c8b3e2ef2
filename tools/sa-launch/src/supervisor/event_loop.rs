//! Blocks on the supervisor's wakeup FIFO, signals and child processes, and tracks stop requests.

use std::io;
use std::mem;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use sa_os::Signal;
use sa_os::child::{self, PipedChild};
use sa_os::poll::{self, PollFd, PollFlags};
use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS};
use sa_store::{RunId, WakeupReceiver};

use super::error::{AttemptError, AttemptResult};

/// The interval between retries of an operation that has its own retry timeout.
pub const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const INITIAL_BACKOFF: Duration = Duration::from_millis(10);
const MAX_BACKOFF: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum StopCause {
    /// A tool requested the stop through the wakeup FIFO.
    Request,
    /// The supervisor received a termination signal, as it does when the host shuts down.
    Signal,
}

pub struct EventLoop {
    run_id: RunId,
    wakeup_receiver: WakeupReceiver,
    signal_receiver: SignalReceiver,
    stop_cause: Option<StopCause>,
    /// The run's inbox or descendant log may have changed since they were last read.
    should_reread: bool,
}

/// The descriptors of a finished [`EventLoop`], which are closed at different times.
pub struct EventSources {
    pub wakeup_receiver: WakeupReceiver,
    pub signal_receiver: SignalReceiver,
}

/// Catches the signals that an [`EventLoop`] requires.
pub fn catch_signals() -> io::Result<SignalReceiver> {
    let mut signals = TERMINATION_SIGNALS.to_vec();
    signals.push(Signal::CHILD);
    SignalReceiver::catch_signals(&signals)
}

impl EventLoop {
    pub fn new(
        run_id: RunId,
        wakeup_receiver: WakeupReceiver,
        signal_receiver: SignalReceiver,
    ) -> Self {
        Self { run_id, wakeup_receiver, signal_receiver, stop_cause: None, should_reread: true }
    }

    pub fn into_sources(self) -> EventSources {
        EventSources {
            wakeup_receiver: self.wakeup_receiver,
            signal_receiver: self.signal_receiver,
        }
    }

    fn get_fds(&self) -> [BorrowedFd<'_>; 2] {
        [self.wakeup_receiver.as_fd(), self.signal_receiver.as_fd()]
    }

    /// Reads the pending wakeups and signals without blocking.
    pub fn drain_events(&mut self) {
        let wakeups = self.wakeup_receiver.drain_wakeups();
        self.should_reread |= wakeups.should_reread;
        if wakeups.stop_requests.contains(&self.run_id) {
            self.stop_cause.get_or_insert(StopCause::Request);
        }
        if self.signal_receiver.take_termination_signal().is_some() {
            self.stop_cause = Some(StopCause::Signal);
        }
    }

    pub fn get_stop_cause(&self) -> Option<StopCause> {
        self.stop_cause
    }

    /// Fails if a drained event requested a stop.
    pub fn check_stop(&self) -> AttemptResult<()> {
        self.stop_cause.is_none().ok_or(AttemptError::Stopped)
    }

    /// Returns whether the inbox or the descendant log may have changed.
    pub fn should_reread(&self) -> bool {
        self.should_reread
    }

    /// Returns [`Self::should_reread`], and resets it.
    pub fn take_reread_flag(&mut self) -> bool {
        mem::take(&mut self.should_reread)
    }

    /// Blocks until there is an event or `duration` has passed.
    pub fn sleep_for(&mut self, duration: Duration) {
        let _ = poll::wait_for_input(&self.get_fds(), Some(Instant::now() + duration));
        self.drain_events();
    }

    /// Blocks until there is an event, `fd` is ready or `deadline` passes.
    pub fn poll_fd(&mut self, fd: PollFd, deadline: Option<Instant>) -> io::Result<()> {
        let [wakeup_fd, signal_fd] =
            self.get_fds().map(|own_fd| PollFd::from_borrowed_fd(own_fd, PollFlags::IN));
        poll::poll_until(&mut [fd, wakeup_fd, signal_fd], deadline)?;
        self.drain_events();
        Ok(())
    }

    /// Blocks until there is an event, one of `children` has output or has exited, or `deadline` passes.
    /// The exit status of a child that is not in `children` is discarded.
    pub fn poll_children(&mut self, children: &mut [&mut PipedChild], deadline: Option<Instant>) {
        // An earlier `drain_events` may have consumed the SIGCHLD of an exit.
        child::reap_children(children);
        if !children.iter().any(|child| child.has_exited()) {
            let _ = child::poll_children(children, &self.get_fds(), deadline);
            child::reap_children(children);
        }
        self.drain_events();
    }

    /// Calls `wait`, which must return when one of the descriptors that it is passed becomes readable.
    pub fn wait_with(
        &mut self,
        mut wait: impl FnMut(&[BorrowedFd]) -> sa_store::Result<()>,
    ) -> AttemptResult<()> {
        self.retry_with_backoff(|event_loop| wait(&event_loop.get_fds()))
    }

    /// Wakes the processes that watch the run, for a change that they must not miss.
    pub fn wake_watchers(&mut self) -> AttemptResult<()> {
        self.retry_with_backoff(|event_loop| event_loop.wakeup_receiver.wake_watchers())
    }

    /// Wakes the processes that watch the run. If the disk is full, they see the change at the next wakeup.
    pub fn try_wake_watchers(&mut self) {
        let _ = self.wakeup_receiver.wake_watchers();
    }

    /// Repeats `operation` while disk space or descriptors are exhausted. Only a stop ends the retries.
    pub fn retry_while_exhausted<T>(
        &mut self,
        mut operation: impl FnMut() -> sa_store::Result<T>,
    ) -> AttemptResult<T> {
        self.retry_with_backoff(|_| operation())
    }

    fn retry_with_backoff<T>(
        &mut self,
        mut operation: impl FnMut(&mut Self) -> sa_store::Result<T>,
    ) -> AttemptResult<T> {
        let mut backoff = INITIAL_BACKOFF;
        loop {
            match operation(self) {
                Err(error) if error.is_resource_exhausted() => self.check_stop()?,
                result => return Ok(result?),
            }
            self.sleep_for(backoff);
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
    }
}
