//! Signals to a request's thread that the request should end.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sa_os::poll::is_readable;

/// The sending side. Dropping it interrupts the request without cancelling it, so a response is still sent.
pub struct CancellationSource {
    _cancel_pipe: PipeWriter,
    is_cancelled: Arc<AtomicBool>,
}

impl CancellationSource {
    /// Returns a source and the token that observes it.
    pub fn create_pair() -> io::Result<(Self, CancellationToken)> {
        let (reader, writer) = io::pipe()?;
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let token = CancellationToken { cancel_pipe: reader, is_cancelled: is_cancelled.clone() };
        Ok((Self { _cancel_pipe: writer, is_cancelled }, token))
    }

    /// Interrupts the request and suppresses its response.
    pub fn cancel_request(self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
    }
}

/// The receiving side. Its descriptor becomes readable when the request is interrupted.
pub struct CancellationToken {
    cancel_pipe: PipeReader,
    is_cancelled: Arc<AtomicBool>,
}

impl CancellationToken {
    /// Returns whether the client has cancelled the request, so that it will not read the result.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
    }

    /// Returns whether the client has cancelled the request or closed stdin.
    pub fn is_interrupted(&self) -> bool {
        is_readable(&self.cancel_pipe)
    }
}

impl AsFd for CancellationToken {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.cancel_pipe.as_fd()
    }
}
