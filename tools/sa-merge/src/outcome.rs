//! The result of merging one run, and its output.

use sa_cli::output::Stdout;
use sa_cli::{Result, print_diagnostic};
use sa_git::CommitId;
use sa_store::{Record, RunId, RunState};
use serde::Serialize;

#[derive(Clone)]
pub enum MergeOutcome {
    Merged(CommitId),
    Empty,
    RunFailed {
        error: String,
    },
    Conflict {
        paths: Vec<String>,
    },
    /// The changes of `paths` exist only on top of uncommitted work or the files of `--setup`.
    PrivateConflict {
        paths: Vec<String>,
    },
    GateFailed {
        summary: String,
    },
}

impl MergeOutcome {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Merged(_) | Self::Empty)
    }

    fn get_name(&self) -> &'static str {
        match self {
            Self::Merged(_) => "merged",
            Self::Empty => "empty",
            Self::RunFailed { .. } => "run_failed",
            Self::Conflict { .. } | Self::PrivateConflict { .. } => "conflict",
            Self::GateFailed { .. } => "gate_failed",
        }
    }

    fn get_commit(&self) -> Option<&str> {
        match self {
            Self::Merged(commit) => Some(commit.as_str()),
            _ => None,
        }
    }

    fn get_conflicting_paths(&self) -> &[String] {
        match self {
            Self::Conflict { paths } | Self::PrivateConflict { paths } => paths,
            _ => &[],
        }
    }

    fn format_error(&self) -> Option<String> {
        let path_list = self.get_conflicting_paths().join(", ");
        match self {
            Self::Merged(_) | Self::Empty => None,
            Self::RunFailed { error } => Some(error.clone()),
            Self::Conflict { paths } if paths.is_empty() => {
                Some("it conflicts with the branch".into())
            }
            Self::Conflict { .. } => Some(format!("it conflicts with the branch in {path_list}")),
            Self::PrivateConflict { .. } => Some(format!(
                "its changes to {path_list} depend on uncommitted work or --setup; sa-status --patch prints them"
            )),
            Self::GateFailed { summary } => Some(format!("the gate {summary}")),
        }
    }
}

/// A line of `--json`.
#[derive(Serialize)]
struct OutcomeSummary<'a> {
    id: RunId,
    name: Option<&'a str>,
    item: Option<&'a str>,
    outcome: &'static str,
    commit: Option<&'a str>,
    conflicts: &'a [String],
    error: Option<String>,
}

/// One line of the output. `record` is `None` for an unreadable run.
pub struct RunOutcome {
    pub run_id: RunId,
    pub record: Option<Record>,
    pub outcome: MergeOutcome,
}

impl RunOutcome {
    /// Prints the cause of a failure, unless the wait for the run has printed it.
    pub fn print_error(&self) {
        if let Some(record) = &self.record
            && record.state == RunState::Completed
            && let Some(error) = self.outcome.format_error()
        {
            print_diagnostic(format!("{} is not merged: {error}", record.format_label()));
        }
    }

    pub fn write_text(&self, stdout: &mut Stdout) -> Result<()> {
        let commit = self.outcome.get_commit().unwrap_or_default();
        writeln!(stdout, "{}\t{}\t{commit}", self.run_id, self.outcome.get_name())
    }

    pub fn write_json(&self, stdout: &mut Stdout) -> Result<()> {
        stdout.write_json_line(&OutcomeSummary {
            id: self.run_id,
            name: self.record.as_ref().and_then(|record| record.name.as_deref()),
            item: self.record.as_ref().and_then(|record| record.item.as_deref()),
            outcome: self.outcome.get_name(),
            commit: self.outcome.get_commit(),
            conflicts: self.outcome.get_conflicting_paths(),
            error: self.outcome.format_error(),
        })
    }
}
