//! Reads a pool's file, and updates it under its lock.

use std::path::PathBuf;
use std::time::SystemTime;

use sa_model::{Budget, Usage};

use crate::account::failure::AccountFailure;
use crate::context::StoreContext;
use crate::error::{Result, StoreResultExt};
use crate::id::{AttemptId, PoolId};
use crate::index::RunIndex;
use crate::index::live::LiveSet;
use crate::jsonl::writer::JsonlLock;
use crate::pool::state::{PoolAccount, PoolState, StoredPoolState};
use crate::run::directory::RunDirectory;
use crate::run_state::RunState;
use crate::wakeup::send_wakeup;

/// A file of this size is replaced by one with only the current state.
const MAX_HISTORY_BYTES: u64 = 256 << 10;
/// A pool without a file is almost always new. With more live runs than this, verifying that would
/// slow down launches.
const MAX_VERIFIED_LIVE_COUNT: usize = 128;

/// A handle on a pool, whose file is created by the first update.
#[derive(Clone)]
pub struct Pool {
    pub(crate) context: StoreContext,
    pool_id: PoolId,
}

impl Pool {
    pub(crate) fn new(context: &StoreContext, pool_id: PoolId) -> Self {
        Self { context: context.clone(), pool_id }
    }

    /// Writes nothing, so a dry run may call it.
    pub fn read_account(&self) -> Result<PoolAccount> {
        let path = self.get_path();
        let Some(file) = self.context.fs.open_read_only(&path).allow_missing()? else {
            return Ok(PoolAccount::default());
        };
        Ok(StoredPoolState::read_from_file(&file, &path)?.into_state().get_account())
    }

    /// Sets `size` and the limits in `budget` that are `Some`. A limit of zero removes that limit.
    pub fn set_limits(&self, size: Option<u32>, budget: Budget) -> Result<()> {
        let waiter_to_wake = self.update_state(|state| {
            state.budget = state.budget.with_overrides(budget);
            if size.is_none() || size == state.size {
                return Ok(None);
            }
            state.size = size;
            Ok(state.waiting.first().map(|entry| entry.attempt_id.run_id))
        })?;

        if let Some(run_id) = waiter_to_wake {
            send_wakeup(&RunDirectory::new(&self.context, run_id).find_wakeup_directory());
        }
        Ok(())
    }

    /// Appends `attempt_id`, whose run must be published, to the queue unless it is already there.
    pub fn enqueue_attempt(&self, attempt_id: AttemptId) -> Result<()> {
        self.update_state(|state| {
            state.find_or_enqueue(attempt_id);
            Ok(())
        })
    }

    /// Adds the latest `usage` of a run in the pool, or of its descendant, if the pool has a budget.
    pub fn record_usage(&self, usage: Usage) -> Result<()> {
        self.update_state(|state| {
            if state.budget.is_set() {
                state.total_usage += usage;
            }
            Ok(())
        })
    }

    /// Replaces the usage that is checked against the budget.
    pub fn set_total_usage(&self, total_usage: Usage) -> Result<()> {
        self.update_state(|state| {
            state.total_usage = total_usage;
            Ok(())
        })
    }

    /// Reports `failure` to the runs that are waiting now. Later runs are unaffected, because the
    /// cause, such as an expired login, may be fixed by then.
    pub fn report_failure(&self, failure: &AccountFailure) -> Result<()> {
        self.update_state(|state| {
            for entry in &mut state.waiting {
                entry.failures.retain(|earlier| earlier.account_id != failure.account_id);
                entry.failures.push(failure.clone());
            }
            Ok(())
        })
    }

    /// Applies `update` to the state under the pool's lock, and saves the state if it changed.
    pub(crate) fn update_state<T>(
        &self,
        update: impl FnOnce(&mut PoolState) -> Result<T>,
    ) -> Result<T> {
        let path = self.get_path();
        let mut lock = JsonlLock::acquire_with_parent(&self.context.fs, &path)?;
        let stored = StoredPoolState::read_from_file(&lock.writer.file, &path)?;

        let needs_recovery = match &stored {
            _ if lock.writer.was_truncated => true,
            StoredPoolState::Empty => {
                !LiveSet::new(&self.context).has_more_entries_than(MAX_VERIFIED_LIVE_COUNT)
            }
            StoredPoolState::Valid(_) => false,
            StoredPoolState::Corrupt(_) => true,
        };
        let saved_state = match &stored {
            StoredPoolState::Valid(state) => Some(state.clone()),
            StoredPoolState::Empty | StoredPoolState::Corrupt(_) => None,
        };

        let mut state = stored.into_state();
        if needs_recovery {
            self.recover_running_attempts(&mut state)?;
        }
        let result = update(&mut state)?;

        if saved_state.as_ref() == Some(&state) {
            // Otherwise sa-gc could delete a pool whose size was just confirmed, as idle.
            let _ = lock.writer.file.set_modified(SystemTime::now());
        } else if lock.writer.byte_count < MAX_HISTORY_BYTES {
            lock.append_lines(&state.encode_line())?;
        } else {
            lock.replace_content(&state.encode_line())?;
        }
        Ok(result)
    }

    /// Adds the running attempts that `state` lacks, from their records. Waiters enqueue themselves
    /// again.
    pub(crate) fn recover_running_attempts(&self, state: &mut PoolState) -> Result<()> {
        for record in RunIndex::new(&self.context).list_live_runs()?.records {
            let is_running =
                record.pool_id == Some(self.pool_id) && record.state != RunState::Queued;
            if is_running && !state.running.contains(&record.get_attempt_id()) {
                state.running.push(record.get_attempt_id());
            }
        }
        Ok(())
    }

    fn get_path(&self) -> PathBuf {
        self.context.layout.get_pools_directory().join(self.pool_id.as_str())
    }
}
