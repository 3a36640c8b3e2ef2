//! Waits for file descriptors, with a deadline.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::Timespec;
pub use rustix::event::{PollFd, PollFlags};

/// Blocks until one of `fds` is ready, a signal handler has run or `deadline` passes.
pub fn poll_until(fds: &mut [PollFd], deadline: Option<Instant>) -> io::Result<()> {
    let remaining = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let timeout = remaining.and_then(|remaining| Timespec::try_from(remaining).ok());
    match rustix::event::poll(fds, timeout.as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Blocks until one of `fds` is readable, a signal handler has run or `deadline` passes.
pub fn wait_for_input(fds: &[BorrowedFd], deadline: Option<Instant>) -> io::Result<()> {
    let mut poll_fds: Vec<PollFd> = fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    poll_until(&mut poll_fds, deadline)
}

/// Returns whether a read from `fd` would return at once, with data or at end of file.
pub fn is_readable(fd: impl AsFd) -> bool {
    let mut fds = [PollFd::new(&fd, PollFlags::IN)];
    poll_until(&mut fds, Some(Instant::now())).is_ok() && !fds[0].revents().is_empty()
}

pub fn set_nonblocking(fd: impl AsFd) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(fd, true)?)
}
