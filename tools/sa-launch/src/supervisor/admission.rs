//! Decides when a queued run may start: after its `--after` runs have completed, and when its pool has a slot.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use sa_store::{
    Admission, AttemptId, Failure, FailureReason, GcLease, PoolId, QueueTicket, Record, RunId,
    RunState, RunWatcher, Store, StoreError,
};

use super::account_failure;
use super::error::DependencyError;

/// The conditions for the start of a run. The runs of a launch that have equal conditions share a dispatcher.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AdmissionConditions {
    pub dependencies: Vec<RunId>,
    pub pool: Option<PoolId>,
    /// The size of `pool`, if no launch has set one.
    pub default_pool_size: u32,
}

impl AdmissionConditions {
    /// Enters the pool's queue before the launching process exits, so that runs start in launch order.
    /// A run with dependencies enters it later and so blocks no other; so does one for which this fails.
    pub fn join_pool(&self, store: &Store, attempt_id: AttemptId) {
        if let Some(pool_id) = self.pool
            && self.dependencies.is_empty()
        {
            let _ = store.get_pool(pool_id).enqueue_attempt(attempt_id);
        }
    }

    fn create_ticket(&self, store: &Store, attempt_id: AttemptId) -> Option<QueueTicket> {
        let pool = store.get_pool(self.pool?);
        Some(QueueTicket::new(&pool, attempt_id, self.default_pool_size))
    }
}

/// Waits for the conditions of one run, or of all the runs of a batch.
pub struct AdmissionWaiter<'a> {
    store: Store,
    conditions: &'a AdmissionConditions,
    /// Prevents sa-gc from deleting the dependencies, whose answers are read later.
    _gc_lease: GcLease,
    dependency_watcher: RunWatcher,
    /// The dependencies whose records must be read again.
    changed_dependency_ids: Vec<RunId>,
    completed_dependencies: HashMap<RunId, Record>,
    dependency_failure: Option<Failure>,
    ticket: Option<QueueTicket>,
}

impl<'a> AdmissionWaiter<'a> {
    /// `last_attempt_id` identifies the waiter in the pool's queue: the only run, or the last run of a batch.
    pub fn new(
        store: &Store,
        conditions: &'a AdmissionConditions,
        last_attempt_id: AttemptId,
    ) -> Self {
        Self {
            store: store.clone(),
            conditions,
            _gc_lease: store.get_gc().acquire_lease(&conditions.dependencies),
            dependency_watcher: store.create_watcher(),
            changed_dependency_ids: conditions.dependencies.clone(),
            completed_dependencies: HashMap::new(),
            dependency_failure: None,
            ticket: conditions.create_ticket(store, last_attempt_id),
        }
    }

    /// Checks the conditions for `attempt_id`, and takes a slot of the pool if they hold.
    pub fn try_admit(&mut self, attempt_id: AttemptId) -> sa_store::Result<Admission> {
        // An id is removed only after it is read, so that the call can be retried after an error.
        while let Some(&dependency_id) = self.changed_dependency_ids.last() {
            self.read_dependency(dependency_id)?;
            self.changed_dependency_ids.pop();
        }

        if let Some(failure) = &self.dependency_failure {
            return Ok(Admission::Rejected(failure.clone()));
        }
        if self.has_incomplete_dependency() {
            return Ok(Admission::Pending);
        }
        match &mut self.ticket {
            Some(ticket) => ticket.try_admit(attempt_id, |failures| {
                account_failure::select_failure(&self.store.get_run(attempt_id.run_id), failures)
            }),
            None => Ok(Admission::Granted),
        }
    }

    fn read_dependency(&mut self, dependency_id: RunId) -> sa_store::Result<()> {
        let error = match self.dependency_watcher.watch_run(dependency_id) {
            Ok(record) if record.state.is_live() => return Ok(()),
            Ok(record) if record.state == RunState::Completed => {
                self.completed_dependencies.insert(dependency_id, record);
                return Ok(());
            }
            Ok(record) => DependencyError::Unsuccessful {
                run_label: record.format_label(),
                state: record.state,
            },
            Err(error @ StoreError::Io { .. }) => return Err(error),
            Err(error) => DependencyError::UnreadableRecord(error),
        };
        self.dependency_failure = Some(Failure::new(FailureReason::Dependency, error));
        Ok(())
    }

    pub fn has_incomplete_dependency(&self) -> bool {
        let mut dependency_ids = self.conditions.dependencies.iter();
        dependency_ids.any(|dependency_id| !self.completed_dependencies.contains_key(dependency_id))
    }

    /// Blocks until the result of [`Self::try_admit`] may have changed, one of `extra_fds` is readable or
    /// `deadline` passes.
    pub fn wait_for_change(
        &mut self,
        extra_fds: &[BorrowedFd],
        deadline: Option<Instant>,
    ) -> sa_store::Result<()> {
        if self.has_incomplete_dependency() {
            self.changed_dependency_ids =
                self.dependency_watcher.wait_for_changes(extra_fds, deadline)?;
        } else if let Some(ticket) = &mut self.ticket {
            ticket.wait_for_change(extra_fds, deadline)?;
        }
        Ok(())
    }

    /// Keeps a batch's position in the pool's queue under `last_attempt_id`, before its last run is stopped.
    pub fn set_last_attempt(&mut self, last_attempt_id: AttemptId) {
        if self.has_incomplete_dependency() {
            // The batch has not entered the pool's queue yet.
            self.ticket = self.conditions.create_ticket(&self.store, last_attempt_id);
        } else if let Some(ticket) = &mut self.ticket {
            let _ = ticket.reassign_to(last_attempt_id);
        }
    }

    /// Keeps the position in the pool's queue that an earlier dispatcher of `batch_attempts` had.
    pub fn recover_position(&self, batch_attempts: &[AttemptId]) {
        if let Some(ticket) = &self.ticket {
            let _ = ticket.recover_position(batch_attempts);
        }
    }

    /// Returns the records of the completed dependencies as they were at completion, in `--after` order.
    pub fn get_dependency_records(&self) -> Vec<Record> {
        let dependency_ids = self.conditions.dependencies.iter();
        dependency_ids
            .filter_map(|dependency_id| self.completed_dependencies.get(dependency_id).cloned())
            .collect()
    }
}
