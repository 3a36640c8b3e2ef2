//! The runner-independent values that a supervisor exchanges with an agent.

use sa_model::{PromptImage, Usage};
use sa_store::{Failure, MessageId, MessageTiming};

/// A message for the agent: the task, a steer or a follow-up.
pub struct Prompt {
    /// Returned in [`AgentEvent::PromptDelivered`].
    pub id: MessageId,
    pub text: String,
    pub images: Vec<PromptImage>,
    pub timing: MessageTiming,
}

/// An event in the agent's conversation.
#[derive(Debug, PartialEq)]
pub enum AgentEvent {
    /// The name of the model that is actually used.
    ModelSelected(String),
    /// The runner's id for the conversation.
    SessionStarted(String),
    /// The CLI's own output shows that the prompt is in the conversation.
    PromptDelivered(MessageId),
    /// Streamed text of the current reply. [`Self::ReplyEnded`] supersedes it.
    TextDelta(String),
    /// One reply of the model has ended. The last reply determines the outcome of the conversation.
    ReplyEnded {
        text: String,
        outcome: ReplyOutcome,
    },
    /// Text that the model sent to the user through a tool. It precedes the last reply in the answer.
    AnswerPartSent(String),
    /// Usage that has not been reported before, of a reply or of another model call such as a compaction.
    UsageReported {
        usage: Usage,
        /// The size of the conversation, if `usage` determines it.
        context_tokens: Option<u64>,
    },
    /// The CLI has no prices for its model. It is emitted only under a cost limit.
    PricesMissing,
    /// The agent sends its next request to the model only after `AgentConnection::approve_request`.
    ApprovalRequested,
    /// The provider has started to respond to the approved request.
    RequestAccepted,
    /// The provider did not process the approved request. The agent requests approval to repeat it.
    RequestRejected(Failure),
    ToolStarted {
        name: String,
        arguments: String,
    },
    ToolEnded {
        name: String,
        output: String,
        is_error: bool,
    },
    /// The name of a tool that the agent called but was not granted.
    ToolDenied(String),
    /// A line for the run's log, such as a retry, a compaction or a setting that was not applied.
    Diagnostic(String),
    /// The conversation cannot continue, and the connection may never become idle.
    FatalError(Failure),
}

/// How a reply of the model ended.
#[derive(Debug, PartialEq)]
pub enum ReplyOutcome {
    Answer,
    ToolCalls,
    /// The CLI may still retry the request.
    Failed(Failure),
}
