//! Saves the changes in a worktree as a ref and a patch, and removes the worktree if that loses nothing.

use sa_git::{CommitId, SearchPathRedirects, Snapshot, Worktree};

use super::cache::WorktreeCache;
use super::{filter_commands, handle, patch_checks, retention};
use crate::supervisor::context::AttemptContext;
use crate::supervisor::error::{AttemptResult, WorktreeError};

/// Captures the worktree of an attempt that has started, whatever its result.
pub fn capture_worktree(context: &mut AttemptContext) -> AttemptResult<()> {
    let run = context.run;
    let Some(request) = &context.request.worktree else { return Ok(()) };
    let Some(worktree) = handle::find_worktree(context) else { return Ok(()) };
    let record = context.recorder.get_record();
    let Some(mut worktree_record) = record.worktree.clone() else { return Ok(()) };
    if record.started_at.is_none() || !context.environment.is_in_worktree() {
        return Ok(());
    }
    // `--on-end` runs after the removal of the worktree.
    context.environment.set_search_paths(SearchPathRedirects::default());

    let snapshot = create_final_snapshot(context, &worktree)?;
    let previous_commits = handle::read_commits_or_base(&worktree, &worktree_record);
    let recovered_work = worktree.recover_work(&snapshot, &previous_commits.base);
    let tip =
        recovered_work.as_ref().map_or(&snapshot.commit, |recovered_work| &recovered_work.tip);

    let git_ref = sa_git::format_run_ref(run.get_id());
    let public_base = CommitId::from_stored(&worktree_record.base);
    let saved_work = worktree
        .save_work(&previous_commits, tip, &git_ref, &public_base)
        .map_err(WorktreeError::Capture)?;
    if !saved_work.omitted_paths.is_empty() {
        context.recorder.log_diagnostic(&format!(
            "the patch has changes that {git_ref} lacks, because they depend on uncommitted work or --setup: {}",
            saved_work.omitted_paths.join(", ")
        ));
    }
    worktree_record.git_ref = Some(git_ref);
    // An attempt without changes publishes nothing, so the ref still lacks the same files.
    if *tip != previous_commits.result {
        worktree_record.omitted_paths = saved_work.omitted_paths;
    }

    let patch_result = context.event_loop.retry_while_exhausted(|| {
        worktree.stream_patch(&saved_work.commits, |patch| run.get_output().save_patch(patch))
    })?;
    let patch_checksum = patch_result.map_err(WorktreeError::Capture)?;
    worktree_record.patch_checksum = Some(patch_checksum);
    worktree_record.patch_stats = run.get_output().read_patch_stats(patch_checksum).ok();

    let mut changed_files = Vec::new();
    if request.checks.is_some() || !request.cache_directories.is_empty() {
        changed_files = worktree
            .list_changed_files(&saved_work.commits.base, tip)
            .map_err(WorktreeError::Capture)?;
    }
    // A background process may have written files since the checks before the gate.
    let check_result = match patch_checks::find_violation(request, &changed_files)? {
        Some(violation) => Err(violation.into()),
        None => Ok(()),
    };

    let retention_reason = retention::find_uncaptured_work(snapshot.add_error, recovered_work)
        .or_else(|| retention::find_possible_writer(context, worktree.get_root()));
    if let Some(reason) = retention_reason {
        context.recorder.log_diagnostic(&format!("keeping the worktree, because {reason}"));
        context.recorder.get_record_mut().worktree = Some(worktree_record);
        return check_result;
    }

    // The ref and the patch must be in the record, on disk, before the files are deleted.
    worktree_record.path = None;
    context.recorder.get_record_mut().worktree = Some(worktree_record);
    context.recorder.save_record_durably(&mut context.event_loop)?;
    match WorktreeCache::find_for_run(run, &worktree, request) {
        Some(cache) => cache.release_slot(&changed_files),
        None => worktree.remove_files(),
    }
    handle::compact_repository(&worktree, &public_base);
    check_result
}

fn create_final_snapshot(
    context: &mut AttemptContext,
    worktree: &Worktree,
) -> AttemptResult<Snapshot> {
    let message = format!("Work of run {}", context.run.get_id());
    let snapshot =
        filter_commands::run_with_capture_timeout(context, worktree.get_root(), |run_git| {
            worktree.create_snapshot(&message, run_git)
        })?;
    match snapshot {
        Snapshot { is_add_aborted: true, add_error: Some(error), .. } => {
            Err(WorktreeError::Capture(error).into())
        }
        snapshot => Ok(snapshot),
    }
}
