//! The errors of a tool call. Except for an interruption, each is sent to the model as the result.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use crate::control::Interrupted;
use crate::tools::mcp::McpError;
use crate::tools::replacement::ReplacementError;
use crate::tools::workspace::PathError;

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// The text is part of pi's protocol: it marks the call as denied.
    #[error("Tool {name} not found")]
    UnknownTool { name: String },
    #[error("invalid arguments for {tool_name}: {source}; correct them and repeat the call")]
    InvalidArguments { tool_name: String, source: serde_json::Error },
    #[error(
        "Not run: the preceding results fill half of the context window; \
         process them, then repeat this call"
    )]
    ResultLimitExceeded,

    #[error(transparent)]
    Path(#[from] PathError),
    #[error("{source}; similar files: {}", similar_paths.join(", "))]
    SimilarFilesExist { source: PathError, similar_paths: Vec<String> },
    #[error("cannot read {path}: {source}")]
    Read { path: String, source: FileError },
    #[error("cannot write {path}: {source}")]
    Write { path: String, source: FileError },
    #[error("cannot list {path}: {source}")]
    List { path: String, source: io::Error },

    #[error("no replacement was specified; pass edits, each with oldText and newText")]
    MissingEdits,
    #[error("{path} is unchanged: {source}")]
    Replacement { path: String, source: ReplacementError },

    #[error("offset {offset} must be less than {offset_limit}; narrow the search instead")]
    OffsetTooLarge { offset: usize, offset_limit: usize },
    #[error("{0}\nCorrect the pattern, or set literal.")]
    InvalidRegex(#[from] grep_regex::Error),
    #[error(transparent)]
    InvalidGlob(#[from] globset::Error),

    #[error("cannot run bash: {0}")]
    RunCommand(io::Error),
    #[error("{output}\n[Failed with {status}]")]
    CommandFailed { output: String, status: ExitStatus },
    #[error("{output}\n[Timed out and killed after {timeout_seconds} seconds]")]
    CommandTimedOut { output: String, timeout_seconds: f64 },

    #[error(transparent)]
    Mcp(McpError),
}

impl From<McpError> for ToolError {
    fn from(error: McpError) -> Self {
        match error {
            McpError::Interrupted(interrupted) => Self::Interrupted(interrupted),
            error => Self::Mcp(error),
        }
    }
}

/// The cause of a failure to read or write one file.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a regular file; use ls to list a directory")]
    NotRegularFile,
    #[error("it is read-only or not a regular file")]
    NotWritable,
    #[error(
        "it has changed since you last read it; read it again without offset, and keep that change"
    )]
    ChangedSinceRead,
    #[error("another process has locked it for {} seconds; repeat the call later", timeout.as_secs())]
    LockTimeout { timeout: Duration },
    #[error("the path ends with a slash; name a file, and its parent directories are created")]
    TrailingSlash,
    #[error("it is larger than the limit of {} MiB for an edit", max_bytes >> 20)]
    TooLarge { max_bytes: u64 },
    #[error("it is a binary file")]
    Binary,
    #[error("offset is {offset}, but the file ends at line {line_count}")]
    OffsetPastEnd { offset: usize, line_count: usize },
    #[error("line {line_number} is shorter than skipBytes ({skip_bytes})")]
    SkipPastLineEnd { line_number: usize, skip_bytes: usize },
}
