//! Inspects the changes in a worktree after the work and before its gate.

use super::cache::WorktreeCache;
use super::{filter_commands, handle, patch_checks};
use crate::supervisor::context::AttemptContext;
use crate::supervisor::error::{AttemptResult, PatchViolation, WorktreeError};

/// Returns the patch check that the files fail. If there is none, the worktree is ready for the gate.
pub fn inspect_changes(context: &mut AttemptContext) -> AttemptResult<Option<PatchViolation>> {
    let Some(request) = &context.request.worktree else { return Ok(None) };
    let has_cached_gate = context.request.gate.is_some() && !request.cache_directories.is_empty();
    if request.checks.is_none() && !has_cached_gate {
        return Ok(None);
    }
    let Some(worktree) = handle::find_worktree(context) else { return Ok(None) };
    let Some(record) = &context.recorder.get_record().worktree else { return Ok(None) };

    let base = handle::read_commits_or_base(&worktree, record).base;
    let snapshot = filter_commands::run_within_attempt(context, |run_git| {
        worktree.create_snapshot("Files before the checks", run_git)
    })?;
    let changed_files =
        worktree.list_changed_files(&base, &snapshot.commit).map_err(WorktreeError::Git)?;

    let violation = patch_checks::find_violation(request, &changed_files)?;
    if let Some(violation) = &violation {
        context.recorder.log_diagnostic(&violation.to_string());
    } else if has_cached_gate
        && let Some(cache) = WorktreeCache::find_for_run(context.run, &worktree, request)
    {
        cache.prepare_gate(&changed_files)?;
    }
    Ok(violation)
}
