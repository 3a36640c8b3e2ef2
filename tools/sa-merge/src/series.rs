//! Writes the commits for the runs that a branch lacks, without moving the branch.

use std::collections::HashMap;

use sa_git::{ChangeMerger, ChangeResult, CommitChange, CommitId, CommitIdentity, NewCommit};
use sa_store::{RunId, Store};

use crate::candidate::{self, MergeCandidate, WorkOrigin};
use crate::error::MergeResult;
use crate::message::{self, RUN_ID_TRAILER, RunSource};
use crate::outcome::MergeOutcome;
use crate::target::MergeTarget;

pub struct SeriesCommit {
    pub run_id: RunId,
    pub commit: CommitId,
}

/// New commits, each the child of the one before it.
pub struct CommitSeries {
    pub commits: Vec<SeriesCommit>,
    /// The outcome of each candidate, if the branch moves to the last commit.
    pub outcomes: HashMap<RunId, MergeOutcome>,
}

/// The changes of one commit.
struct PlannedChange {
    change: CommitChange,
    /// The candidate, and the runs that it builds on whose work the branch lacks.
    sources: Vec<RunSource>,
    omitted_paths: Vec<String>,
}

pub struct SeriesBuilder<'a> {
    store: &'a Store,
    target: &'a MergeTarget,
    start: &'a CommitId,
    /// For each run whose work is in the tree, the commit of its ref that is.
    merged_sources: HashMap<RunId, Option<CommitId>>,
    outcomes: HashMap<RunId, MergeOutcome>,
}

impl<'a> SeriesBuilder<'a> {
    pub fn new(store: &'a Store, target: &'a MergeTarget, start: &'a CommitId) -> Self {
        Self { store, target, start, merged_sources: HashMap::new(), outcomes: HashMap::new() }
    }

    /// Merges `candidates` in order onto `start`, except those in `rejections`.
    pub fn build_series(
        mut self,
        candidates: &[MergeCandidate],
        rejections: &HashMap<RunId, MergeOutcome>,
        identity: &CommitIdentity,
    ) -> MergeResult<CommitSeries> {
        self.read_merged_runs(candidates)?;
        let pending: Vec<&MergeCandidate> =
            candidates.iter().filter(|candidate| !self.is_merged(candidate)).collect();
        let own_changes: Vec<CommitChange> = pending
            .iter()
            .map(|candidate| CommitChange {
                base: candidate.origin.base.clone(),
                tip: candidate.tip.clone(),
            })
            .collect();

        let mut merger = ChangeMerger::new(&self.target.repository, self.start);
        let mut new_commits = Vec::new();
        let mut commit_sources = Vec::new();
        for (index, candidate) in pending.into_iter().enumerate() {
            let run_id = candidate.run_id;
            if let Some(rejection) = rejections.get(&run_id) {
                self.outcomes.insert(run_id, rejection.clone());
                continue;
            }
            let PlannedChange { change, sources, omitted_paths } = self.plan_change(candidate);
            if !omitted_paths.is_empty() {
                self.outcomes
                    .insert(run_id, MergeOutcome::PrivateConflict { paths: omitted_paths });
                continue;
            }

            match merger.merge_change(&change, &own_changes[index + 1..])? {
                ChangeResult::Conflict { paths } => {
                    self.outcomes.insert(run_id, MergeOutcome::Conflict { paths });
                }
                ChangeResult::Unchanged => {
                    self.add_sources(&sources);
                    // A run that was resumed without new changes keeps its earlier commit.
                    self.outcomes.entry(run_id).or_insert(MergeOutcome::Empty);
                }
                ChangeResult::Merged(edits) => {
                    self.add_sources(&sources);
                    let message = message::format_message(&candidate.description, run_id, &sources);
                    new_commits.push(NewCommit { message, edits });
                    commit_sources.push(sources);
                }
            }
        }

        let mut commits = Vec::new();
        let commit_ids = merger.write_commits(&new_commits, identity)?;
        for (commit, sources) in commit_ids.into_iter().zip(commit_sources) {
            self.set_merged_outcomes(&sources, &commit);
            commits.push(SeriesCommit { run_id: sources[0].run_id, commit });
        }
        Ok(CommitSeries { commits, outcomes: self.outcomes })
    }

    /// Reads the trailers in the history of `start`. No run was merged before the commit that it builds on.
    fn read_merged_runs(&mut self, candidates: &[MergeCandidate]) -> MergeResult<()> {
        if candidates.is_empty() {
            return Ok(());
        }
        let bases = candidate::list_bases(candidates);
        let messages = self.target.branch.search_messages(self.start, &bases, RUN_ID_TRAILER)?;
        for message in messages.iter().rev() {
            let sources = message::parse_sources(&message.text);
            self.add_sources(&sources);
            self.set_merged_outcomes(&sources, &message.commit);
        }
        Ok(())
    }

    fn add_sources(&mut self, sources: &[RunSource]) {
        for source in sources {
            self.merged_sources.insert(source.run_id, source.commit.clone());
        }
    }

    fn set_merged_outcomes(&mut self, sources: &[RunSource], commit: &CommitId) {
        for source in sources {
            self.outcomes.insert(source.run_id, MergeOutcome::Merged(commit.clone()));
        }
    }

    fn is_merged(&self, candidate: &MergeCandidate) -> bool {
        match self.merged_sources.get(&candidate.run_id) {
            Some(Some(commit)) => *commit == candidate.tip,
            Some(None) => true,
            None => false,
        }
    }

    /// Follows the chain of `--base` runs from `candidate` back to the first work that the tree has.
    fn plan_change(&self, candidate: &MergeCandidate) -> PlannedChange {
        let repository = &self.target.repository;
        let mut sources = Vec::new();
        let mut omitted_paths = Vec::new();
        let mut run_id = candidate.run_id;
        let mut commit = candidate.tip.clone();

        let base = loop {
            let is_candidate = run_id == candidate.run_id;
            let merged_commit = match self.merged_sources.get(&run_id) {
                // The run was resumed after it was merged.
                Some(Some(merged_commit))
                    if *merged_commit != commit
                        && repository.is_ancestor(merged_commit, &commit) =>
                {
                    Some(merged_commit)
                }
                Some(_) if !is_candidate => break commit,
                None if !is_candidate && repository.is_ancestor(&commit, self.start) => {
                    break commit;
                }
                _ => None,
            };
            sources.push(RunSource { run_id, commit: Some(commit.clone()) });

            let origin = if is_candidate {
                Some(candidate.origin.clone())
            } else {
                self.read_origin(run_id)
            };
            omitted_paths.extend(origin.iter().flat_map(|origin| origin.omitted_paths.clone()));
            match (merged_commit, origin) {
                (Some(merged_commit), _) => break merged_commit.clone(),
                (None, None) => {
                    break repository.find_merge_base(&commit, self.start).unwrap_or(commit);
                }
                (None, Some(WorkOrigin { base, base_run_id: None, .. })) => break base,
                (None, Some(WorkOrigin { base, base_run_id: Some(base_run_id), .. })) => {
                    run_id = base_run_id;
                    commit = base;
                }
            }
        };
        PlannedChange {
            change: CommitChange { base, tip: candidate.tip.clone() },
            sources,
            omitted_paths,
        }
    }

    /// Returns `None` if sa-gc has deleted the run.
    fn read_origin(&self, run_id: RunId) -> Option<WorkOrigin> {
        let run = self.store.get_run(run_id);
        WorkOrigin::read_from_run(&run, &run.read_record().ok()?).ok()?
    }
}
