//! Starts the next attempts of ended runs.

use std::collections::HashMap;
use std::io::PipeWriter;

use sa_cli::Result;
use sa_os::resources::raise_file_limit;
use sa_runs::stop::clean_up_lost_runs;
use sa_store::{
    AttemptId, BatchId, Failure, FailureReason, Record, RunId, RunLock, RunState, Store,
};

use crate::resolve::context::LaunchContext;
use crate::resolve::pool::PoolPlanner;
use crate::resolve::resolved::ResolvedRun;
use crate::submit::error::SubmitError;
use crate::submit::fork::{ForkFailure, fork_dispatcher, fork_supervisor};
use crate::supervisor::{AdmissionConditions, BatchPlan};
use crate::wait::submission::Submission;
use crate::wait::submitted_run::{SubmittedRun, SubmittedRuns};

pub struct NextAttempt {
    /// The record that `run` was resolved from.
    pub ended_record: Record,
    pub run: ResolvedRun,
}

struct LockedAttempt {
    lock: RunLock,
    run: ResolvedRun,
}

impl LockedAttempt {
    /// Makes the attempt visible to other processes.
    fn publish_attempt(self) -> Result<RunLock> {
        let Self { mut lock, run } = self;
        run.write_images(lock.get_run())?;
        lock.record = run.record;
        lock.begin_attempt(&run.request, &run.task)?;
        Ok(lock)
    }
}

/// The attempts that have equal admission conditions, and share a dispatcher.
struct AttemptGroup {
    batch_id: BatchId,
    conditions: AdmissionConditions,
    attempt_ids: Vec<AttemptId>,
}

/// `run_ids` are the runs to report. They include those of `attempts`, in the same order.
pub fn submit_next_attempts<'a>(
    context: &'a LaunchContext,
    run_ids: &[RunId],
    attempts: Vec<NextAttempt>,
    pools: &PoolPlanner,
) -> Result<Submission<'a>> {
    let store = &context.store;
    let submitted_runs = list_submitted_runs(run_ids, &attempts);
    let locked_attempts = lock_runs(store, attempts)?;
    pools.apply_settings(store)?;

    let submission = Submission::new(&context.invocation, store, submitted_runs)?;
    let hook_status_pipe = submission.get_hook_status_pipe();
    match <[LockedAttempt; 1]>::try_from(locked_attempts) {
        Ok([attempt]) => start_supervisor(store, attempt, hook_status_pipe)?,
        Err(attempts) => start_dispatchers(store, attempts, hook_status_pipe)?,
    }
    Ok(submission)
}

fn list_submitted_runs(run_ids: &[RunId], attempts: &[NextAttempt]) -> SubmittedRuns {
    let mut submitted_runs = SubmittedRuns::default();
    let mut resumed_runs = attempts.iter().map(|attempt| &attempt.run).peekable();
    for &run_id in run_ids {
        let Some(run) = resumed_runs.next_if(|run| run.record.id == run_id) else {
            submitted_runs.runs.push(SubmittedRun::new_reused(run_id, None));
            continue;
        };
        let attempt_id = run.record.get_attempt_id();
        submitted_runs.runs.push(SubmittedRun::new_started(attempt_id, run.request.output.clone()));
        submitted_runs.features.add_request(&run.request);
    }
    submitted_runs
}

/// Locks all runs before any of them changes, so that a concurrent resume leaves no partial result.
fn lock_runs(store: &Store, attempts: Vec<NextAttempt>) -> Result<Vec<LockedAttempt>> {
    let ended_records: Vec<Record> =
        attempts.iter().map(|attempt| attempt.ended_record.clone()).collect();
    clean_up_lost_runs(store, &ended_records)?;
    raise_file_limit();

    let mut locked_attempts = Vec::new();
    for NextAttempt { ended_record, run } in attempts {
        let lock = RunLock::lock_finished_run(&store.get_run(ended_record.id))?;
        if lock.record.attempt != ended_record.attempt {
            return Err(SubmitError::ConcurrentResume { run_id: ended_record.id }.into());
        }
        locked_attempts.push(LockedAttempt { lock, run });
    }
    Ok(locked_attempts)
}

fn start_supervisor(
    store: &Store,
    attempt: LockedAttempt,
    hook_status_pipe: Option<&PipeWriter>,
) -> Result<()> {
    let wakeup_receiver = attempt.lock.create_wakeup_receiver()?;
    let conditions = attempt.run.to_admission_conditions();
    let lock = attempt.publish_attempt()?;
    let attempt_id = lock.record.get_attempt_id();

    match fork_supervisor(lock, wakeup_receiver, &conditions, hook_status_pipe) {
        Ok(daemon) => {
            conditions.join_pool(store, attempt_id);
            // If the supervisor has already died, the run is reported as lost.
            let _ = daemon.start_daemon();
            Ok(())
        }
        Err(failure) => {
            let ForkFailure { mut lock, error } = *failure;
            let failure = Failure::new(FailureReason::Launch, &error);
            lock.record.mark_ended(RunState::Failed, Some(failure));
            lock.save_record()?;
            lock.release_lock(|| ());
            Err(SubmitError::Fork(error).into())
        }
    }
}

/// After an error no dispatcher starts, so the attempts that were already published are lost.
fn start_dispatchers(
    store: &Store,
    mut attempts: Vec<LockedAttempt>,
    hook_status_pipe: Option<&PipeWriter>,
) -> Result<()> {
    let groups = assign_batches(&mut attempts);
    let mut daemons = Vec::new();
    for AttemptGroup { batch_id, conditions, attempt_ids } in &groups {
        let plan = BatchPlan { store, conditions, attempt_ids, hook_status_pipe, halt: None };
        daemons.extend(fork_dispatcher(*batch_id, plan)?);
    }

    for attempt in attempts {
        // Closing the run's own lock leaves it to the lock of its batch.
        attempt.publish_attempt()?;
    }
    for group in &groups {
        if let Some(&last_attempt_id) = group.attempt_ids.last() {
            group.conditions.join_pool(store, last_attempt_id);
        }
    }
    for daemon in daemons {
        // If the process has already died, the consequences are those of any later crash.
        let _ = daemon.start_daemon();
    }
    Ok(())
}

/// Sets `batch_id` in the record of each attempt, and returns the batches.
fn assign_batches(attempts: &mut [LockedAttempt]) -> Vec<AttemptGroup> {
    let mut groups = Vec::new();
    let mut group_indexes = HashMap::new();
    for LockedAttempt { run, .. } in attempts {
        let entry = group_indexes.entry(run.to_admission_conditions());
        let group_index = *entry.or_insert_with_key(|conditions| {
            groups.push(AttemptGroup {
                batch_id: BatchId::generate_random(),
                conditions: conditions.clone(),
                attempt_ids: Vec::new(),
            });
            groups.len() - 1
        });

        let group = &mut groups[group_index];
        group.attempt_ids.push(run.record.get_attempt_id());
        run.record.batch_id = Some(group.batch_id);
    }
    groups
}
