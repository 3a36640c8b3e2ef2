//! Ends what outlives a run's supervisor: orphaned processes, and a job at a provider.

use std::path::Path;

use sa_os::fs::canonicalize_or_keep;
use sa_os::process::{self, ProcessEnvironment};
use sa_os::{environment, resources};
use sa_store::{Run, RunId, RunKind, RunLock, Store, Work};

use super::error::JobCancelError;
use crate::job_provider::JobProvider;

/// Each lock needs a file descriptor.
const MAX_LOCK_COUNT: usize = 200;

/// Terminates the processes of the runs in `lost_ids` that are still lost. Returns the descendants of those
/// runs, except those of a workflow.
pub(super) fn terminate_orphans(store: &Store, lost_ids: &[RunId]) -> Vec<RunId> {
    let chunk_size = (resources::raise_file_limit() / 2).clamp(1, MAX_LOCK_COUNT);
    let mut descendant_ids = Vec::new();
    for run_ids in lost_ids.chunks(chunk_size) {
        let store_root = canonicalize_or_keep(store.get_root());

        // The locks prevent a resume, whose new processes and child runs would be mistaken for orphans.
        let locks = lock_lost_runs(store, run_ids);
        process::terminate_matching(|variables| {
            belongs_to_locked_run(variables, &locks) && !uses_other_store(variables, &store_root)
        });

        for lock in &locks {
            if lock.record.kind != RunKind::Workflow {
                descendant_ids
                    .extend(lock.get_run().get_descendants().read_ids().unwrap_or_default());
            }
        }
    }
    descendant_ids
}

/// Cancels the unfinished job of `run`, which has ended and so has no supervisor to do it.
pub(super) fn cancel_orphaned_job(run: &Run) -> Result<(), JobCancelError> {
    let mut lock = RunLock::lock_finished_run(run)?;
    let Work::Job { provider: name, program, options } = run.read_request()?.work else {
        return Ok(());
    };
    let working_directory = lock.record.cwd.clone();
    let item = lock.record.item.clone();
    let Some(job) = lock.record.job.as_mut().filter(|job| !job.has_ended) else { return Ok(()) };

    let provider =
        JobProvider { name, program, options, run: run.clone(), working_directory, item };
    provider.check_job_provider(job)?;
    provider.cancel_job(job, |child, deadline| {
        child.poll_standalone(deadline).map_err(JobCancelError::Wait)
    })?;

    // If the disk is full, the only consequence is that the next stop cancels the job again.
    let _ = lock.save_record();
    Ok(())
}

fn lock_lost_runs(store: &Store, run_ids: &[RunId]) -> Vec<RunLock> {
    let mut locks = Vec::new();
    for &run_id in run_ids {
        if let Ok(lock) = RunLock::lock_finished_run(&store.get_run(run_id))
            && lock.record.is_lost()
        {
            locks.push(lock);
        }
    }
    locks
}

fn belongs_to_locked_run(variables: &ProcessEnvironment, locks: &[RunLock]) -> bool {
    let Some(run_id) = variables.get_variable(environment::SA_RUN_ID) else { return false };
    locks.iter().any(|lock| run_id == lock.record.id.as_str())
}

/// A run that is lost in a copy of the store can still be live in the original.
fn uses_other_store(variables: &ProcessEnvironment, store_root: &Path) -> bool {
    let Some(process_root) = variables.get_variable(environment::SA_HOME) else { return false };
    Path::new(process_root).canonicalize().is_ok_and(|process_root| process_root != store_root)
}
