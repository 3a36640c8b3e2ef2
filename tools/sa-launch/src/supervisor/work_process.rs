//! Starts the process that does a run's work, on this host or through the launcher of `--via`.

use sa_os::child::{ChildInput, PipedChild};
use sa_os::command::CommandSpec;
use sa_os::unattended::configure_unattended;
use sa_store::{FailureReason, RunKind};

use super::context::AttemptContext;
use super::error::AttemptResult;
use super::remote;
use super::sandbox::DirectoryAccess;

/// Starts `command`. Its stdin is `task` followed by end of file, or stays open for an agent if `task` is `None`.
pub fn spawn_work_process(
    context: &mut AttemptContext,
    mut command: CommandSpec,
    task: Option<Vec<u8>>,
) -> AttemptResult<PipedChild> {
    if matches!(context.recorder.get_record().kind, RunKind::Agent | RunKind::External) {
        configure_unattended(&mut command);
    }
    if let Some(launcher) = &context.request.launcher {
        // Only the variables that `command` sets reach the remote host.
        context.environment.configure_item(&mut command);
        return remote::spawn_remote_process(context, launcher, &command, task.as_deref());
    }
    context.environment.configure_command(&mut command);
    apply_sandbox(context, &mut command)?;
    let input = task.map_or(ChildInput::Interactive, ChildInput::from_bytes);
    context.environment.spawn_child(&command, input, FailureReason::Launch, &mut context.event_loop)
}

/// An agent stays outside the sandbox and starts its commands there. A command or an external CLI is inside.
fn apply_sandbox(context: &mut AttemptContext, command: &mut CommandSpec) -> AttemptResult<()> {
    let AttemptContext { sandboxes, environment, recorder, .. } = context;
    match recorder.get_record().kind {
        RunKind::Agent => {
            if let Some(sandbox) = sandboxes.get_agent_sandbox() {
                sandbox.configure_agent(command);
            }
        }
        RunKind::Command | RunKind::External => {
            if let Some(sandbox) =
                sandboxes.open_sandbox(DirectoryAccess::ReadWrite, environment, recorder)?
            {
                sandbox.wrap_command(command);
            }
        }
        // The engine runs no command itself.
        RunKind::Workflow => {}
    }
    Ok(())
}
