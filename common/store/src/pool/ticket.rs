//! One waiter's position in a pool's queue, and its admission.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use crate::account::failure::AccountFailure;
use crate::error::{Result, StoreError};
use crate::failure::{Failure, FailureReason};
use crate::id::AttemptId;
use crate::pool::handle::Pool;
use crate::pool::state::{PoolAccount, PoolState};
use crate::watcher::RunWatcher;

/// The result of [`QueueTicket::try_admit`].
pub enum Admission {
    Granted,
    /// The run must fail without starting.
    Rejected(Failure),
    Pending,
}

/// The queue entry of a single run, or of a whole batch.
pub struct QueueTicket {
    pool: Pool,
    attempt_id: AttemptId,
    default_size: u32,
    watcher: RunWatcher,
    /// The account as last read, to restore it if the pool's file is lost.
    last_account: Option<PoolAccount>,
}

impl QueueTicket {
    /// `default_size` applies while `pool` has no size. For a batch, `attempt_id` is its last run.
    pub fn new(pool: &Pool, attempt_id: AttemptId, default_size: u32) -> Self {
        let watcher = RunWatcher::new(&pool.context);
        Self { pool: pool.clone(), attempt_id, default_size, watcher, last_account: None }
    }

    /// Tries to acquire a slot for `next_attempt`, which is the ticket's own attempt or an earlier
    /// one of its batch. After `Granted`, the caller must wake its watchers.
    ///
    /// If failures were reported to the ticket, `select_failure` returns the one that rejects `next_attempt`.
    pub fn try_admit(
        &mut self,
        next_attempt: AttemptId,
        select_failure: impl FnOnce(&[AccountFailure]) -> Option<Failure>,
    ) -> Result<Admission> {
        let pool = self.pool.clone();
        pool.update_state(|state| self.decide_admission(state, next_attempt, select_failure))
    }

    /// Blocks until [`Self::try_admit`] may have another result, one of `extra_fds` is readable, or
    /// `deadline` passes.
    pub fn wait_for_change(
        &mut self,
        extra_fds: &[BorrowedFd],
        deadline: Option<Instant>,
    ) -> Result<()> {
        self.watcher.wait_for_changes(extra_fds, deadline)?;
        Ok(())
    }

    /// Keeps the queue position under `attempt_id`, when the last run of a batch leaves it early.
    pub fn reassign_to(&mut self, attempt_id: AttemptId) -> Result<()> {
        let previous_id = std::mem::replace(&mut self.attempt_id, attempt_id);
        self.pool.update_state(|state| {
            let index = state.find_or_enqueue(previous_id);
            state.waiting[index].attempt_id = attempt_id;
            Ok(())
        })
    }

    /// Takes over the queue position that an earlier dispatcher held under any of `batch_attempts`.
    pub fn recover_position(&self, batch_attempts: &[AttemptId]) -> Result<()> {
        self.pool.update_state(|state| {
            let mut entries = state.waiting.iter_mut();
            if let Some(entry) = entries.find(|entry| batch_attempts.contains(&entry.attempt_id)) {
                entry.attempt_id = self.attempt_id;
            }
            Ok(())
        })
    }

    fn decide_admission(
        &mut self,
        state: &mut PoolState,
        next_attempt: AttemptId,
        select_failure: impl FnOnce(&[AccountFailure]) -> Option<Failure>,
    ) -> Result<Admission> {
        // The caller is retrying, or replaces a dispatcher that died before it started the attempt.
        if state.running.contains(&next_attempt) {
            return Ok(Admission::Granted);
        }
        self.restore_lost_state(state)?;
        self.last_account = Some(state.get_account());

        let own_index = state.find_or_enqueue(self.attempt_id);
        let failures = &state.waiting[own_index].failures;
        if !failures.is_empty()
            && let Some(failure) = select_failure(failures)
        {
            return Ok(Admission::Rejected(failure));
        }
        if let Err(error) = state.budget.check_usage(state.total_usage) {
            let message =
                format!("not started: its pool's {error}; raise the limit or use another --pool");
            return Ok(Admission::Rejected(Failure::new(FailureReason::Budget, message)));
        }

        for index in (0..own_index).rev() {
            if self.watch_if_live(state.waiting[index].attempt_id)? {
                return Ok(Admission::Pending);
            }
            state.waiting.remove(index);
        }

        let size = state.size.unwrap_or(self.default_size) as usize;
        if state.running.len() >= size {
            self.remove_ended_attempts(state)?;
        }
        if state.running.len() >= size {
            return Ok(Admission::Pending);
        }

        state.running.push(next_attempt);
        if next_attempt == self.attempt_id {
            state.waiting.remove(0);
        }
        Ok(Admission::Granted)
    }

    /// A live waiter is missing from the queue only if the file was lost or corrupted.
    fn restore_lost_state(&self, state: &mut PoolState) -> Result<()> {
        let Some(account) = self.last_account else { return Ok(()) };
        if state.find_waiting(self.attempt_id).is_some() {
            return Ok(());
        }

        self.pool.recover_running_attempts(state)?;
        state.size = state.size.or(account.size);
        if !state.budget.is_set() {
            state.budget = account.budget;
            state.total_usage = account.total_usage;
        }
        Ok(())
    }

    fn remove_ended_attempts(&mut self, state: &mut PoolState) -> Result<()> {
        let mut live_attempts = Vec::new();
        for &attempt_id in &state.running {
            if self.watcher.is_watching(attempt_id.run_id) || self.watch_if_live(attempt_id)? {
                live_attempts.push(attempt_id);
            }
        }
        state.running = live_attempts;
        Ok(())
    }

    /// Returns whether `attempt_id` is live, in which case it is now watched.
    fn watch_if_live(&mut self, attempt_id: AttemptId) -> Result<bool> {
        match self.watcher.watch_run(attempt_id.run_id) {
            Ok(record) if record.get_attempt_id() == attempt_id => Ok(record.state.is_live()),
            Ok(_) => {
                self.watcher.unwatch_run(attempt_id.run_id);
                Ok(false)
            }
            Err(error @ StoreError::Io { .. }) => Err(error),
            Err(_) => Ok(false),
        }
    }
}
