//! A thread whose completion can be awaited with `poll`.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::panic;
use std::thread::{self, JoinHandle};

/// Its descriptor reaches end of file when the thread exits. Dropping it detaches the thread.
pub struct BackgroundTask<T> {
    completion_pipe: PipeReader,
    thread: JoinHandle<T>,
}

impl<T: Send + 'static> BackgroundTask<T> {
    pub fn spawn_thread(operation: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        let (completion_pipe, pipe_writer) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || {
            let _pipe_writer = pipe_writer;
            operation()
        })?;
        Ok(Self { completion_pipe, thread })
    }

    /// Returns the result of the operation, or resumes its panic.
    pub fn join_thread(self) -> T {
        self.thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

impl<T> AsFd for BackgroundTask<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.completion_pipe.as_fd()
    }
}
