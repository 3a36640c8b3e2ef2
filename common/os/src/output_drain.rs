//! Decides how long to keep reading the stdout of a child that has exited, while another process holds the pipe.
//!
//! That process is either a filter with output left to write, as in `exec > >(tee log)`, or a daemon, which never
//! closes the pipe.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, getpid};

use crate::descendants::list_all_descendants;
use crate::platform;
use crate::process_info::PipeId;

/// The delay that a daemon causes, and the interval between searches for a filter.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// The limit for a filter. A daemon that was started with a pipe as its stdin looks the same.
pub const FILTER_TIMEOUT: Duration = Duration::from_mins(1);

pub(crate) enum DrainProgress {
    Pending,
    /// No process has output left to write.
    Complete,
    /// A filter was still running after [`FILTER_TIMEOUT`].
    TimedOut,
}

pub(crate) struct OutputDrain {
    /// The process group of the child.
    group_id: Pid,
    /// The child's own stdin, which a daemon may have inherited.
    input_pipe: Option<PipeId>,
    exited_at: Instant,
    pub next_check_at: Instant,
}

impl OutputDrain {
    pub fn new(group_id: Pid, input_pipe: Option<PipeId>) -> Self {
        let exited_at = Instant::now();
        Self { group_id, input_pipe, exited_at, next_check_at: exited_at + GRACE_PERIOD }
    }

    pub fn check_progress(&mut self) -> DrainProgress {
        let now = Instant::now();
        if now < self.next_check_at {
            return DrainProgress::Pending;
        }
        // The second search covers a filter that exited during the first, and so passed its role to the next one.
        if !self.has_finishing_filter() && !self.has_finishing_filter() {
            return DrainProgress::Complete;
        }
        if now >= self.exited_at + FILTER_TIMEOUT {
            return DrainProgress::TimedOut;
        }
        self.next_check_at = now + GRACE_PERIOD;
        DrainProgress::Pending
    }

    /// Whether a process in the child's group reads a pipe that has no writer left, and so will reach end of file.
    fn has_finishing_filter(&self) -> bool {
        let mut written_pipes: HashSet<PipeId> =
            platform::list_written_pipes(getpid()).into_iter().chain(self.input_pipe).collect();
        let mut read_pipes = Vec::new();
        for process in list_all_descendants() {
            written_pipes.extend(platform::list_written_pipes(process.pid));
            if process.group_id == Some(self.group_id) {
                read_pipes.extend(platform::find_stdin_pipe(process.pid));
            }
        }
        read_pipes.iter().any(|pipe| !written_pipes.contains(pipe))
    }
}
