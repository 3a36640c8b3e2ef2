//! The errors of stopping a run.

use std::io;
use std::time::Duration;

use sa_store::{RunId, StoreError};

use crate::job_provider::JobProviderError;

#[derive(Debug, thiserror::Error)]
pub enum StopError {
    #[error(
        "the supervisor of run {run_id} is unreachable; stop it from the host that launched it"
    )]
    SupervisorUnreachable { run_id: RunId },
    #[error(
        "run {run_id} has not stopped within {} of the request; see sa-status {run_id}",
        humantime::format_duration(*timeout)
    )]
    Timeout { run_id: RunId, timeout: Duration },
    #[error("run {run_id}: {job_label} may still be running: {source}")]
    JobNotCancelled { run_id: RunId, job_label: String, source: Box<JobCancelError> },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The reason why the job of an ended run could not be cancelled.
#[derive(Debug, thiserror::Error)]
pub enum JobCancelError {
    #[error(transparent)]
    Provider(#[from] JobProviderError),
    #[error("cannot wait for the provider: {0}")]
    Wait(#[source] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}
