//! Queries the job control state of a terminal.

use std::os::fd::{AsFd, AsRawFd};

/// Returns whether `terminal` controls this process, and has another process group in the foreground.
pub fn is_background_job(terminal: impl AsFd) -> bool {
    // SAFETY: `tcgetpgrp` only reads the state of an open descriptor.
    let foreground_group_id = unsafe { libc::tcgetpgrp(terminal.as_fd().as_raw_fd()) };
    // SAFETY: `getpgrp` has no preconditions.
    foreground_group_id > 0 && foreground_group_id != unsafe { libc::getpgrp() }
}
