//! The dispatcher: one process that holds the queued runs of `--each` or `--batch`, and forks a supervisor for
//! each run when it is admitted. If it dies, its `standby` becomes the dispatcher.

use std::collections::{HashSet, VecDeque};
use std::io::PipeWriter;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS};
use sa_os::{daemon, poll, process, resources};
use sa_store::{
    Admission, AttemptId, BatchLock, RetryPolicy, RunId, RunLock, Store, StoreError, WakeupReceiver,
};

use super::admission::{AdmissionConditions, AdmissionWaiter};
use super::error::{AttemptError, LaunchError};
use super::event_loop::RETRY_INTERVAL;
use super::halt::{HaltCounter, HaltPlan};
use super::lifecycle::{self, AdmissionResult};
use super::standby::{self, Standby};
use super::{panic_hook, timer};

/// How long a failed fork is retried before its run fails.
const FORK_RETRY_TIMEOUT: Duration = Duration::from_secs(10);
/// Waking the watchers replaces the FIFO, so the runs that are dequeued within this delay share one wakeup.
const WATCHER_WAKEUP_DELAY: Duration = Duration::from_millis(3);

/// The inputs that all the dispatchers of a batch share.
#[derive(Clone, Copy)]
pub struct BatchPlan<'a> {
    pub store: &'a Store,
    pub conditions: &'a AdmissionConditions,
    /// In dispatch order.
    pub attempt_ids: &'a [AttemptId],
    /// Passed to each supervisor.
    pub hook_status_pipe: Option<&'a PipeWriter>,
    pub halt: Option<HaltPlan<'a>>,
}

/// The body of a batch's first dispatcher. `standby_socket` connects it to its standby.
pub fn dispatch_batch(
    plan: BatchPlan,
    batch_lock: &mut BatchLock,
    wakeup_receiver: WakeupReceiver,
    standby_socket: UnixStream,
) {
    let standby = Standby::Running { socket: standby_socket };
    if let Some(dispatcher) =
        BatchDispatcher::new(plan, batch_lock, wakeup_receiver, standby, plan.attempt_ids)
    {
        dispatcher.run_until_empty();
    }
    batch_lock.remove_batch();
}

/// The body of a standby. It dispatches the rest of the batch, if the dispatcher exits without ending it.
pub fn run_standby(plan: BatchPlan, batch_lock: &mut BatchLock, dispatcher_socket: UnixStream) {
    resources::release_free_memory();
    if standby::wait_for_dispatcher_exit(dispatcher_socket).is_err() || !batch_lock.is_live() {
        return;
    }

    // This comes first, because the batch depends on this process alone until it has a standby.
    let mut standby = Standby::Missing { fork_at: Instant::now() };
    let recovery_result = loop {
        replace_exited_standby(&mut standby, plan, batch_lock);
        match batch_lock.recover_queue(plan.attempt_ids) {
            Err(error) if error.is_resource_exhausted() => std::thread::sleep(RETRY_INTERVAL),
            result => break result,
        }
    };

    if let Ok((queued_attempts, wakeup_receiver)) = recovery_result
        && let Some(dispatcher) =
            BatchDispatcher::new(plan, batch_lock, wakeup_receiver, standby, &queued_attempts)
    {
        dispatcher.waiter.recover_position(plan.attempt_ids);
        dispatcher.run_until_empty();
    }
    batch_lock.remove_batch();
}

fn replace_exited_standby(standby: &mut Standby, plan: BatchPlan, batch_lock: &mut BatchLock) {
    standby.replace_if_exited(batch_lock, plan.hook_status_pipe, |batch_lock, socket| {
        run_standby(plan, batch_lock, socket);
    });
}

struct BatchDispatcher<'a> {
    plan: BatchPlan<'a>,
    batch_lock: &'a mut BatchLock,
    wakeup_receiver: WakeupReceiver,
    signal_receiver: SignalReceiver,
    standby: Standby,
    waiter: AdmissionWaiter<'a>,
    queued_attempts: VecDeque<AttemptId>,
    /// Set while the watchers have not been woken for a dequeued run.
    wake_watchers_at: Option<Instant>,
    /// Whether the records of the queued runs still name the dependencies as what they wait for.
    is_waiting_for_dependencies: bool,
    halt_counter: Option<HaltCounter>,
}

