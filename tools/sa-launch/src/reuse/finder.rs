//! Finds the newest run with a key whose inputs and effects match the current files.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use sa_cli::Result;
use sa_cli::render::quantity::format_name_list;
use sa_git::{FingerprintChanges, FingerprintScope, diff_fingerprints};
use sa_store::{Baseline, BaselineId, Digest, Record, Request, Run, RunId, RunState, Store};

use crate::reuse::content::{ChangeOrigin, ContentId, RunKey, build_scope};

const ENDPOINT_DESCRIPTION: &str = "the base URL";

pub enum ReuseLookup {
    Reusable(Box<Record>),
    /// `run_id` is the newest run that has, or may produce, an answer to the same request.
    Outdated {
        run_id: RunId,
        changed_names: BTreeSet<String>,
    },
    NotFound,
}

impl ReuseLookup {
    /// Returns why the launch is repeated, if an earlier run has the same key.
    pub fn format_change(&self) -> Option<String> {
        let Self::Outdated { run_id, changed_names } = self else { return None };
        Some(format!(
            "--key: run {run_id} is not reused; changed: {}",
            format_name_list(changed_names)
        ))
    }
}

/// The difference between a stored baseline and the current one.
struct BaselineComparison {
    changes: FingerprintChanges,
    has_endpoint_changed: bool,
}

/// One finder for each distinct content in a launch.
pub struct ReuseFinders<'a> {
    store: &'a Store,
    finders: HashMap<ContentId, ReuseFinder<'a>>,
}

impl<'a> ReuseFinders<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, finders: HashMap::new() }
    }

    /// `list_output_paths` returns the output files of the launch, and is called once for each content.
    pub fn get_finder(
        &mut self,
        key: &RunKey,
        list_output_paths: impl FnOnce() -> Vec<PathBuf>,
    ) -> &mut ReuseFinder<'a> {
        self.finders.entry(key.content.id.clone()).or_insert_with(|| ReuseFinder {
            store: self.store,
            scope: key.content.id.scope.clone(),
            current: key.content.to_baseline(&list_output_paths()),
            comparisons: HashMap::new(),
        })
    }
}

pub struct ReuseFinder<'a> {
    store: &'a Store,
    scope: FingerprintScope,
    current: Baseline,
    /// The runs of a batch share their baseline, which is then read once.
    comparisons: HashMap<BaselineId, Option<BaselineComparison>>,
}

