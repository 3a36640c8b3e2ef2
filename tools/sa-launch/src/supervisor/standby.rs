//! Pairs a dispatcher with a standby process, each of which detects the other's exit.
//!
//! Both hold the batch's lock and have the environment of its launch, so the batch survives the loss of either.
//! They share a socket pair, on which nothing is sent: an end becomes readable when the other is closed.

use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use sa_os::{daemon, poll};
use sa_store::BatchLock;

use super::timer;

/// The interval between forks of a standby while processes or descriptors are exhausted.
const FORK_RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The dispatcher's view of its standby.
pub enum Standby {
    Running { socket: UnixStream },
    Missing { fork_at: Instant },
}

impl Standby {
    /// Returns the descriptor that becomes readable when the standby exits.
    pub fn get_fd(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Running { socket } => Some(socket.as_fd()),
            Self::Missing { .. } => None,
        }
    }

    /// Returns the time at which [`Self::replace_if_exited`] retries a failed fork.
    pub fn get_deadline(&self) -> Option<Instant> {
        match self {
            Self::Running { .. } => None,
            Self::Missing { fork_at } => Some(*fork_at),
        }
    }

    /// Unless a standby is running, forks one that calls `run_standby` with `batch_lock` and its end of the socket.
    pub fn replace_if_exited(
        &mut self,
        batch_lock: &mut BatchLock,
        hook_status_pipe: Option<&PipeWriter>,
        run_standby: impl FnOnce(&mut BatchLock, UnixStream),
    ) {
        if !self.get_fd().is_some_and(poll::is_readable) && !timer::has_passed(self.get_deadline())
        {
            return;
        }

        let fork_result = UnixStream::pair().and_then(|(socket, standby_socket)| {
            let kept_fds = list_standby_fds(batch_lock, &standby_socket, hook_status_pipe);
            daemon::fork_daemon(&kept_fds, || run_standby(batch_lock, standby_socket))?;
            Ok(socket)
        });
        *self = match fork_result {
            Ok(socket) => Self::Running { socket },
            Err(_) => Self::Missing { fork_at: Instant::now() + FORK_RETRY_INTERVAL },
        };
    }
}

/// Returns the descriptors that a standby keeps. They exclude the wakeup FIFO, whose closing wakes the watchers.
pub fn list_standby_fds(
    batch_lock: &BatchLock,
    socket: &UnixStream,
    hook_status_pipe: Option<&PipeWriter>,
) -> Vec<RawFd> {
    let mut kept_fds = vec![batch_lock.as_fd().as_raw_fd(), socket.as_raw_fd()];
    kept_fds.extend(hook_status_pipe.map(AsRawFd::as_raw_fd));
    kept_fds
}

/// Blocks until the dispatcher at the other end of `socket` has exited.
pub fn wait_for_dispatcher_exit(mut socket: UnixStream) -> io::Result<()> {
    socket.read_to_end(&mut Vec::new())?;
    Ok(())
}