impl<'a> BatchDispatcher<'a> {
    /// Sets up this process as the dispatcher. Returns `None` if no run is queued or signals cannot be caught.
    fn new(
        plan: BatchPlan<'a>,
        batch_lock: &'a mut BatchLock,
        wakeup_receiver: WakeupReceiver,
        standby: Standby,
        queued_attempts: &[AttemptId],
    ) -> Option<Self> {
        // Each standby would repeat a panic, so a panic ends the batch.
        let remove_batch = batch_lock.create_remover();
        panic_hook::install_for_dispatcher(
            plan.store.clone(),
            queued_attempts.to_vec(),
            remove_batch,
        );
        let last_attempt_id = *queued_attempts.last()?;
        let signal_receiver = SignalReceiver::catch_signals(&TERMINATION_SIGNALS).ok()?;
        // `run_until_empty` retries instead, because it must handle stop requests between the retries.
        plan.store.set_retry_policy(RetryPolicy::None);
        // Done once here, these make each fork and each supervisor's final sync cheaper.
        resources::release_free_memory();
        batch_lock.sync_runs_directory();

        let halt_counter = plan.halt.map(|halt| {
            let queued_ids: HashSet<RunId> = queued_attempts.iter().map(|id| id.run_id).collect();
            let run_ids = plan.attempt_ids.iter().map(|id| id.run_id);
            HaltCounter::new(halt, run_ids.filter(|run_id| !queued_ids.contains(run_id)))
        });
        Some(Self {
            halt_counter,
            plan,
            batch_lock,
            wakeup_receiver,
            signal_receiver,
            standby,
            waiter: AdmissionWaiter::new(plan.store, plan.conditions, last_attempt_id),
            queued_attempts: queued_attempts.iter().copied().collect(),
            wake_watchers_at: None,
            is_waiting_for_dependencies: !plan.conditions.dependencies.is_empty(),
        })
    }

    fn run_until_empty(mut self) {
        loop {
            // Waking the watchers replaces the FIFO, which can lose a wakeup. Draining afterwards reports it.
            if timer::has_passed(self.wake_watchers_at) {
                self.wake_watchers_at = None;
                let _ = self.wakeup_receiver.wake_watchers();
            }
            self.handle_stop_requests();
            // SIGCHLD is not caught, because the pool already reports each free slot.
            process::reap_zombies();

            let Some(&attempt_id) = self.queued_attempts.front() else { break };
            replace_exited_standby(&mut self.standby, self.plan, self.batch_lock);
            match self.dispatch_or_wait(attempt_id) {
                Ok(()) => {}
                Err(error) if error.is_resource_exhausted() => {
                    let fds = [self.wakeup_receiver.as_fd(), self.signal_receiver.as_fd()];
                    let _ = poll::wait_for_input(&fds, Some(Instant::now() + RETRY_INTERVAL));
                }
                Err(error) => self.fail_first_run(attempt_id.run_id, error),
            }
        }
    }

    /// Stops the queued runs for which a stop was requested, or all of them after a termination signal.
    fn handle_stop_requests(&mut self) {
        let is_terminating = self.signal_receiver.take_termination_signal().is_some();
        let requested_ids: HashSet<RunId> =
            self.wakeup_receiver.drain_wakeups().stop_requests.into_iter().collect();
        if is_terminating || !requested_ids.is_empty() {
            self.stop_queued_runs(|run_id| is_terminating || requested_ids.contains(&run_id));
        }
    }

    fn stop_queued_runs(&mut self, is_selected: impl Fn(RunId) -> bool) {
        let previous_last_attempt = self.queued_attempts.back().copied();
        let mut stopped_ids = Vec::new();
        self.queued_attempts.retain(|attempt_id| {
            let should_stop = is_selected(attempt_id.run_id);
            if should_stop {
                stopped_ids.push(attempt_id.run_id);
            }
            !should_stop
        });
        if stopped_ids.is_empty() {
            return;
        }

        // The batch would lose its position in the pool's queue when the run that identifies it ends.
        if let Some(&last_attempt) = self.queued_attempts.back()
            && Some(last_attempt) != previous_last_attempt
        {
            self.waiter.set_last_attempt(last_attempt);
        }
        for &run_id in &stopped_ids {
            if let Ok(lock) = self.batch_lock.lock_queued_run(run_id) {
                lifecycle::finish_unstarted_run(lock, &AttemptError::Stopped);
            }
        }
        self.record_dequeued(&stopped_ids);
    }

