//! Decides whether a commit passes `--gate`, and runs the gate at most once for each.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use sa_cli::print_diagnostic;
use sa_git::CommitId;

use crate::error::{MergeError, MergeResult};
use crate::gate_runner::GateRunner;
use crate::process::ProcessOutcome;

/// A patch can make the gate hang. Only the base, which has none, shows how long the gate needs.
const MIN_TIMEOUT: Duration = Duration::from_mins(30);
const TIMEOUT_PER_BASE_DURATION: u32 = 10;

#[derive(PartialEq)]
pub enum GateOutcome {
    Passed,
    Failed { summary: String },
}

pub struct MergeGate<'a> {
    runner: GateRunner<'a>,
    timeout: Duration,
    outcomes: HashMap<CommitId, ProcessOutcome>,
}

impl<'a> MergeGate<'a> {
    pub fn new(runner: GateRunner<'a>) -> Self {
        Self { runner, timeout: MIN_TIMEOUT, outcomes: HashMap::new() }
    }

    /// `description` names `commit` in the progress on a terminal.
    pub fn check_commit(
        &mut self,
        commit: &CommitId,
        description: &str,
    ) -> MergeResult<GateOutcome> {
        self.run_gate(commit, description, Some(self.timeout))
    }

    /// Fails unless `base` passes.
    pub fn check_base(&mut self, base: &CommitId) -> MergeResult<()> {
        let started_at = Instant::now();
        if let GateOutcome::Failed { summary } = self.run_gate(base, "the base", None)? {
            return Err(MergeError::BaseFailsGate { commit: base.clone(), summary });
        }

        let timeout = started_at.elapsed() * TIMEOUT_PER_BASE_DURATION;
        if timeout > self.timeout {
            self.timeout = timeout;
            self.outcomes.retain(|_, outcome| !matches!(outcome, ProcessOutcome::TimedOut { .. }));
        }
        Ok(())
    }

    fn run_gate(
        &mut self,
        commit: &CommitId,
        description: &str,
        timeout: Option<Duration>,
    ) -> MergeResult<GateOutcome> {
        if !self.outcomes.contains_key(commit) {
            if io::stderr().is_terminal() {
                print_diagnostic(format!("running the gate on {description}"));
            }
            self.outcomes.insert(commit.clone(), self.runner.run_gate(commit, timeout)?);
        }
        match self.outcomes[commit].format_failure() {
            Some(summary) => Ok(GateOutcome::Failed { summary }),
            None => Ok(GateOutcome::Passed),
        }
    }
}
