//! A run that an invocation started or reused.

use std::collections::HashSet;
use std::ops::Deref;

use sa_store::{AttemptId, GcLease, OutputFile, Request, RunId};

#[derive(Default)]
pub struct SubmittedRuns {
    /// The new and the reused runs, in input order.
    pub runs: Vec<SubmittedRun>,
    /// What `--key` has decided. It is printed only if the launch succeeds.
    pub notices: Vec<String>,
    /// Protects the reused runs until they have been reported.
    pub gc_lease: Option<GcLease>,
    /// `--unique` skipped a run whose `-o` file the caller waits for.
    pub has_unwritten_output: bool,
    pub features: RunFeatures,
}

/// The options that affect the wait, if any of the runs has them.
#[derive(Clone, Copy, Default)]
pub struct RunFeatures {
    pub has_end_hook: bool,
    pub has_intercom: bool,
}

impl RunFeatures {
    pub fn add_request(&mut self, request: &Request) {
        self.has_end_hook |= request.hooks.on_end.is_some();
        self.has_intercom |= request.intercom;
    }
}

impl Deref for SubmittedRuns {
    type Target = [SubmittedRun];

    fn deref(&self) -> &Self::Target {
        &self.runs
    }
}

pub struct SubmittedRun {
    pub run_id: RunId,
    /// The attempt that this invocation starts. `None` for an existing run, whose supervisor does not write `output`.
    pub started_attempt_id: Option<AttemptId>,
    /// The `-o` file of this invocation.
    pub output: Option<OutputFile>,
}

impl SubmittedRun {
    pub fn new_started(attempt_id: AttemptId, output: Option<OutputFile>) -> Self {
        Self { run_id: attempt_id.run_id, started_attempt_id: Some(attempt_id), output }
    }

    pub fn new_reused(run_id: RunId, output: Option<OutputFile>) -> Self {
        Self { run_id, started_attempt_id: None, output }
    }
}

pub fn collect_run_ids(runs: &[SubmittedRun]) -> Vec<RunId> {
    runs.iter().map(|run| run.run_id).collect()
}

/// Returns the distinct runs that existed before the invocation.
pub fn collect_reused_ids(runs: &[SubmittedRun]) -> Vec<RunId> {
    let mut seen_ids = HashSet::new();
    let mut reused_ids = Vec::new();
    // A run that the invocation starts precedes the items that repeat its key.
    for run in runs {
        if seen_ids.insert(run.run_id) && run.started_attempt_id.is_none() {
            reused_ids.push(run.run_id);
        }
    }
    reused_ids
}
