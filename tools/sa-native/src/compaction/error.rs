//! The errors of a compaction.

use crate::api::client::RequestError;

/// pi's protocol transmits an error only as text. The phrase "context window" makes
/// `ModelError::from_message` classify it as `length`.
#[derive(Debug, thiserror::Error)]
pub enum CompactionError {
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("the summary was empty or contained only reasoning")]
    EmptySummary,
    #[error("the summary was a tool call written as text; use another model or a larger context")]
    ToolCallSummary,
    #[error("the model reported a failure instead of a summary: {explanation}")]
    FailureSummary { explanation: String },
    #[error(
        "the summary was truncated at the model's output limit, so the conversation does not fit \
         the context window; increase max_output for this model"
    )]
    TruncatedSummary,
    #[error(
        "the same results filled the context window {overflow_count} times before the model read \
         them; use a larger context or a smaller task"
    )]
    RepeatedOverflow { overflow_count: u32 },
}
