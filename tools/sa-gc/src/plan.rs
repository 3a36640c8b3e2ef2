//! Selects the runs that a pass deletes, oldest first and one chunk at a time.

use std::collections::{HashMap, HashSet, VecDeque};

use sa_cli::print_diagnostic;
use sa_os::resources::raise_file_limit;
use sa_runs::select::RunFilter;
use sa_store::{Record, Result, RunId, RunKind, RunRetention, Store, StoreError, Timestamp};

use crate::args::Args;
use crate::output::ErrorReporter;
use crate::policy::RetentionPolicy;
use crate::protection::{LiveReferences, Protection, find_protection};
use crate::summary::{KeepReason, KeptRuns};

/// The number of runs that are locked at the same time.
const MAX_CHUNK_RUN_COUNT: usize = 256;

/// A run that may have expired. Candidates sort by the start of their retention.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    retained_since: Timestamp,
    run_id: RunId,
}

/// The remaining candidates of a pass, and the runs that it has deleted.
pub struct DeletionPlan<'a> {
    store: &'a Store,
    filter: &'a RunFilter,
    policy: RetentionPolicy,
    references: LiveReferences,
    max_deleted_count: usize,
    chunk_run_count: usize,
    /// Oldest first.
    candidates: VecDeque<Candidate>,
    /// The number of candidates at the front whose records have been prefetched.
    prefetched_count: usize,
    /// Candidates that are queued again if the workflow with this id is deleted.
    deferred_by_workflow: HashMap<RunId, Vec<Candidate>>,
    deleted_ids: HashSet<RunId>,
    /// Empty without `--max-size`.
    bytes_by_run: HashMap<RunId, u64>,
    total_bytes: u64,
    kept_runs: KeptRuns,
}

impl<'a> DeletionPlan<'a> {
    /// The index may be outdated, so each run in `listed_runs` is checked again against its own record.
    pub fn new(
        args: &Args,
        store: &'a Store,
        filter: &'a RunFilter,
        policy: RetentionPolicy,
        listed_runs: &[RunRetention],
    ) -> Result<Self> {
        let mut bytes_by_run = HashMap::new();
        if args.max_size.is_some() {
            let run_ids: Vec<RunId> = listed_runs.iter().map(|listed| listed.run_id).collect();
            let byte_counts = store.get_gc().measure_disk_usage(&run_ids);
            bytes_by_run.extend(run_ids.into_iter().zip(byte_counts));
        }
        let total_bytes = bytes_by_run.values().sum();

        let mut ended_count = 0;
        let mut candidates = Vec::new();
        for &RunRetention { run_id, retained_since } in listed_runs {
            let Some(retained_since) = retained_since else { continue };
            ended_count += 1;
            if policy.is_expired(retained_since, total_bytes) {
                candidates.push(Candidate { retained_since, run_id });
            }
        }
        let expired_count = candidates.len();
        candidates.sort_unstable();
        candidates.truncate(usize::saturating_sub(ended_count, args.keep.unwrap_or(0)));

        let mut kept_runs = KeptRuns::default();
        kept_runs.add_runs(KeepReason::Live, listed_runs.len() - ended_count);
        kept_runs.add_runs(KeepReason::Recent, ended_count - expired_count);
        kept_runs.add_runs(KeepReason::KeepCount, expired_count - candidates.len());

        let mut references = LiveReferences::default();
        if !candidates.is_empty() {
            references = LiveReferences::read_from_store(store)?;
        }

        Ok(Self {
            store,
            filter,
            policy,
            references,
            max_deleted_count: args.limit.unwrap_or(usize::MAX),
            chunk_run_count: (raise_file_limit() / 2).clamp(1, MAX_CHUNK_RUN_COUNT),
            candidates: candidates.into(),
            prefetched_count: 0,
            deferred_by_workflow: HashMap::new(),
            deleted_ids: HashSet::new(),
            bytes_by_run,
            total_bytes,
            kept_runs,
        })
    }

    pub fn has_deleted_runs(&self) -> bool {
        !self.deleted_ids.is_empty()
    }

