//! The exit codes of all tools.

use std::process::ExitCode;

/// The outcome of a tool. Variants are ordered by precedence, so `max` selects the one to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success,
    /// An awaited run failed or was stopped, or a message was rejected or missed.
    Failed,
    /// The wait timed out, and the runs continue.
    TimedOut,
    /// An awaited run, one of its descendants or one of its dependencies has an open question.
    Asking,
    /// sa itself failed: an I/O error, a corrupt run or a newer store format.
    InternalError,
    /// Invalid arguments, configuration or input, or an unknown run. Nothing was started.
    UsageError,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failed => 1,
            Exit::UsageError => 2,
            Exit::Asking => 3,
            Exit::TimedOut => 124,
            Exit::InternalError => 125,
        })
    }
}
