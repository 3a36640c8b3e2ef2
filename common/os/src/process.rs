//! Finds, reaps and terminates other processes.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpid};

use crate::descendants::{ProcessTree, list_run_processes};
use crate::platform;
pub use crate::platform::become_subreaper;
pub use crate::process_info::ProcessEnvironment;
use crate::signal::signal_process;

/// The time between SIGTERM and SIGKILL.
const TERMINATION_GRACE_PERIOD: Duration = Duration::from_secs(2);
/// Another user's process, or one in uninterruptible sleep, survives SIGKILL and must not block the caller.
const TERMINATION_TIMEOUT: Duration = Duration::from_secs(10);
const MIN_SCAN_INTERVAL: Duration = Duration::from_millis(1);
const MAX_SCAN_INTERVAL: Duration = Duration::from_millis(100);

/// Reaps every exited child, calls `on_exit` for each, and returns whether any child remains.
pub fn reap_exited(mut on_exit: impl FnMut(Pid, ExitStatus)) -> bool {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => on_exit(pid, ExitStatus::from_raw(status.as_raw())),
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Reaps every exited child, discards its status, and returns whether any child remains.
pub fn reap_zombies() -> bool {
    reap_exited(|_, _| ())
}

/// Sends SIGCONT to each suspended supervisor that has one of `paths` open.
pub fn resume_supervisors(paths: &[PathBuf]) {
    for process in platform::list_processes() {
        if process.is_supervisor
            && process.is_suspended
            && platform::has_any_open(process.pid, paths)
        {
            signal_process(process.pid, Signal::CONT);
        }
    }
}

/// Terminates the descendants of this process that belong to its run. It must have called [`become_subreaper`].
pub fn terminate_descendants() {
    terminate_all(|| {
        // A subreaper without children has no descendants.
        while reap_zombies() || !platform::SUPPORTS_SUBREAPER {
            let processes = list_run_processes();
            // The listing misses the children of a process that exits during it.
            let mut has_child_exited = false;
            reap_exited(|_, _| has_child_exited = true);
            if !processes.is_empty() || !has_child_exited {
                return processes.iter().map(|process| process.pid).collect();
            }
        }
        HashSet::new()
    });
}

/// Terminates each process whose environment satisfies `is_match`, and its descendants, except
/// [shared](crate::ownership) ones. This finds the orphaned processes of a run whose supervisor has died.
pub fn terminate_matching(is_match: impl Fn(&ProcessEnvironment) -> bool) {
    // A descendant that does not match must still be terminated after its parent has exited.
    let mut selected_pids = HashSet::new();
    terminate_all(|| {
        let processes = platform::list_processes();
        let mut pids = Vec::new();
        for process in processes.iter().filter(|process| !process.is_supervisor) {
            if selected_pids.contains(&process.pid)
                || (is_match(&platform::read_environment(process.pid))
                    && !platform::is_marked_as_shared(process.pid))
            {
                pids.push(process.pid);
            }
        }

        let descendants = ProcessTree::from_processes(&processes)
            .list_descendants(&pids, |process| !platform::is_marked_as_shared(process.pid));
        pids.extend(descendants.iter().map(|process| process.pid));
        selected_pids = pids.into_iter().filter(|&pid| pid != getpid()).collect();
        selected_pids.clone()
    });
}

/// Sends SIGTERM, and later SIGKILL, to the processes that `find_remaining` returns, until it returns none.
fn terminate_all(mut find_remaining: impl FnMut() -> HashSet<Pid>) {
    let started_at = Instant::now();
    let mut signalled_pids = HashSet::new();
    loop {
        let remaining_pids = find_remaining();
        let elapsed = started_at.elapsed();
        if remaining_pids.is_empty() || elapsed > TERMINATION_TIMEOUT {
            return;
        }
        for pid in remaining_pids {
            if elapsed > TERMINATION_GRACE_PERIOD {
                signal_process(pid, Signal::KILL);
            } else if signalled_pids.insert(pid) {
                signal_process(pid, Signal::TERM);
                signal_process(pid, Signal::CONT);
            }
        }
        // There is no portable notification for the exit of a process that is not a child.
        std::thread::sleep((elapsed / 2).clamp(MIN_SCAN_INTERVAL, MAX_SCAN_INTERVAL));
    }
}