impl ReuseFinder<'_> {
    pub fn get_baseline(&self) -> &Baseline {
        &self.current
    }

    pub fn find_reusable_run(&mut self, key: Digest) -> Result<ReuseLookup> {
        let store = self.store;
        let mut lookup = ReuseLookup::NotFound;
        for record in store.get_labels().iter_runs_by_key(key)? {
            let record = record?;
            let Some(changed_names) = self.list_changes(&store.get_run(record.id), &record) else {
                continue;
            };
            if changed_names.is_empty() {
                return Ok(ReuseLookup::Reusable(Box::new(record)));
            }
            if let ReuseLookup::NotFound = lookup {
                lookup = ReuseLookup::Outdated { run_id: record.id, changed_names };
            }
        }
        Ok(lookup)
    }

    /// Returns the newest failed or stopped run that can continue on the current files, unless a run is reusable.
    pub fn find_resumable_run(&mut self, key: Digest) -> Result<Option<Record>> {
        if let ReuseLookup::Reusable(_) = self.find_reusable_run(key)? {
            return Ok(None);
        }
        for record in self.store.get_labels().iter_runs_by_key(key)? {
            let record = record?;
            if matches!(record.state, RunState::Failed | RunState::Stopped)
                && self.is_resumable(&record)
            {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    /// Each file must be as the run found it, or as the run itself left it. A resume repeats the edits that have
    /// been undone. It needs the same checkout, because the run's agents refer to its path.
    fn is_resumable(&self, record: &Record) -> bool {
        let run = self.store.get_run(record.id);
        let provenance = run.get_provenance();
        let Ok(request) = run.read_request() else { return false };
        let Some(baseline) = provenance.read_baseline() else { return false };
        if build_scope(self.store, record, &request) != self.scope {
            return false;
        }

        let is_output = |name: &String| self.current.output_names.contains(name);
        let mut changes = compare_baselines(&baseline, &self.current).changes;
        changes.retain(|name, _| !is_output(name));
        let effects = provenance.read_effects(record.attempt).map(|effects| effects.changes);
        if ChangeOrigin::from_request(record.kind, &request) != ChangeOrigin::Run {
            return changes.is_empty() && effects.unwrap_or_default().keys().all(is_output);
        }
        match effects {
            Some(effects) => changes.iter().all(|(name, digest)| effects.get(name) == Some(digest)),
            // A lost run has recorded no effects, so every uncommitted change may be its own.
            None => !changes.keys().any(|name| self.scope.is_head_entry(name)),
        }
    }

    /// Returns what invalidates the result of `run`, or `None` if it has no result or its files are missing.
    fn list_changes(&mut self, run: &Run, record: &Record) -> Option<BTreeSet<String>> {
        let provenance = run.get_provenance();
        let request = run.read_request().ok()?;
        let origin = ChangeOrigin::from_request(record.kind, &request);
        let is_unfinished = record.state.is_live() || record.has_orphaned_job();
        // The edits of a run in another clone will never be present in this one.
        if is_unfinished
            && origin == ChangeOrigin::Run
            && build_scope(self.store, record, &request) != self.scope
        {
            return None;
        }

        let mut effects = FingerprintChanges::new();
        if !is_unfinished {
            check_result(run, record)?;
            if has_wrapped_up_before_unhashed_limit(record, &request) {
                return None;
            }
            if origin != ChangeOrigin::Irrelevant {
                effects = provenance.read_effects(record.attempt)?.changes;
            }
        }

        let comparison =
            self.comparisons.entry(provenance.find_baseline_id()?).or_insert_with(|| {
                Some(compare_baselines(&provenance.read_baseline()?, &self.current))
            });
        let comparison = comparison.as_ref()?;

        // The changes may be the work in progress of the run, which a second run would interfere with.
        if is_unfinished && origin == ChangeOrigin::Run && record.started_at.is_some() {
            effects = comparison.changes.clone();
        }
        let mut changed_names = list_mismatched_names(&comparison.changes, &effects, origin);
        let earlier_output_names =
            provenance.read_reuse_marker().map_or_default(|marker| marker.output_names);
        changed_names.retain(|name| {
            !self.current.output_names.contains(name) && !earlier_output_names.contains(name)
        });
        if comparison.has_endpoint_changed {
            changed_names.insert(ENDPOINT_DESCRIPTION.to_owned());
        }
        Some(changed_names)
    }
}

/// Returns `None` unless `run` completed, and its answer and its patch are intact.
fn check_result(run: &Run, record: &Record) -> Option<()> {
    let output = run.get_output();
    let is_intact = record.state == RunState::Completed
        && output.open_verified(record).is_ok()
        && output.open_patch(record).is_ok();
    is_intact.then_some(())
}

/// Time limits and budgets are no part of a key, so raising one would otherwise return the same partial result.
fn has_wrapped_up_before_unhashed_limit(record: &Record, request: &Request) -> bool {
    record.wrapped_up
        && request.limits.max_turns.is_none_or(|max_turns| record.turn_count < max_turns)
}

fn compare_baselines(stored: &Baseline, current: &Baseline) -> BaselineComparison {
    let mut changes = diff_fingerprints(&stored.fingerprint, &current.fingerprint);
    changes.retain(|name, _| !stored.output_names.contains(name));
    BaselineComparison {
        changes,
        has_endpoint_changed: stored.endpoint_digest != current.endpoint_digest,
    }
}

/// `current_changes` and `effects` are both relative to the run's baseline. A run's own changes must be exactly the
/// current ones. Any other change invalidates the run, even if it has been reverted since.
fn list_mismatched_names(
    current_changes: &FingerprintChanges,
    effects: &FingerprintChanges,
    origin: ChangeOrigin,
) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for name in current_changes.keys().chain(effects.keys()) {
        if origin != ChangeOrigin::Run || current_changes.get(name) != effects.get(name) {
            names.insert(name.clone());
        }
    }
    names
}
