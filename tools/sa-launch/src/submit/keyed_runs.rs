//! Reuses the stored runs that the keys of staged runs match, and stores the baselines of the others.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use sa_cli::client::launch::{LaunchAction, LaunchRequest};
use sa_cli::launch::options::LaunchOptions;
use sa_cli::{Result, print_diagnostic, report_error};
use sa_os::command::ProcessGroup;
use sa_store::{
    GcLease, OutputFile, Record, ReuseMarker, Run, RunId, Store, StoreError, Timestamp,
};

use crate::reuse::content::{ContentId, RunKey};
use crate::reuse::finder::{ReuseFinders, ReuseLookup};
use crate::submit::error::SubmitError;
use crate::submit::staging::StagedEntry;
use crate::wait::submitted_run::SubmittedRuns;

pub struct KeyedRuns<'a> {
    finders: ReuseFinders<'a>,
    /// The staged run whose baseline file the next run with the same content links to.
    baseline_sources: HashMap<ContentId, Run>,
    /// By the id of the staged run.
    reusable_records: HashMap<RunId, Record>,
    /// Why the first entry with an outdated run is started again.
    change_notice: Option<String>,
    reused_ids: Vec<RunId>,
    gc_lease: GcLease,
}

impl<'a> KeyedRuns<'a> {
    /// Looks up the key of each of `entries`, and protects the matching runs from sa-gc. An entry in
    /// `dependency_ids` is never replaced, because another entry refers to it.
    pub fn find_matches(
        store: &'a Store,
        entries: &[StagedEntry],
        dependency_ids: &HashSet<RunId>,
    ) -> Result<Self> {
        let mut finders = ReuseFinders::new(store);
        let mut reusable_records = HashMap::new();
        let mut change_notice = None;
        for entry in entries {
            let Some(key) = &entry.key else { continue };
            let finder = finders.get_finder(key, || list_output_paths(entries));
            let staged_id = entry.staged_run.get_id();
            match finder.find_reusable_run(key.digest)? {
                ReuseLookup::Reusable(record) if !dependency_ids.contains(&staged_id) => {
                    reusable_records.insert(staged_id, *record);
                }
                lookup => change_notice = change_notice.or_else(|| lookup.format_change()),
            }
        }

        let run_ids: Vec<RunId> = reusable_records.values().map(|record| record.id).collect();
        let gc_lease = store.get_gc().acquire_lease(&run_ids);
        Ok(Self {
            finders,
            baseline_sources: HashMap::new(),
            reusable_records,
            change_notice,
            reused_ids: Vec::new(),
            gc_lease,
        })
    }

    /// Returns the stored run that replaces `entry`, after adding the tags of `entry` to it.
    pub fn reuse_stored_run(
        &mut self,
        store: &Store,
        entry: &StagedEntry,
        key: &RunKey,
    ) -> Result<Option<RunId>> {
        let Some(record) = self.reusable_records.remove(&entry.staged_run.get_id()) else {
            return Ok(None);
        };
        let reuse = ReuseMarker {
            reused_at: Timestamp::from_current_time(),
            tags: entry.tags.clone(),
            launch_id: entry.launch_id,
            output_names: key
                .content
                .list_entry_names(entry.output.iter().flat_map(OutputFile::iter_paths)),
        };
        match store.get_run(record.id).get_provenance().record_reuse(reuse) {
            // sa-gc has deleted the run since the lookup, or holds its lock in order to.
            Err(StoreError::RunNotFound { .. } | StoreError::RunIsLive { .. }) => return Ok(None),
            result => result?,
        }

        if record.has_orphaned_job() {
            reattach_to_job(record.id)?;
        }
        self.reused_ids.push(record.id);
        Ok(Some(record.id))
    }

    /// Stores the current baseline in the run of `entry`, which will be started.
    pub fn save_baseline(&mut self, entry: &StagedEntry, key: &RunKey) -> Result<()> {
        let run = entry.staged_run.get_staged_run();
        if let Some(source) = self.baseline_sources.get(&key.content.id)
            && run.get_provenance().try_link_baseline(&source.get_provenance())
        {
            return Ok(());
        }
        run.get_provenance()
            .write_baseline(self.finders.get_finder(key, Vec::new).get_baseline())?;
        self.baseline_sources.insert(key.content.id.clone(), run);
        Ok(())
    }

    /// Passes the lease on the reused runs to `submitted_runs`, with at most one notice about those runs and one
    /// about the outdated ones.
    pub fn finish_reuse(self, submitted_runs: &mut SubmittedRuns) {
        let notices = &mut submitted_runs.notices;
        match self.reused_ids[..] {
            [] => {}
            [run_id] => notices.push(format!("--key: reusing run {run_id}")),
            _ => notices.push(format!("--key: reusing {} runs", self.reused_ids.len())),
        }
        notices.extend(self.change_notice);
        submitted_runs.gc_lease = Some(self.gc_lease);
    }
}

fn list_output_paths(entries: &[StagedEntry]) -> Vec<PathBuf> {
    let outputs = entries.iter().filter_map(|entry| entry.output.as_ref());
    outputs.flat_map(OutputFile::iter_paths).cloned().collect()
}

/// Resumes a run whose supervisor has ended while its job continues at the provider.
fn reattach_to_job(run_id: RunId) -> Result<()> {
    let action = LaunchAction::Resume { run_id, options: LaunchOptions::default() };
    match LaunchRequest::new(action).submit_runs(ProcessGroup::Shared) {
        Ok(launched) => {
            for warning in launched.warnings {
                print_diagnostic(warning);
            }
            Ok(())
        }
        Err(error) => {
            report_error(&error);
            Err(SubmitError::OrphanedJob { run_id }.into())
        }
    }
}
