//! The counts that `--verbose` prints.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use sa_cli::render::quantity::{format_count, format_size};

/// Why a pass did not delete a run that it considered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum KeepReason {
    #[strum(to_string = "live")]
    Live,
    #[strum(to_string = "too recent")]
    Recent,
    #[strum(to_string = "within --keep")]
    KeepCount,
    #[strum(to_string = "pinned")]
    Pinned,
    #[strum(to_string = "needed by a live run or a waiter")]
    InUse,
    #[strum(to_string = "in a workflow that is kept")]
    Workflow,
    #[strum(to_string = "with uncaptured changes")]
    UncapturedWorktree,
    #[strum(to_string = "with an unfinished job")]
    UnfinishedJob,
    #[strum(to_string = "after an error")]
    Error,
    #[strum(to_string = "left for the next pass")]
    Postponed,
}

/// Displays as `kept 3: 1 live, 2 pinned`.
#[derive(Default)]
pub struct KeptRuns(BTreeMap<KeepReason, usize>);

impl KeptRuns {
    pub fn add_runs(&mut self, reason: KeepReason, run_count: usize) {
        if run_count > 0 {
            *self.0.entry(reason).or_default() += run_count;
        }
    }
}

impl Display for KeptRuns {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "kept {}", self.0.values().sum::<usize>())?;
        for (index, (reason, run_count)) in self.0.iter().enumerate() {
            let separator = if index == 0 { ':' } else { ',' };
            write!(formatter, "{separator} {run_count} {reason}")?;
        }
        Ok(())
    }
}

/// The runs that have been deleted, or in a dry run would have been.
#[derive(Default)]
pub struct DeletedRuns {
    run_count: usize,
    byte_count: u64,
}

impl DeletedRuns {
    pub fn add_run(&mut self, byte_count: u64) {
        self.run_count += 1;
        self.byte_count += byte_count;
    }

    pub fn format_totals(&self) -> String {
        format!(
            "deleted {}, freed {}",
            format_count(self.run_count, "run"),
            format_size(self.byte_count)
        )
    }

    pub fn format_dry_run_totals(&self) -> String {
        format!(
            "would delete {} and free {}",
            format_count(self.run_count, "run"),
            format_size(self.byte_count)
        )
    }
}