    /// Returns the next runs that have expired according to their own records and are unprotected.
    /// The result is empty when the pass is complete.
    pub fn select_next_chunk(&mut self, errors: &mut ErrorReporter) -> Vec<Record> {
        let max_count = self.chunk_run_count.min(self.max_deleted_count - self.deleted_ids.len());
        let mut remaining_bytes = self.total_bytes;
        let mut chunk = Vec::new();
        while chunk.len() < max_count
            && let Some(&candidate) = self.candidates.front()
            && self.policy.is_expired(candidate.retained_since, remaining_bytes)
        {
            self.advance_candidates(max_count);
            match self.read_if_deletable(candidate, remaining_bytes) {
                Ok(Some(record)) => {
                    remaining_bytes -= self.get_run_bytes(record.id);
                    let is_workflow = record.kind == RunKind::Workflow;
                    chunk.push(record);
                    // Deleting a workflow puts its deferred descendants at the front of the queue.
                    if is_workflow {
                        break;
                    }
                }
                Ok(None) | Err(StoreError::RunNotFound { .. }) => {}
                Err(error) => {
                    self.mark_kept(KeepReason::Error);
                    errors.report_kept_run(candidate.run_id, error);
                }
            }
        }
        chunk
    }

    /// Records that `run_id` has been deleted, or in a dry run would have been.
    pub fn mark_deleted(&mut self, run_id: RunId) {
        self.deleted_ids.insert(run_id);
        self.total_bytes -= self.get_run_bytes(run_id);

        let descendants = self.deferred_by_workflow.remove(&run_id).unwrap_or_default();
        for candidate in descendants.into_iter().rev() {
            self.candidates.push_front(candidate);
        }
    }

    /// Records that a run that is not among the candidates any more has not been deleted.
    pub fn mark_kept(&mut self, reason: KeepReason) {
        self.kept_runs.add_runs(reason, 1);
    }

    /// Returns the size of the runs that have not been deleted, or 0 without `--max-size`.
    pub fn get_remaining_bytes(&self) -> u64 {
        self.total_bytes
    }

    pub fn into_kept_runs(mut self) -> KeptRuns {
        for candidate in &self.candidates {
            let is_expired = self.policy.is_expired(candidate.retained_since, self.total_bytes);
            self.kept_runs
                .add_runs(if is_expired { KeepReason::Postponed } else { KeepReason::Recent }, 1);
        }
        for descendants in self.deferred_by_workflow.values() {
            self.kept_runs.add_runs(KeepReason::Workflow, descendants.len());
        }
        self.kept_runs
    }

    fn get_run_bytes(&self, run_id: RunId) -> u64 {
        self.bytes_by_run.get(&run_id).copied().unwrap_or(0)
    }

    /// Removes the first candidate, and prefetches records `prefetch_count` at a time.
    fn advance_candidates(&mut self, prefetch_count: usize) {
        if self.prefetched_count == 0 {
            let next_candidates = self.candidates.iter().take(prefetch_count);
            let run_ids: Vec<RunId> = next_candidates.map(|candidate| candidate.run_id).collect();
            self.store.get_gc().prefetch_records(&run_ids);
            self.prefetched_count = run_ids.len();
        }
        self.prefetched_count -= 1;
        self.candidates.pop_front();
    }

    /// Returns the record if the run has expired and is unprotected. A protected run is deferred or
    /// reported, depending on its protection.
    fn read_if_deletable(
        &mut self,
        candidate: Candidate,
        total_bytes: u64,
    ) -> Result<Option<Record>> {
        let run_id = candidate.run_id;
        self.store.get_gc().reject_symlinked_run(run_id)?;
        let record = self.store.get_run(run_id).read_record()?;
        if !self.filter.is_match(&record) {
            return Ok(None);
        }
        let retained_since = RunRetention::from_record(&record).retained_since;
        if !retained_since.is_some_and(|time| self.policy.is_expired(time, total_bytes)) {
            self.mark_kept(if record.state.is_live() {
                KeepReason::Live
            } else {
                KeepReason::Recent
            });
            return Ok(None);
        }

        let Some(protection) =
            find_protection(self.store, &record, &self.references, &self.deleted_ids)?
        else {
            return Ok(Some(record));
        };
        match protection {
            Protection::Pinned => self.mark_kept(KeepReason::Pinned),
            Protection::InUse => self.mark_kept(KeepReason::InUse),
            Protection::Workflow(workflow_id) => {
                self.deferred_by_workflow.entry(workflow_id).or_default().push(candidate);
            }
            Protection::UncapturedWorktree(path) => {
                self.mark_kept(KeepReason::UncapturedWorktree);
                print_diagnostic(format!(
                    "kept {}: {} has uncaptured changes; sa-gc --force {run_id} deletes it",
                    record.format_label(),
                    path.display()
                ));
            }
            Protection::UnfinishedJob { provider } => {
                self.mark_kept(KeepReason::UnfinishedJob);
                print_diagnostic(format!(
                    "kept {}: its job at {provider} may still be running; resume it, or sa-steer --stop {run_id}",
                    record.format_label()
                ));
            }
        }
        Ok(None)
    }
}
