//! Measures the wall time and CPU time of process trees, including detached processes.

use std::fs::File;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustix::io::Errno;
use rustix::process::{WaitOptions, getpid, set_child_subreaper, wait};

use crate::watchdog::Watchdog;

#[derive(Clone, Copy)]
pub struct ResourceUsage {
    /// Until control returned to the caller.
    pub wall_time: Duration,
    /// Until the last descendant exited.
    pub total_time: Duration,
    /// Of all descendants. It excludes the mock model server, which runs in this process.
    pub cpu_time: Duration,
}

/// Makes processes that detach from now on children of this process, so that they are awaited and counted.
pub fn enable_subreaper() {
    set_child_subreaper(Some(getpid())).unwrap();
}

pub fn disable_subreaper() {
    set_child_subreaper(None).unwrap();
}

/// Blocks until every descendant has exited.
pub fn reap_descendants() {
    while wait(WaitOptions::empty()).err() != Some(Errno::CHILD) {}
}

/// Writes back dirty pages, so that the next sample does not include earlier writes.
pub fn sync_filesystem() {
    rustix::fs::syncfs(File::open(std::env::temp_dir()).unwrap()).unwrap();
}

/// Measures `work` and every process that it starts. Panics if `watchdog` killed them.
pub fn measure_work<T>(watchdog: &Watchdog, work: impl FnOnce() -> T) -> (ResourceUsage, T) {
    reap_descendants();
    let previous_cpu_time = get_children_cpu_time();
    let started_at = Instant::now();

    let result = work();
    let wall_time = started_at.elapsed();
    reap_descendants();
    let total_time = started_at.elapsed();

    watchdog.assert_not_cancelled();
    let cpu_time = get_children_cpu_time() - previous_cpu_time;
    (ResourceUsage { wall_time, total_time, cpu_time }, result)
}

/// Returns the CPU time of the descendants that have been reaped.
pub fn get_children_cpu_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
}
