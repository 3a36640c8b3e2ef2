//! The errors of a call that is rejected before it reaches sa-launch. Each is thrown in the script.

use std::io;
use std::path::PathBuf;

use sa_config::{CatalogError, UnknownValue};

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the workflow has reached its limit of {max_call_count} calls; increase --max-agents")]
    TooManyCalls { max_call_count: u32 },
    #[error(
        "the option '{option_name}' must be a non-negative number of milliseconds, not {duration_ms:?}"
    )]
    InvalidDuration { option_name: &'static str, duration_ms: f64 },
    #[error("the option 'command' of runs.host() is empty")]
    EmptyCommand,
    #[error("cannot read {}: {source}", path.display())]
    UnreadableAgentFile { path: PathBuf, source: io::Error },
    #[error(transparent)]
    UnknownValue(#[from] UnknownValue),
    #[error(transparent)]
    Catalog(#[from] CatalogError),
}
