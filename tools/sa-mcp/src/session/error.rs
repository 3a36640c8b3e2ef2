//! The errors of starting a session, of its permissions and budget, and of finding its runs.

use sa_cli::Error;

#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("SA_RUN_ID names no run in this store")]
    NoCallingRun,
    #[error("runs has {count} items, but the limit is {max_count}; use several calls")]
    TooManyRuns { count: usize, max_count: usize },
    #[error(
        "'{reference:.100}' is neither a run id nor the name of one of your runs; status lists those"
    )]
    UnknownRun { reference: String },
    #[error(
        "{operation} needs the {tool} tool, but sa-mcp was started without --write; continue without it, \
         or ask the user to add that flag (for pi: sa-mcp --install-pi --write)"
    )]
    WriteFlagMissing { operation: String, tool: String },
    #[error(
        "the runs have cost ${cost:.4}, which reaches sa-mcp --max-cost {limit}; continue without delegating"
    )]
    BudgetExhausted { cost: f64, limit: f64 },
}

impl From<SessionError> for Error {
    fn from(error: SessionError) -> Self {
        Self::new_usage(error)
    }
}
