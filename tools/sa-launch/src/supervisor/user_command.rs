//! Runs a process to its exit and keeps the end of its output: `--setup`, `--gate`, `--on-start` and git's checkout.

use std::time::Instant;

use sa_os::child::{ChildInput, PipedChild};
use sa_os::output_tail::collect_output_tail;
use sa_store::{Activity, FailureReason};

use super::context::AttemptContext;
use super::environment::UserCommandKind;
use super::error::AttemptResult;
use super::sandbox::DirectoryAccess;

/// A process that has exited, or was killed at its deadline.
pub struct FinishedProcess {
    pub child: PipedChild,
    /// The end of its interleaved stdout and stderr.
    pub output_tail: String,
}

impl FinishedProcess {
    /// Returns the exit status, followed by the last lines of the output.
    pub fn format_summary(&self) -> String {
        self.child.format_status_with_output(&self.output_tail)
    }
}

/// Runs the shell command `script` until it exits or `deadline` passes, and logs its result.
pub fn run_user_command(
    context: &mut AttemptContext,
    kind: UserCommandKind,
    script: &str,
    input: ChildInput,
    deadline: Option<Instant>,
) -> AttemptResult<FinishedProcess> {
    let name = kind.as_str();
    match kind {
        UserCommandKind::Gate => context.recorder.set_activity(Activity::Gate),
        _ => context.recorder.describe_activity(name),
    }
    let failure_reason = match kind {
        UserCommandKind::Gate => FailureReason::Gate,
        UserCommandKind::Setup => FailureReason::Worktree,
        UserCommandKind::OnStart | UserCommandKind::OnAsk | UserCommandKind::OnEnd => {
            FailureReason::Launch
        }
    };

    let mut command = context.environment.build_user_command(kind, script);
    let AttemptContext { sandboxes, environment, recorder, .. } = context;
    if matches!(kind, UserCommandKind::Gate)
        && let Some(sandbox) =
            sandboxes.open_sandbox(DirectoryAccess::ReadWrite, environment, recorder)?
    {
        sandbox.wrap_command(&mut command);
    }
    let mut child = context.environment.spawn_child(
        &command,
        input,
        failure_reason,
        &mut context.event_loop,
    )?;
    if matches!(kind, UserCommandKind::Gate) {
        child.enable_stdout_drain();
    }
    let process = wait_for_exit(context, child, deadline)?;

    context.recorder.clear_activity();
    let log_text = format!("{name} {}\n{}", process.child.format_status(), process.output_tail);
    context.recorder.log_diagnostic(log_text.trim_end());
    Ok(process)
}

/// Waits for `child`. It is killed at `deadline`, and terminated if the attempt ends first.
pub fn wait_for_exit(
    context: &mut AttemptContext,
    mut child: PipedChild,
    deadline: Option<Instant>,
) -> AttemptResult<FinishedProcess> {
    let mut output_tail = Vec::new();
    let result = child.wait_until(deadline, |child, deadline| {
        context.process_events(Some(child), deadline)?;
        collect_output_tail(child, &mut output_tail);
        Ok(())
    });
    if let Err(error) = result {
        child.terminate_group();
        return Err(error);
    }
    Ok(FinishedProcess {
        child,
        output_tail: String::from_utf8_lossy(&output_tail).trim().to_owned(),
    })
}
