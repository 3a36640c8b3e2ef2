//! The errors of a request to a job provider.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::duration::ParseDurationError;

/// The message is the complete error of a run that fails with the reason `provider`.
#[derive(Debug, thiserror::Error)]
pub enum JobProviderError {
    #[error("SA_PROVIDER_TIMEOUT: {0}")]
    InvalidTimeout(#[from] ParseDurationError),
    #[error("provider {provider} cannot be started: {}: {source}", program.display())]
    Spawn { provider: String, program: PathBuf, source: io::Error },
    #[error(
        "provider {provider} did not reply to `{operation}` within {} (SA_PROVIDER_TIMEOUT)",
        humantime::format_duration(*timeout)
    )]
    Timeout { provider: String, operation: &'static str, timeout: Duration },
    #[error("provider {provider} failed at `{operation}`: it {exit_summary}")]
    Exit { provider: String, operation: &'static str, exit_summary: String },
    /// The message truncates `source`, which can quote the reply.
    #[error("provider {provider} sent a malformed reply to `{operation}`: {:.200}", source.to_string())]
    Malformed { provider: String, operation: &'static str, source: MalformedReply },
    #[error(
        "provider {provider} did not end the job{}",
        message.as_ref().map_or_default(|message| format!(": {message}"))
    )]
    JobStillRunning { provider: String, message: Option<String> },
    #[error("the run has {job_label}, but its provider is now {provider}; launch a new run")]
    ProviderChanged { provider: String, job_label: String },
}

/// The way in which a reply violates the protocol.
#[derive(Debug, thiserror::Error)]
pub enum MalformedReply {
    #[error("it exceeds {} MiB", max_bytes >> 20)]
    TooLong { max_bytes: usize },
    #[error("it is not a JSON object")]
    NotObject,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it is about job {actual_id}, not {expected_id}")]
    WrongJob { expected_id: String, actual_id: String },
    #[error("an id must have 1 to {max_bytes} bytes")]
    InvalidId { max_bytes: usize },
    #[error("it has no id")]
    MissingId,
}
