//! The reasons for which resolved runs are not started.

use std::io;

use sa_store::RunId;

#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    #[error(
        "run {run_number} of the batch is skipped by --key or --unique, but a later line names it \
         in \"after\"; launch it separately"
    )]
    SkippedDependency { run_number: usize },
    #[error(
        "the job of run {run_id} may still be running; sa-launch --resume {run_id} reattaches to it, \
         and sa-steer --stop {run_id} cancels it"
    )]
    OrphanedJob { run_id: RunId },
    #[error(
        "agent {run_id} would exceed its limit of {max_count} descendant runs; \
         complete the task without more subagents"
    )]
    DescendantLimit { run_id: RunId, max_count: usize },
    #[error(
        "run {run_id} was resumed by another process during this call; check sa-status {run_id}"
    )]
    ConcurrentResume { run_id: RunId },
    #[error("cannot start a supervisor: {0}; check the limits on processes and open files")]
    Fork(#[source] io::Error),
}

impl From<SubmitError> for sa_cli::Error {
    fn from(error: SubmitError) -> Self {
        match error {
            SubmitError::Fork(_) => Self::new_internal(error),
            _ => Self::new_usage(error),
        }
    }
}