    /// Dispatches `attempt_id`, the first in the queue, or blocks until its admission may have changed.
    fn dispatch_or_wait(&mut self, attempt_id: AttemptId) -> sa_store::Result<()> {
        let admission_result = match self.waiter.try_admit(attempt_id)? {
            Admission::Pending => {
                self.record_completed_dependencies();
                let mut fds = vec![self.wakeup_receiver.as_fd(), self.signal_receiver.as_fd()];
                fds.extend(self.standby.get_fd());
                let deadline =
                    self.wake_watchers_at.into_iter().chain(self.standby.get_deadline()).min();
                return self.waiter.wait_for_change(&fds, deadline);
            }
            Admission::Rejected(failure) => Err(AttemptError::Reported(failure)),
            Admission::Granted => Ok(self.waiter.get_dependency_records()),
        };

        if let Some(counter) = &mut self.halt_counter
            && counter.is_limit_reached(self.plan.store)
        {
            self.stop_queued_runs(|_| true);
            return Ok(());
        }

        let lock = self.batch_lock.lock_queued_run(attempt_id.run_id)?;
        dispatch_run(lock, admission_result, self.plan.hook_status_pipe)?;
        self.dequeue_first_run(attempt_id.run_id);
        Ok(())
    }

    /// Updates the queued runs once they wait only for the pool. A failed write affects only what is displayed.
    fn record_completed_dependencies(&mut self) {
        if self.is_waiting_for_dependencies && !self.waiter.has_incomplete_dependency() {
            self.is_waiting_for_dependencies = false;
            for attempt_id in &self.queued_attempts {
                let _ = self.batch_lock.save_wait_condition(attempt_id.run_id, None);
            }
        }
    }

    fn fail_first_run(&mut self, run_id: RunId, error: StoreError) {
        if let Ok(lock) = self.batch_lock.lock_queued_run(run_id) {
            lifecycle::finish_unstarted_run(lock, &LaunchError::Store(error).into());
        }
        self.dequeue_first_run(run_id);
    }

    fn dequeue_first_run(&mut self, run_id: RunId) {
        self.queued_attempts.pop_front();
        self.record_dequeued(&[run_id]);
    }

    fn record_dequeued(&mut self, run_ids: &[RunId]) {
        self.batch_lock.record_dequeued(run_ids);
        if let Some(counter) = &mut self.halt_counter {
            counter.add_runs(run_ids);
        }
        self.wake_watchers_at.get_or_insert_with(|| Instant::now() + WATCHER_WAKEUP_DELAY);
    }
}

/// A run that has left its batch, and the resources that its supervisor inherits.
struct DispatchedRun {
    lock: RunLock,
    wakeup_receiver: WakeupReceiver,
    admission: AdmissionResult,
}

/// Takes a run out of its batch. A rejected run gets a supervisor only if it has an `--on-end` to run.
fn dispatch_run(
    mut lock: RunLock,
    admission: AdmissionResult,
    hook_status_pipe: Option<&PipeWriter>,
) -> sa_store::Result<()> {
    if let Err(error) = &admission
        && lock.get_run().read_request()?.hooks.on_end.is_none()
    {
        lifecycle::finish_unstarted_run(lock, error);
        return Ok(());
    }

    let wakeup_receiver = lock.create_wakeup_receiver()?;
    if admission.is_ok() {
        lock.record.mark_started();
    }
    lock.save_record()?;
    fork_supervisor(DispatchedRun { lock, wakeup_receiver, admission }, hook_status_pipe);
    Ok(())
}

/// Closes the dispatcher's copy of the run's lock on return. An open copy would hide the supervisor's death.
fn fork_supervisor(run: DispatchedRun, hook_status_pipe: Option<&PipeWriter>) {
    let mut kept_fds = vec![run.lock.as_fd().as_raw_fd(), run.wakeup_receiver.as_fd().as_raw_fd()];
    kept_fds.extend(hook_status_pipe.map(AsRawFd::as_raw_fd));

    // Only the child takes the value, so the parent still has it after a failed fork.
    let mut inherited_run = Some(run);
    let retry_deadline = Instant::now() + FORK_RETRY_TIMEOUT;
    let error = loop {
        let result = daemon::fork_daemon(&kept_fds, || {
            if let Some(DispatchedRun { lock, wakeup_receiver, admission }) = inherited_run.take() {
                lifecycle::supervise_dispatched_run(
                    lock,
                    wakeup_receiver,
                    admission,
                    hook_status_pipe,
                );
            }
        });
        match result {
            Ok(()) => return,
            Err(error) if Instant::now() > retry_deadline => break error,
            Err(_) => std::thread::sleep(RETRY_INTERVAL),
        }
    };
    if let Some(run) = inherited_run {
        lifecycle::finish_unstarted_run(run.lock, &LaunchError::Fork(error).into());
    }
}
