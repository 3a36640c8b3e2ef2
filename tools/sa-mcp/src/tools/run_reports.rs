//! Rules that determine how a run appears in a tool result.

use sa_store::{PendingNotification, Record, Run, RunState, Store};

use super::context::ToolContext;

/// Returns the unreported usage and notices of `run`, and marks them as reported. The run of another
/// conversation keeps them. So does every run once the client has closed stdin and may not read the result.
pub fn take_own_notification(
    context: &ToolContext,
    run: &Run,
    record: &Record,
) -> PendingNotification {
    if !context.conversation.own_runs.is_own_run(record)
        || context.cancellation.is_interrupted()
        || is_capturing_worktree(run, record)
    {
        return PendingNotification::default();
    }
    run.get_notifications().take_pending_notification(record).unwrap_or_default()
}

/// Returns whether a write to the inbox of `run` may block for as long as git takes to commit its worktree.
pub fn is_capturing_worktree(run: &Run, record: &Record) -> bool {
    record.worktree.is_some()
        && record.state.is_live()
        && run.get_inbox().is_locked().unwrap_or(false)
}

/// Returns whether the run has ended and is a step of a chain whose answer is only the next step's input.
pub fn is_ended_intermediate_step(store: &Store, record: &Record) -> bool {
    !record.state.is_live()
        && store.get_run(record.id).get_notifications().is_suppressed(record).unwrap_or(false)
}

pub fn is_unsuccessful(record: &Record) -> bool {
    matches!(record.state, RunState::Failed | RunState::Stopped)
}
