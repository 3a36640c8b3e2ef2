//! Rejects waits that cannot finish before the calling run or one of its ancestors has ended.

use std::collections::HashSet;

use sa_store::{PoolId, RunId, RunState, Store, StoreError};

use crate::authorization::Caller;
use crate::dependencies::find_live_dependencies;

/// In each case, `run_id` is the calling run or one of its ancestors.
#[derive(Debug, thiserror::Error)]
pub enum DeadlockError {
    #[error("run {run_id} is this run or an ancestor of it, so waiting for it would never end")]
    SelfWait { run_id: RunId },
    #[error(
        "an awaited run depends on {run_id}, which is this run or an ancestor of it, so the wait would never end"
    )]
    Dependency { run_id: RunId },
    #[error(
        "an awaited run is queued behind {run_id}, which is this run or an ancestor of it, so the wait would never end; use another --pool or a larger -j"
    )]
    PoolSlot { run_id: RunId },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Applies every check to an unbounded wait for all of `awaited_ids`.
pub fn check_wait(
    store: &Store,
    caller: &Caller,
    awaited_ids: &[RunId],
) -> Result<(), DeadlockError> {
    if caller.run.is_none() || awaited_ids.is_empty() {
        return Ok(());
    }
    check_self_wait(store, caller, awaited_ids)?;

    let mut records = store.get_index().read_runs(awaited_ids.iter().copied()).records;
    let dependency_ids = find_live_dependencies(store, &records);
    for run_id in caller.get_ancestry_ids() {
        if dependency_ids.contains(&run_id) {
            return Err(DeadlockError::Dependency { run_id });
        }
    }

    records.extend(store.get_index().read_runs(dependency_ids).records);
    let queued_records = records.iter().filter(|record| record.state == RunState::Queued);
    let pool_ids: HashSet<PoolId> = queued_records.filter_map(|record| record.pool_id).collect();
    for pool_id in pool_ids {
        check_pool_wait(store, caller, pool_id, None)?;
    }
    Ok(())
}

/// Rejects a wait for the calling run or a live ancestor.
pub fn check_self_wait(
    store: &Store,
    caller: &Caller,
    awaited_ids: &[RunId],
) -> Result<(), DeadlockError> {
    for run_id in caller.get_ancestry_ids() {
        if awaited_ids.contains(&run_id) && store.get_run(run_id).read_record()?.state.is_live() {
            return Err(DeadlockError::SelfWait { run_id });
        }
    }
    Ok(())
}

/// Rejects a wait for a run queued in `pool_id` if the calling run or an ancestor occupies the only slot.
/// `new_pool_size` overrides the stored size when the current launch is about to set it.
pub fn check_pool_wait(
    store: &Store,
    caller: &Caller,
    pool_id: PoolId,
    new_pool_size: Option<u32>,
) -> Result<(), DeadlockError> {
    for record in store.get_index().read_runs(caller.get_ancestry_ids()).records {
        if record.pool_id != Some(pool_id) || !record.state.is_live() {
            continue;
        }
        let stored_pool_size = store.get_pool(pool_id).read_account()?.size;
        if new_pool_size.or(stored_pool_size) == Some(1) {
            return Err(DeadlockError::PoolSlot { run_id: record.id });
        }
    }
    Ok(())
}
