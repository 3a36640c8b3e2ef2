//! Applies `--halt` to the output and the exit code of a wait.

use std::collections::HashSet;

use sa_runs::halt::{HaltOutcome, HaltPolicy, HaltTiming};
use sa_store::{Record, RunId, RunState};

use crate::render::quantity::format_count;

pub(super) struct HaltReport {
    policy: HaltPolicy,
    /// The runs with the policy's outcome. With `now`, only those up to its limit.
    matching_ids: HashSet<RunId>,
    stopped_count: usize,
}

impl HaltReport {
    pub fn new(policy: HaltPolicy) -> Self {
        Self { policy, matching_ids: HashSet::new(), stopped_count: 0 }
    }

    pub fn add_ended_run(&mut self, record: &Record) {
        self.stopped_count += usize::from(record.state == RunState::Stopped);
        let is_surplus = self.policy.timing == HaltTiming::Now && self.is_halted();
        if self.policy.matches_outcome(record) && !is_surplus {
            self.matching_ids.insert(record.id);
        }
    }

    /// With `success`, only the results that count toward the limit are printed.
    pub fn is_omitted(&self, record: &Record) -> bool {
        self.policy.outcome == HaltOutcome::Success && !self.matching_ids.contains(&record.id)
    }

    /// Returns whether the fan-out has succeeded, regardless of the outcome of its other runs.
    pub fn has_succeeded(&self) -> bool {
        self.policy.outcome == HaltOutcome::Success && self.is_halted()
    }

    /// Returns one line about all stopped runs, if there are any.
    pub fn format_summary(&self) -> Option<String> {
        if self.stopped_count == 0 {
            return None;
        }
        let summary = format!("{} stopped", format_count(self.stopped_count, "run"));
        Some(if self.is_halted() { format!("--halt {}: {summary}", self.policy) } else { summary })
    }

    fn is_halted(&self) -> bool {
        self.policy.is_limit_reached(self.matching_ids.len())
    }
}
