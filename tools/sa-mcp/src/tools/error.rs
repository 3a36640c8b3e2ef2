//! The errors that tools detect themselves. The model reads them, so they name arguments, not flags.

use std::io;
use std::path::PathBuf;

use sa_cli::Error;
use sa_store::{RunId, RunState};

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("invalid arguments: {:.500}", .0.to_string())]
    InvalidArguments(serde_path_to_error::Error<serde_json::Error>),
    #[error("{argument} is empty")]
    BlankText { argument: &'static str },
    #[error("{argument} exceeds the limit of {} MiB; split it into smaller parts", max_bytes >> 20)]
    TextTooLong { argument: &'static str, max_bytes: usize },
    #[error("pass either task or tasks")]
    TaskAndTasksConflict,
    #[error(
        "tasks has {count} items, but the limit is {max_count} tasks; use several calls, or a workflow"
    )]
    TooManyTasks { count: usize, max_count: usize },
    #[error("offset requires exactly one item in runs, not {run_count}")]
    OffsetWithoutSingleRun { run_count: usize },
    #[error("run {label} has {state}; pass resume to continue it")]
    ResumeRequired { label: String, state: RunState },
    #[error("cannot stop run {run_id}, which is your own run or one of its ancestors")]
    StopOfAncestor { run_id: RunId },
    #[error(
        "run {label} is still capturing its worktree, so the message was not sent; wait for the run, then steer it again"
    )]
    CaptureInProgress { label: String },
    #[error("pass only one of script, script_path and name")]
    SeveralScripts,
    #[error("script_path {}: {source}", path.display())]
    UnreadableScript { path: PathBuf, source: io::Error },
    #[error("script_path {} is not a file inside {}; pass its text as script", path.display(), directory.display())]
    ScriptOutsideDirectory { path: PathBuf, directory: PathBuf },
    #[error("max_cost {max_cost} exceeds the limit of {limit}; a call can only lower a limit")]
    CostAboveLimit { max_cost: f64, limit: f64 },
    #[error("max_agents {count} exceeds the limit of {max_count}; a call can only lower a limit")]
    TooManyAgents { count: u32, max_count: u32 },
}

impl From<ToolError> for Error {
    fn from(error: ToolError) -> Self {
        Self::new_usage(error)
    }
}
