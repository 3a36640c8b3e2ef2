//! Moves the branch to the longest series of commits that passes the gate.
//!
//! Each round starts from the branch as it is, and the branch moves by compare-and-swap. So the only state is in
//! git, and a concurrent or interrupted call needs no special case.

use std::collections::HashMap;

use sa_git::{BranchUpdate, CommitId};
use sa_store::{RunId, Store};

use crate::candidate::MergeCandidate;
use crate::error::MergeResult;
use crate::gate::{GateOutcome, MergeGate};
use crate::outcome::MergeOutcome;
use crate::series::{SeriesBuilder, SeriesCommit};
use crate::target::MergeTarget;

/// Returns the outcome of each of `candidates`.
pub fn merge_candidates(
    store: &Store,
    target: &MergeTarget,
    candidates: &[MergeCandidate],
    mut gate: Option<MergeGate>,
) -> MergeResult<HashMap<RunId, MergeOutcome>> {
    let identity = target.read_identity()?;
    let mut rejections = HashMap::new();
    loop {
        let tip = target.branch.read_tip();
        let start = tip.as_ref().unwrap_or(&target.onto);
        let series = SeriesBuilder::new(store, target, start).build_series(
            candidates,
            &rejections,
            &identity,
        )?;

        if let Some(gate) = &mut gate
            && let GateOutcome::Failed { summary } = check_series(gate, start, &series.commits)?
        {
            rejections.extend(bisect_series(target, gate, tip, &series.commits, summary)?);
            continue;
        }

        let new_tip = series.commits.last().map_or(start, |last| &last.commit);
        if tip.as_ref() == Some(new_tip)
            || target.branch.move_tip(tip.as_ref(), new_tip)? == BranchUpdate::Applied
        {
            return Ok(series.outcomes);
        }
    }
}

/// Returns the outcome of the last commit. If that is a failure, `start` has passed.
fn check_series(
    gate: &mut MergeGate,
    start: &CommitId,
    commits: &[SeriesCommit],
) -> MergeResult<GateOutcome> {
    let Some(last) = commits.last() else {
        gate.check_base(start)?;
        return Ok(GateOutcome::Passed);
    };
    let description = format!("all {} new commits", commits.len());
    // The commits may repair a base that fails, so that is checked only after a failure.
    if gate.check_commit(&last.commit, &description)? == GateOutcome::Passed {
        return Ok(GateOutcome::Passed);
    }
    gate.check_base(start)?;
    // The gate runs again only if it timed out and the base has raised the timeout.
    gate.check_commit(&last.commit, &description)
}

/// Finds a commit that fails while its parent passes, and moves the branch from `tip` to that parent.
/// `summary` is the failure of the last commit. Returns `None` if another process has moved the branch.
fn bisect_series(
    target: &MergeTarget,
    gate: &mut MergeGate,
    mut tip: Option<CommitId>,
    commits: &[SeriesCommit],
    mut summary: String,
) -> MergeResult<Option<(RunId, MergeOutcome)>> {
    let mut passing_count: usize = 0;
    let mut failing_count = commits.len();
    while passing_count + 1 < failing_count {
        let count = passing_count.midpoint(failing_count);
        let commit = &commits[count - 1].commit;
        let description = format!("{count} of {} new commits, to find a failure", commits.len());
        match gate.check_commit(commit, &description)? {
            GateOutcome::Failed { summary: new_summary } => {
                failing_count = count;
                summary = new_summary;
            }
            GateOutcome::Passed => {
                if target.branch.move_tip(tip.as_ref(), commit)? == BranchUpdate::Outdated {
                    return Ok(None);
                }
                passing_count = count;
                tip = Some(commit.clone());
            }
        }
    }
    Ok(Some((commits[passing_count].run_id, MergeOutcome::GateFailed { summary })))
}
