//! Stops the runs of `-w` when its process dies of a signal, except while another waiter shares them.
//!
//! SIGKILL cannot be caught, so a forked process waits for the release of the waiter's lease.

use std::collections::HashSet;
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use sa_cli::{Error, Result};
use sa_os::daemon::fork_daemon;
use sa_runs::dependencies::find_live_dependencies;
use sa_runs::stop::stop_attempts;
use sa_store::{AttemptId, LiveWaiter, Record, RunId, Store, WaiterExit, WaiterLease};

/// The live attempts that were not stopped, and the waiters that share them.
pub struct SharedAttempts {
    pub attempt_ids: Vec<AttemptId>,
    waiters: Vec<LiveWaiter>,
}

/// Forks the process that stops `attempt_ids` unless `lease` is dropped normally.
pub fn fork_watchdog(store: &Store, lease: &WaiterLease, attempt_ids: &[AttemptId]) -> Result<()> {
    if attempt_ids.is_empty() {
        return Ok(());
    }
    let Some(waiter) = lease.open_handle()? else { return Ok(()) };

    let fork_result = fork_daemon(&[waiter.as_fd().as_raw_fd()], || {
        if waiter.wait_for_exit().is_ok_and(|exit| exit == WaiterExit::Signalled) {
            stop_after_last_waiter(store, attempt_ids.to_vec());
        }
    });
    fork_result.map_err(|error| {
        Error::from_io("start the watchdog of -w", error)
            .with_hint("check the limits on processes and open files")
    })
}

/// Stops each of `attempt_ids` that is live, unless a waiter other than the owner of `own_lease_path` needs it.
pub fn stop_unshared_attempts(
    store: &Store,
    attempt_ids: &[AttemptId],
    own_lease_path: Option<&Path>,
) -> Result<SharedAttempts> {
    let records = read_live_records(store, attempt_ids);
    // If the leases are unreadable, the runs must not continue unattended.
    let mut waiters = store.get_gc().list_live_waiters().unwrap_or_default();
    waiters.retain(|waiter| Some(waiter.handle.get_path()) != own_lease_path);
    for waiter in &mut waiters {
        let awaited_records = records.iter().filter(|record| waiter.run_ids.contains(&record.id));
        let dependency_ids = find_live_dependencies(store, awaited_records);
        waiter.run_ids.extend(dependency_ids);
    }
    waiters.retain(|waiter| records.iter().any(|record| waiter.run_ids.contains(&record.id)));

    let mut shared_attempt_ids = Vec::new();
    let mut unshared_ids = Vec::new();
    for record in records {
        if waiters.iter().any(|waiter| waiter.run_ids.contains(&record.id)) {
            shared_attempt_ids.push(record.get_attempt_id());
        } else {
            unshared_ids.push(record.get_attempt_id());
        }
    }
    stop_attempts(store, &unshared_ids)?;
    Ok(SharedAttempts { attempt_ids: shared_attempt_ids, waiters })
}

/// Stops each attempt when its last waiter has died of a signal. A waiter that exits normally, as after a question,
/// has reported that its runs continue.
fn stop_after_last_waiter(store: &Store, mut attempt_ids: Vec<AttemptId>) {
    let (sender, receiver) = mpsc::channel::<HashSet<RunId>>();
    let mut watched_paths = HashSet::new();
    while let Ok(shared) = stop_unshared_attempts(store, &attempt_ids, None)
        && !shared.waiters.is_empty()
    {
        for LiveWaiter { handle, run_ids } in shared.waiters {
            if watched_paths.insert(handle.get_path().to_owned()) {
                let sender = sender.clone();
                // `flock` cannot be polled, so each waiter needs a thread.
                thread::spawn(move || match handle.wait_for_exit() {
                    Ok(WaiterExit::Signalled) => sender.send(HashSet::new()),
                    Ok(WaiterExit::Normal) | Err(_) => sender.send(run_ids),
                });
            }
        }

        let Ok(released_ids) = receiver.recv() else { return };
        attempt_ids = shared.attempt_ids;
        attempt_ids.retain(|attempt_id| !released_ids.contains(&attempt_id.run_id));
    }
}

/// Omits a run that has been resumed since, because its new attempt belongs to another launch.
fn read_live_records(store: &Store, attempt_ids: &[AttemptId]) -> Vec<Record> {
    let mut records = Vec::new();
    for &attempt_id in attempt_ids {
        if let Ok(record) = store.get_run(attempt_id.run_id).read_record()
            && record.state.is_live()
            && record.get_attempt_id() == attempt_id
        {
            records.push(record);
        }
    }
    records
}
