//! Keeps what a gate writes out of the patch.

use super::{filter_commands, handle, retention};
use crate::supervisor::context::AttemptContext;
use crate::supervisor::error::AttemptResult;

/// Calls `run_gate`, and then reverts its changes to the files of the worktree that git does not ignore.
pub fn run_and_revert_changes<T>(
    context: &mut AttemptContext,
    run_gate: impl FnOnce(&mut AttemptContext) -> AttemptResult<T>,
) -> AttemptResult<T> {
    let Some(worktree) = handle::find_worktree(context) else { return run_gate(context) };
    // The changes of another writer would be reverted too.
    if retention::find_possible_writer(context, worktree.get_root()).is_some() {
        return run_gate(context);
    }
    let snapshot = filter_commands::run_within_attempt(context, |run_git| {
        worktree.create_snapshot("Files before --gate", run_git)
    })?;
    // A file that the snapshot lacks would be deleted.
    if snapshot.add_error.is_some() {
        return run_gate(context);
    }

    let gate_result = run_gate(context);
    if gate_result.is_err() {
        // A gate that was interrupted may still be writing.
        sa_os::process::terminate_descendants();
    }
    let restore_result =
        filter_commands::run_with_capture_timeout(context, worktree.get_root(), |run_git| {
            snapshot.restore_files(run_git)
        });
    let gate_process = gate_result?;
    restore_result?;
    Ok(gate_process)
}
