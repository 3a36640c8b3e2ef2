//! Stops runs with their descendants, and cleans up after lost runs.

mod error;
mod orphans;
mod stopper;

use std::collections::HashSet;

use sa_store::{AttemptId, Record, RunId, RunState, Store};

pub use error::{JobCancelError, StopError};
use orphans::terminate_orphans;
use stopper::RunStopper;

/// Stops `run_ids` and their descendants, and returns when all of their processes have exited.
///
/// A run that cannot be stopped does not affect the others. The last such error is returned at the end.
pub fn stop_runs(store: &Store, run_ids: &[RunId]) -> Result<(), StopError> {
    store.check_ownership()?;
    let mut stopper = RunStopper::new(store);
    let mut visited_ids = HashSet::new();
    let mut pending_ids = run_ids.to_vec();
    while !pending_ids.is_empty() {
        pending_ids.retain(|&run_id| visited_ids.insert(run_id));

        stop_queued_first(store, &mut stopper, &pending_ids)?;
        terminate_orphans(store, &stopper.take_lost_ids());

        pending_ids = read_descendant_ids(store, &pending_ids);
    }
    stopper.into_result()
}

/// Like [`stop_runs`], but never affects a later attempt, so another process may resume a run as soon as it has ended.
/// The supervisor of each attempt stops its descendants.
pub fn stop_attempts(store: &Store, attempt_ids: &[AttemptId]) -> Result<(), StopError> {
    let mut stopper = RunStopper::new(store).with_attempts(attempt_ids);
    let run_ids: Vec<RunId> = attempt_ids.iter().map(|attempt_id| attempt_id.run_id).collect();
    stop_queued_first(store, &mut stopper, &run_ids)?;
    stop_runs(store, &terminate_orphans(store, &stopper.take_lost_ids()))?;
    stopper.into_result()
}

/// Terminates the orphaned processes of each lost run in `records`, and stops its descendants.
/// A workflow's descendants keep running, because resuming the workflow reattaches to them.
pub fn clean_up_lost_runs(store: &Store, records: &[Record]) -> Result<(), StopError> {
    let lost_records = records.iter().filter(|record| record.is_lost());
    let lost_ids: Vec<RunId> = lost_records.map(|record| record.id).collect();
    let orphaned_run_ids = terminate_orphans(store, &lost_ids);
    stop_runs(store, &orphaned_run_ids)
}

/// In any other order, each freed pool slot would start one of the queued runs.
fn stop_queued_first(
    store: &Store,
    stopper: &mut RunStopper,
    run_ids: &[RunId],
) -> Result<(), StopError> {
    let (queued_ids, other_ids): (Vec<RunId>, Vec<RunId>) =
        run_ids.iter().partition(|&&run_id| is_queued(store, run_id));
    stopper.stop_and_wait(queued_ids)?;
    Ok(stopper.stop_and_wait(other_ids)?)
}

fn is_queued(store: &Store, run_id: RunId) -> bool {
    store.get_run(run_id).read_record().is_ok_and(|record| record.state == RunState::Queued)
}

fn read_descendant_ids(store: &Store, run_ids: &[RunId]) -> Vec<RunId> {
    let mut descendant_ids = Vec::new();
    for &run_id in run_ids {
        descendant_ids
            .extend(store.get_run(run_id).get_descendants().read_ids().unwrap_or_default());
    }
    descendant_ids
}
