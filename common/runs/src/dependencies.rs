//! Finds the runs that a queued run depends on through `--after`.

use std::collections::HashSet;

use sa_store::{BatchId, Record, RunId, RunState, Store};

/// Returns the live runs that must complete, directly or transitively, before the runs of `records` can start.
/// Unreadable runs are skipped.
pub fn find_live_dependencies<'a>(
    store: &Store,
    records: impl IntoIterator<Item = &'a Record>,
) -> HashSet<RunId> {
    let mut visited_batch_ids = HashSet::new();
    let mut pending_ids = Vec::new();
    for record in records {
        pending_ids.extend(read_direct_dependencies(store, record, &mut visited_batch_ids));
    }

    let mut live_ids = HashSet::new();
    while let Some(run_id) = pending_ids.pop() {
        if !live_ids.contains(&run_id)
            && let Ok(record) = store.get_run(run_id).read_record()
            && record.state.is_live()
        {
            live_ids.insert(run_id);
            pending_ids.extend(read_direct_dependencies(store, &record, &mut visited_batch_ids));
        }
    }
    live_ids
}

/// All runs of a batch have the same dependencies, so only one request is read for each batch.
fn read_direct_dependencies(
    store: &Store,
    record: &Record,
    visited_batch_ids: &mut HashSet<BatchId>,
) -> Vec<RunId> {
    if record.state != RunState::Queued {
        return Vec::new();
    }
    if let Some(batch_id) = record.batch_id
        && !visited_batch_ids.insert(batch_id)
    {
        return Vec::new();
    }
    match store.get_run(record.id).read_request() {
        Ok(request) => request.dependency_ids,
        Err(_) => Vec::new(),
    }
}
