//! Reads the work of the selected runs from the store.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use sa_git::{CommitId, Repository};
use sa_store::{Record, Run, RunId, RunKind, RunState, Store, StoreError};

use crate::error::{MergeError, MergeResult};
use crate::message::{self, MAX_BODY_BYTES};

/// What a run's work builds on.
#[derive(Clone)]
pub struct WorkOrigin {
    pub base: CommitId,
    /// The run whose work `base` is.
    pub base_run_id: Option<RunId>,
    /// The files whose changes the run's ref lacks.
    pub omitted_paths: Vec<String>,
    pub setup_command: Option<String>,
}

impl WorkOrigin {
    /// Returns `None` if the run never had a worktree.
    pub fn read_from_run(run: &Run, record: &Record) -> Result<Option<Self>, StoreError> {
        let Some(worktree) = &record.worktree else { return Ok(None) };
        let Some(request) = run.read_request()?.worktree else { return Ok(None) };
        Ok(Some(Self {
            base: CommitId::from_stored(&worktree.base),
            base_run_id: request.base_run_id,
            omitted_paths: worktree.omitted_paths.clone(),
            setup_command: request.setup_command,
        }))
    }
}

/// A completed run.
pub struct MergeCandidate {
    pub run_id: RunId,
    pub item: Option<String>,
    pub origin: WorkOrigin,
    /// The commit of the run's ref.
    pub tip: CommitId,
    /// The commit message without its trailers.
    pub description: String,
}

/// The reason that a run has no work to merge.
#[derive(Debug, thiserror::Error)]
pub enum CandidateError {
    #[error("{0}")]
    Failed(String),
    #[error("the run is {0}")]
    NotCompleted(RunState),
    #[error("the repository has no ref with its work")]
    MissingRef,
    #[error("cannot read its answer: {0}")]
    UnreadableAnswer(#[source] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl MergeCandidate {
    /// `run_refs` is the result of [`Repository::read_run_refs`].
    pub fn read_from_run(
        run: &Run,
        record: &Record,
        run_refs: &HashMap<String, CommitId>,
    ) -> Result<Self, CandidateError> {
        if let Some(failure) = &record.failure {
            return Err(CandidateError::Failed(format!("{}: {}", failure.reason, failure.message)));
        }
        if record.state != RunState::Completed {
            return Err(CandidateError::NotCompleted(record.state));
        }

        let origin = WorkOrigin::read_from_run(run, record)?.ok_or(CandidateError::MissingRef)?;
        let tip = run_refs.get(record.id.as_str()).ok_or(CandidateError::MissingRef)?;
        Ok(Self {
            run_id: record.id,
            item: record.item.clone(),
            origin,
            tip: tip.clone(),
            description: read_description(run, record)?,
        })
    }
}

fn read_description(run: &Run, record: &Record) -> Result<String, CandidateError> {
    // The task of a later attempt is a follow-up message.
    let task = if record.kind == RunKind::Agent { run.read_task(1)? } else { Vec::new() };
    let first_task_line = task.trim_ascii().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let subject = message::format_subject(record, String::from_utf8_lossy(first_task_line).trim());

    let mut answer = Vec::new();
    let mut output = run.get_output().open_verified(record)?.take(MAX_BODY_BYTES as u64 + 1);
    output.read_to_end(&mut answer).map_err(CandidateError::UnreadableAnswer)?;
    Ok(message::format_description(&subject, &String::from_utf8_lossy(&answer)))
}

/// Rejects a run that can have no patch for `repository`. An unreadable run is reported by the wait instead.
pub fn check_runs(store: &Store, run_ids: &[RunId], repository: &Repository) -> MergeResult<()> {
    for &run_id in run_ids {
        let run = store.get_run(run_id);
        let Ok(request) = run.read_request() else { continue };
        let format_label = || run.read_record().map(|record| record.format_label());
        match request.worktree {
            None => return Err(MergeError::NoWorktree { run_label: format_label()? }),
            Some(worktree) if worktree.repository != repository.get_path() => {
                let repository = worktree.repository;
                return Err(MergeError::ForeignRun { run_label: format_label()?, repository });
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// Keeps the order of `candidates`, except that a run moves before the first one that builds on it.
pub fn order_candidates(candidates: Vec<MergeCandidate>) -> Vec<MergeCandidate> {
    let run_ids: Vec<RunId> = candidates.iter().map(|candidate| candidate.run_id).collect();
    let mut remaining: HashMap<RunId, MergeCandidate> =
        candidates.into_iter().map(|candidate| (candidate.run_id, candidate)).collect();

    let mut ordered = Vec::new();
    for run_id in run_ids {
        let mut chain = Vec::new();
        let mut next_id = Some(run_id);
        while let Some(candidate) = next_id.and_then(|run_id| remaining.remove(&run_id)) {
            next_id = candidate.origin.base_run_id;
            chain.push(candidate);
        }
        ordered.extend(chain.into_iter().rev());
    }
    ordered
}

/// Returns the distinct commits that `candidates` build on.
pub fn list_bases(candidates: &[MergeCandidate]) -> Vec<&CommitId> {
    let bases: HashSet<&CommitId> =
        candidates.iter().map(|candidate| &candidate.origin.base).collect();
    bases.into_iter().collect()
}
