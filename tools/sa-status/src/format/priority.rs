//! The order of the runs in a report, which also decides what a size limit omits.

use sa_cli::render::quantity::format_count;
use sa_store::{Record, RunState};

/// In the order of the report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReportPriority {
    /// The run failed, or cannot be read.
    Failure,
    Stopped,
    Live,
    Completed,
}

impl ReportPriority {
    pub fn from_record(record: &Record) -> Self {
        match record.state {
            RunState::Failed => Self::Failure,
            RunState::Stopped => Self::Stopped,
            RunState::Queued | RunState::Running | RunState::Asking => Self::Live,
            RunState::Completed => Self::Completed,
        }
    }
}

/// Describes the omitted runs that have `priorities`.
pub fn format_omission(priorities: &[ReportPriority]) -> String {
    let completed_count =
        priorities.iter().filter(|&&priority| priority == ReportPriority::Completed).count();
    format!(
        "{} ({completed_count} completed, {} not) because of the size limit; sa-status lists them",
        format_count(priorities.len(), "more run"),
        priorities.len() - completed_count
    )
}
