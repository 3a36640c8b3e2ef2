//! Forks background processes. They do not exec, which would double the cost of a launch.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::signal::BlockedSignals;
use crate::{platform, random};

/// The kernel still counts a joined thread for a short time after the join returns.
const THREAD_EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const THREAD_EXIT_INTERVAL: Duration = Duration::from_micros(100);
const FIRST_NONSTANDARD_FD: RawFd = 3;

/// Runs `body` in a new session, in `/`, with the standard streams at `/dev/null`. Fails if this process has
/// more than one thread.
///
/// `body` must use only the descriptors in `kept_fds`. All others are closed, because an inherited one would
/// block `$(…)`, hold an outer flock(1) or stall `make -j`.
pub fn fork_daemon(kept_fds: &[RawFd], body: impl FnOnce()) -> io::Result<()> {
    wait_until_single_threaded()?;

    // Otherwise a signal for the caller's process group could reach the child before it leaves that group.
    let blocked_signals = BlockedSignals::block_all();
    // SAFETY: the process has one thread, so the child inherits no lock that another thread holds.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            let mut exit_code = 1;
            if isolate_process(kept_fds).is_ok() {
                blocked_signals.reset_signals();
                if catch_unwind(AssertUnwindSafe(body)).is_ok() {
                    exit_code = 0;
                }
            }
            // SAFETY: `_exit` has no preconditions. Unlike a return, it runs none of the caller's destructors.
            unsafe { libc::_exit(exit_code) }
        }
        _ => Ok(()),
    }
}

fn wait_until_single_threaded() -> io::Result<()> {
    let deadline = Instant::now() + THREAD_EXIT_TIMEOUT;
    while let Some(thread_count @ 2..) = platform::count_threads() {
        if Instant::now() >= deadline {
            return Err(io::Error::other(format!(
                "cannot fork a process with {thread_count} threads"
            )));
        }
        std::thread::sleep(THREAD_EXIT_INTERVAL);
    }
    Ok(())
}

fn isolate_process(kept_fds: &[RawFd]) -> io::Result<()> {
    rustix::process::setsid()?;
    platform::mark_as_supervisor();
    random::reseed_temp_names()?;
    // A run that a hook launches owns its processes like any other.
    platform::remove_shared_marker(rustix::process::getpid());

    let mut kept_fds = kept_fds.to_vec();
    kept_fds.sort_unstable();
    let mut first_fd = FIRST_NONSTANDARD_FD;
    for kept_fd in kept_fds.into_iter().chain([RawFd::MAX]) {
        if first_fd < kept_fd {
            platform::close_range(first_fd, kept_fd - 1);
        }
        first_fd = kept_fd.saturating_add(1);
    }

    let null_device = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null_device)?;
    rustix::stdio::dup2_stdout(&null_device)?;
    rustix::stdio::dup2_stderr(&null_device)?;
    std::env::set_current_dir("/")
}

/// A forked process that has not run its body yet. It exits if this value is dropped.
#[must_use]
pub struct PendingDaemon {
    socket: UnixStream,
}

/// Like [`fork_daemon`], but `body` runs only after [`PendingDaemon::start_daemon`].
pub fn fork_pending_daemon(kept_fds: &[RawFd], body: impl FnOnce()) -> io::Result<PendingDaemon> {
    let (parent_socket, mut child_socket) = UnixStream::pair()?;
    let mut kept_fds = kept_fds.to_vec();
    kept_fds.push(child_socket.as_raw_fd());
    fork_daemon(&kept_fds, move || {
        if exchange_byte(&mut child_socket).is_ok() {
            drop(child_socket);
            body();
        }
    })?;
    Ok(PendingDaemon { socket: parent_socket })
}

impl PendingDaemon {
    /// Lets the body run. Returns once the process has left this session and closed the inherited descriptors.
    pub fn start_daemon(mut self) -> io::Result<()> {
        exchange_byte(&mut self.socket)
    }
}

fn exchange_byte(socket: &mut UnixStream) -> io::Result<()> {
    socket.write_all(b".")?;
    socket.read_exact(&mut [0])
}
