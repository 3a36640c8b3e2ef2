//! The errors of this provider.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

pub type Result<T> = std::result::Result<T, ProviderError>;

#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    #[error("cannot read the request: {0}; see sa-provider(7)")]
    InvalidRequest(#[source] serde_json::Error),
    #[error("the request uses protocol {actual}, not {expected}; install the sa tools together")]
    UnsupportedProtocol { actual: u32, expected: u32 },
    #[error("cannot {operation} {}: {source}", path.display())]
    Io { operation: &'static str, path: PathBuf, source: io::Error },
    #[error("{} is corrupt: it does not contain an exit code", path.display())]
    InvalidExitFile { path: PathBuf },
    #[error("cannot run {program}: {source}")]
    Spawn { program: String, source: io::Error },
    /// Slurm's messages start with the program's name.
    #[error("{stderr}")]
    CommandFailed { stderr: String },
    #[error("{program} failed with {status}")]
    CommandFailedSilently { program: String, status: ExitStatus },
    #[error("cannot parse the squeue output '{line}'")]
    InvalidQueueLine { line: String },
}

impl From<ProviderError> for sa_cli::Error {
    fn from(error: ProviderError) -> Self {
        match error {
            ProviderError::InvalidRequest(_) | ProviderError::UnsupportedProtocol { .. } => {
                Self::new_usage(error)
            }
            _ => Self::new_internal(error),
        }
    }
}
