//! `--via`: runs the work on a remote host through a launcher such as ssh or srun. `launcher.sh` is the remote end.

mod arguments;
mod success_marker;

use std::time::{Duration, Instant};

use sa_os::child::{ChildInput, PipedChild};
use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_os::ownership::ProcessOwnership;
use sa_store::{FailureReason, LogEntryKind, MessageId, RemoteLauncher, RunKind};

use self::arguments::RemoteInvocation;
pub use self::success_marker::SuccessMarker;
use super::context::AttemptContext;
use super::error::{AttemptResult, LaunchError};

/// Covers the grace period of `launcher.sh`, its SIGTERM and its SIGKILL.
const REMOTE_EXIT_TIMEOUT: Duration = Duration::from_secs(8);
/// The limit for a line that the launcher prints before it runs its arguments.
const MAX_BANNER_LINE_BYTES: usize = 1 << 20;

/// Starts `work_command` through `launcher`, and returns when it is about to run on the remote host.
/// `task` is its whole stdin; with `None`, stdin is passed through.
pub fn spawn_remote_process(
    context: &mut AttemptContext,
    launcher: &RemoteLauncher,
    work_command: &CommandSpec,
    task: Option<&[u8]>,
) -> AttemptResult<PipedChild> {
    let launcher_name = &launcher.command[0];
    let mut command = CommandSpec::new(launcher_name, EnvironmentPolicy::Inherit);
    command.add_args(&launcher.command[1..]);
    // Other runs may use a connection that the launcher opens. `launcher.sh` reverts this for the work.
    command.set_ownership(ProcessOwnership::Shared);
    context.environment.configure_command(&mut command);

    let start_marker = format!("{}-{}", context.run.get_id(), MessageId::generate_random());
    let invocation = RemoteInvocation {
        run: context.run,
        work_command,
        is_agent: context.recorder.get_record().kind == RunKind::Agent,
        working_directory: context.environment.get_working_directory(),
        search_path: &command.get_search_path(),
        task_bytes: task.map(<[u8]>::len),
        start_marker: &start_marker,
    };
    let remote_arguments = invocation.to_args();
    if launcher.uses_shell {
        command.add_arg(arguments::join_for_shell(&remote_arguments));
    } else {
        command.add_args(remote_arguments);
    }

    // The launcher's stdin stays open even after a task, because its end terminates the remote command.
    let input = ChildInput::Interactive;
    let mut child = context.environment.spawn_child(
        &command,
        input,
        FailureReason::Launch,
        &mut context.event_loop,
    )?;
    context.recorder.describe_activity(&format!("waiting for {launcher_name}"));
    let start_result = context.with_timer_paused(|context| {
        wait_for_start_marker(context, &mut child, launcher_name, &start_marker)
    });
    if start_result.is_err() && child.is_running() {
        child.terminate_group();
    }
    start_result?;
    context.recorder.clear_activity();

    // `launcher.sh` reads one line before it starts the command.
    child.send_input(b"\n");
    child.send_input(task.unwrap_or_default());
    Ok(child)
}

/// Waits while the launcher is queued. Its stdout before `start_marker`, such as a login banner, goes to the log.
fn wait_for_start_marker(
    context: &mut AttemptContext,
    child: &mut PipedChild,
    launcher_name: &str,
    start_marker: &str,
) -> AttemptResult<()> {
    let launcher = launcher_name.to_owned();
    loop {
        context.process_events(Some(child), None)?;
        context.recorder.log_stderr(child);
        if child.has_exited() {
            return Err(LaunchError::LauncherExited {
                launcher,
                summary: child.format_exit_summary(),
            }
            .into());
        }
        if child.stdout.len() > MAX_BANNER_LINE_BYTES {
            return Err(LaunchError::LauncherLineTooLong {
                launcher,
                max_bytes: MAX_BANNER_LINE_BYTES,
            }
            .into());
        }

        let Some(last_newline) = memchr::memrchr(b'\n', &child.stdout) else { continue };
        let lines = String::from_utf8_lossy_owned(child.stdout.drain(..=last_newline).collect());
        let (banner, after_marker) = lines.split_once(start_marker).unwrap_or((&lines, ""));
        if !banner.is_empty() {
            context.recorder.log_text(LogEntryKind::Stderr, banner);
        }
        // A terminal translates the newline after the marker to CR LF.
        if after_marker.starts_with('\r') {
            return Err(LaunchError::LauncherAllocatesTerminal { launcher }.into());
        }
        if after_marker.starts_with('\n') {
            return Ok(());
        }
    }
}

/// If `child` is a launcher, closes its stdin so that `launcher.sh` terminates the work, and waits for that.
/// A signal would terminate only the launcher. Further stdout is discarded.
pub fn terminate_remote_process(context: &mut AttemptContext, child: &mut PipedChild) {
    if context.request.launcher.is_none() {
        return;
    }
    let deadline = Instant::now() + REMOTE_EXIT_TIMEOUT;
    let buffered_bytes = child.stdout.len();
    child.close_input();
    while !child.has_exited() && Instant::now() < deadline {
        context.poll_children(Some(child), Some(deadline));
        context.recorder.log_stderr(child);
        child.stdout.truncate(buffered_bytes);
    }
}
