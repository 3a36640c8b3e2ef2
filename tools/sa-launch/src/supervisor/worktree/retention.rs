//! The reasons to keep a worktree after its capture.

use std::fmt;
use std::path::Path;

use sa_git::{GitError, MissingWork, RecoveredWork};
use sa_store::{RunId, Store};

use crate::supervisor::context::AttemptContext;

pub enum RetentionReason {
    /// git could not add every file, or could not read the reflog.
    Git(GitError),
    MissingWork(MissingWork),
    LiveDescendant(RunId),
    UnfinishedJob,
}

impl fmt::Display for RetentionReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Git(error) => error.fmt(formatter),
            Self::MissingWork(missing_work) => missing_work.fmt(formatter),
            Self::LiveDescendant(run_id) => {
                write!(formatter, "it contains the working directory of live run {run_id}")
            }
            Self::UnfinishedJob => formatter.write_str("its job may still be running"),
        }
    }
}

/// Returns the first sign that the worktree contains changes that the patch lacks.
pub fn find_uncaptured_work(
    add_error: Option<GitError>,
    recovered_work: Result<RecoveredWork, GitError>,
) -> Option<RetentionReason> {
    if let Some(error) = add_error {
        return Some(RetentionReason::Git(error));
    }
    match recovered_work {
        Ok(recovered_work) => recovered_work.missing_work.map(RetentionReason::MissingWork),
        Err(error) => Some(RetentionReason::Git(error)),
    }
}

/// Returns a descendant run or a job that may still write to `worktree_path`.
pub fn find_possible_writer(
    context: &AttemptContext,
    worktree_path: &Path,
) -> Option<RetentionReason> {
    let descendant_ids = context.run.get_descendants().read_ids().unwrap_or_default();
    for descendant in Store::from_run(context.run).get_index().read_runs(descendant_ids).records {
        if descendant.state.is_live() && descendant.cwd.starts_with(worktree_path) {
            return Some(RetentionReason::LiveDescendant(descendant.id));
        }
    }
    let has_job = context.recorder.get_record().get_unfinished_job().is_some();
    has_job.then_some(RetentionReason::UnfinishedJob)
}
