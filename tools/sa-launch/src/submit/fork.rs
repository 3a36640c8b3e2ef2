//! Forks the process that supervises a run or dispatches a batch. It waits for `start_daemon`.

use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;

use sa_cli::Result;
use sa_os::daemon::{PendingDaemon, fork_pending_daemon};
use sa_store::{BatchId, RunId, RunLock, Store, WakeupReceiver};

use crate::submit::error::SubmitError;
use crate::submit::staging::StagedEntry;
use crate::supervisor::{
    AdmissionConditions, BatchPlan, HaltPlan, dispatch_batch, list_standby_fds, run_halt_monitor,
    run_standby, supervise_run,
};

/// A failed fork, with the lock that the supervisor would have owned.
pub struct ForkFailure {
    pub lock: RunLock,
    pub error: io::Error,
}

/// On success, this process's copy of `lock` is closed, because it would hide the supervisor's death.
pub fn fork_supervisor(
    lock: RunLock,
    wakeup_receiver: WakeupReceiver,
    conditions: &AdmissionConditions,
    hook_status_pipe: Option<&PipeWriter>,
) -> Result<PendingDaemon, Box<ForkFailure>> {
    let kept_fds = list_kept_fds(&lock, &wakeup_receiver, hook_status_pipe);
    let mut lock = Some(lock);
    let result = fork_pending_daemon(&kept_fds, || {
        if let Some(lock) = lock.take() {
            supervise_run(lock, wakeup_receiver, conditions, hook_status_pipe);
        }
    });

    let lock = lock.expect("only the forked process takes the lock");
    result.map_err(|error| Box::new(ForkFailure { lock, error }))
}

/// Creates the batch, and passes its lock to a new dispatcher and its standby. The start of either one starts the
/// batch, because a standby replaces a dispatcher that has exited.
pub fn fork_dispatcher(batch_id: BatchId, plan: BatchPlan) -> Result<Vec<PendingDaemon>> {
    let (mut lock, wakeup_receiver) = plan.store.create_batch(batch_id)?;
    let (dispatcher_socket, standby_socket) = UnixStream::pair().map_err(SubmitError::Fork)?;

    let kept_fds = list_standby_fds(&lock, &standby_socket, plan.hook_status_pipe);
    let standby = fork_pending_daemon(&kept_fds, || run_standby(plan, &mut lock, standby_socket))
        .map_err(SubmitError::Fork)?;

    let mut kept_fds = list_kept_fds(&lock, &wakeup_receiver, plan.hook_status_pipe);
    kept_fds.push(dispatcher_socket.as_raw_fd());
    let dispatcher = fork_pending_daemon(&kept_fds, || {
        dispatch_batch(plan, &mut lock, wakeup_receiver, dispatcher_socket);
    })
    .map_err(SubmitError::Fork)?;
    Ok(vec![dispatcher, standby])
}

pub fn fork_halt_monitor(
    store: &Store,
    plan: HaltPlan,
    entries: &[StagedEntry],
) -> Result<PendingDaemon> {
    let run_ids: Vec<RunId> = entries.iter().map(|entry| entry.staged_run.get_id()).collect();
    let daemon = fork_pending_daemon(&[], || run_halt_monitor(store, plan, &run_ids));
    Ok(daemon.map_err(SubmitError::Fork)?)
}

fn list_kept_fds(
    lock: &impl AsFd,
    wakeup_receiver: &WakeupReceiver,
    hook_status_pipe: Option<&PipeWriter>,
) -> Vec<RawFd> {
    let mut kept_fds = vec![lock.as_fd().as_raw_fd(), wakeup_receiver.as_fd().as_raw_fd()];
    kept_fds.extend(hook_status_pipe.map(AsRawFd::as_raw_fd));
    kept_fds
}
