//! The errors of all messaging operations.

use std::io;

use sa_store::{Record, RunId, RunState, StoreError};

/// The failure of the callback that resumes a completed run.
pub type ResumeError = Box<dyn std::error::Error + Send + Sync>;

/// Each `label` is the result of `Record::format_label`.
#[derive(Debug, thiserror::Error)]
pub enum MessagingError {
    #[error("this operation is available only inside a run, where SA_RUN_ID is set")]
    OutsideRun,
    #[error("run {run_id} has ended")]
    SenderEnded { run_id: RunId },
    #[error(
        "the text exceeds the limit of {} KiB; shorten it, or write it to a file and send the path",
        max_bytes >> 10
    )]
    TextTooLong { max_bytes: usize },
    #[error(
        "the inbox of run {run_id} has reached its limit of {} MiB; the message was not sent",
        max_bytes >> 20
    )]
    InboxFull { run_id: RunId, max_bytes: u64 },
    #[error("{label} has {unread_count} unread messages; the message was not sent")]
    TooMuchUnreadMail { label: String, unread_count: usize },
    /// `recipients` holds the siblings that can receive mail.
    #[error("'{recipient}' {problem}")]
    InvalidRecipient { recipient: String, problem: RecipientProblem, recipients: Vec<Record> },
    #[error("{label} is not a conversation ({runner}), so it takes no messages; --stop stops it")]
    NotConversation { label: String, runner: String },
    #[error("{label} has completed; name it directly to continue it")]
    RunCompleted { label: String },
    #[error("{label} has {state}; sa-launch --resume {run_id} MESSAGE continues it")]
    RunUnsuccessful { run_id: RunId, label: String, state: RunState },
    #[error("{run_id} cannot continue: {source}")]
    Resume { run_id: RunId, source: ResumeError },
    #[error("{label} is not asking a question; its state is {state}")]
    NotAsking { label: String, state: RunState },
    #[error("cannot start the process that withdraws an abandoned question: {source}")]
    WithdrawalGuard { source: io::Error },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The reason why a run cannot receive mail from the sender.
#[derive(Debug, strum::Display)]
pub enum RecipientProblem {
    #[strum(to_string = "was launched without --intercom")]
    IntercomDisabled,
    #[strum(to_string = "has ended")]
    Ended,
    #[strum(to_string = "is not a sibling of this run, or has not been launched yet")]
    NotSibling,
}
