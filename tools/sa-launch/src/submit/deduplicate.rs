//! Discards the staged runs that `--key` or `--unique` makes redundant.

use std::collections::{HashMap, HashSet};

use sa_cli::{Result, print_diagnostic};
use sa_store::{AttemptId, Digest, RunId, Store};

use crate::resolve::context::LaunchContext;
use crate::submit::error::SubmitError;
use crate::submit::keyed_runs::KeyedRuns;
use crate::submit::staging::{RunGroup, StagedEntry};
use crate::wait::submitted_run::{SubmittedRun, SubmittedRuns};

pub struct DeduplicatedRuns {
    /// The entries to start.
    pub new_entries: Vec<StagedEntry>,
    pub submitted_runs: SubmittedRuns,
}

/// Returns whether `deduplicate_runs` can discard an entry, and so must run under the store's launch lock.
pub fn needs_launch_lock(entries: &[StagedEntry]) -> bool {
    entries.iter().any(|entry| entry.key.is_some() || entry.unique_name.is_some())
}

pub fn deduplicate_runs(
    context: &LaunchContext,
    entries: Vec<StagedEntry>,
    groups: &[RunGroup],
) -> Result<DeduplicatedRuns> {
    let dependency_ids: HashSet<RunId> =
        groups.iter().flat_map(|group| &group.conditions.dependencies).copied().collect();
    let keyed_runs = KeyedRuns::find_matches(&context.store, &entries, &dependency_ids)?;
    let mut deduplicator = Deduplicator::new(context, &entries, keyed_runs)?;

    let mut new_entries = Vec::new();
    let mut submitted_runs = SubmittedRuns::default();
    for (run_number, entry) in (1..).zip(entries) {
        let run_id = entry.staged_run.get_id();
        let duplicate = deduplicator.find_duplicate(&entry)?;
        if duplicate.is_some() && dependency_ids.contains(&run_id) {
            return Err(SubmitError::SkippedDependency { run_number }.into());
        }

        match duplicate {
            Some(Duplicate::SameKey { run_id }) => {
                submitted_runs.runs.push(SubmittedRun::new_reused(run_id, entry.output));
            }
            Some(Duplicate::SameName { name, run_id }) => match &entry.output {
                // The caller of `-w` reads the file next.
                Some(output) if context.invocation.should_wait => {
                    let path = output.path.display();
                    print_diagnostic(format!(
                        "'{name}' is still live as run {run_id}, so {path} is not written"
                    ));
                    submitted_runs.has_unwritten_output = true;
                }
                _ => deduplicator.report_live_name(name, run_id),
            },
            None => {
                deduplicator.register_new_run(&entry)?;
                let attempt_id = AttemptId { run_id, attempt: 1 };
                submitted_runs
                    .runs
                    .push(SubmittedRun::new_started(attempt_id, entry.output.clone()));
                new_entries.push(entry);
            }
        }
    }

    deduplicator.keyed_runs.finish_reuse(&mut submitted_runs);
    Ok(DeduplicatedRuns { new_entries, submitted_runs })
}

/// An existing run, or an earlier entry, that makes an entry redundant.
enum Duplicate<'a> {
    SameKey { run_id: RunId },
    SameName { name: &'a str, run_id: RunId },
}

struct Deduplicator<'a> {
    context: &'a LaunchContext,
    keyed_runs: KeyedRuns<'a>,
    /// The entries that will be started, by key.
    new_run_ids: HashMap<Digest, RunId>,
    /// The live runs and the entries that will be started, by name.
    live_run_ids: HashMap<String, RunId>,
    reported_run_ids: HashSet<RunId>,
}

impl<'a> Deduplicator<'a> {
    fn new(
        context: &'a LaunchContext,
        entries: &[StagedEntry],
        keyed_runs: KeyedRuns<'a>,
    ) -> Result<Self> {
        let mut live_run_ids = HashMap::new();
        if entries.iter().any(|entry| entry.unique_name.is_some()) {
            for record in context.store.get_index().list_live_runs()?.records {
                if let Some(name) = record.name {
                    live_run_ids.insert(name, record.id);
                }
            }
        }
        Ok(Self {
            context,
            keyed_runs,
            new_run_ids: HashMap::new(),
            live_run_ids,
            reported_run_ids: HashSet::new(),
        })
    }

    fn find_duplicate<'e>(&mut self, entry: &'e StagedEntry) -> Result<Option<Duplicate<'e>>> {
        if let Some(key) = &entry.key {
            if let Some(&run_id) = self.new_run_ids.get(&key.digest) {
                return Ok(Some(Duplicate::SameKey { run_id }));
            }
            if let Some(run_id) =
                self.keyed_runs.reuse_stored_run(&self.context.store, entry, key)?
            {
                return Ok(Some(Duplicate::SameKey { run_id }));
            }
        }
        if let Some(name) = &entry.unique_name
            && let Some(&run_id) = self.live_run_ids.get(name)
        {
            return Ok(Some(Duplicate::SameName { name, run_id }));
        }
        Ok(None)
    }

    fn register_new_run(&mut self, entry: &StagedEntry) -> Result<()> {
        let run_id = entry.staged_run.get_id();
        if let Some(key) = &entry.key {
            self.new_run_ids.insert(key.digest, run_id);
            self.keyed_runs.save_baseline(entry, key)?;
        }
        let Some(name) = &entry.unique_name else { return Ok(()) };

        check_no_orphaned_job(&self.context.store, name)?;
        // A name that all items share identifies the invocation, so its items do not exclude each other.
        if self.context.invocation.options.name.as_ref() != Some(name) {
            self.live_run_ids.insert(name.clone(), run_id);
        }
        Ok(())
    }

    fn report_live_name(&mut self, name: &str, run_id: RunId) {
        if self.reported_run_ids.insert(run_id) {
            print_diagnostic(format!(
                "'{name}' is still live as run {run_id}, so nothing was started"
            ));
        }
    }
}

/// An unsupervised job would overlap with a new run. Skipping the new run silently could repeat indefinitely,
/// so this is an error.
fn check_no_orphaned_job(store: &Store, name: &str) -> Result<(), SubmitError> {
    match store.get_labels().find_newest_by_name(name) {
        Ok(Some(record)) if record.has_orphaned_job() => {
            Err(SubmitError::OrphanedJob { run_id: record.id })
        }
        _ => Ok(()),
    }
}
