//! Runs a git operation while the supervisor polls its commands, because the user's filters can hang.

use std::io;
use std::path::Path;
use std::process::Output;
use std::time::{Duration, Instant};

use sa_git::{FilterCommandRunner, GitError};
use sa_os::Signal;
use sa_os::child::{ChildInput, PipedChild};
use sa_os::command::CommandSpec;

use crate::supervisor::context::AttemptContext;
use crate::supervisor::error::{AttemptError, AttemptResult, WorktreeError};

/// The limit for a capture in a run without `--timeout`.
const DEFAULT_CAPTURE_TIMEOUT: Duration = Duration::from_mins(30);
/// The minimum limit for a capture, and the time that it may continue after a stop.
const CAPTURE_GRACE_PERIOD: Duration = Duration::from_secs(20);

/// Runs `operation` as a part of the attempt, so that a stop or `--timeout` ends it.
pub fn run_within_attempt<T>(
    context: &mut AttemptContext,
    operation: impl FnOnce(FilterCommandRunner) -> Result<T, GitError>,
) -> AttemptResult<T> {
    let result = run_with_polling(operation, |git| context.process_events(Some(git), None))?;
    Ok(result.map_err(WorktreeError::Git)?)
}

/// Runs `operation` even after a timeout or a stop, under a limit of its own.
pub fn run_with_capture_timeout<T>(
    context: &mut AttemptContext,
    worktree_path: &Path,
    operation: impl FnOnce(FilterCommandRunner) -> Result<T, GitError>,
) -> AttemptResult<T> {
    let timeout =
        context.request.limits.timeout.unwrap_or(DEFAULT_CAPTURE_TIMEOUT).max(CAPTURE_GRACE_PERIOD);
    let mut deadline = Instant::now() + timeout;

    let poll_git = |git: &mut PipedChild| {
        let now = Instant::now();
        if context.event_loop.get_stop_cause().is_some() {
            deadline = deadline.min(now + CAPTURE_GRACE_PERIOD);
        }
        if now < deadline {
            context.poll_children(Some(git), Some(deadline));
            return Ok(());
        }
        context.recorder.log_diagnostic("keeping the worktree, because git timed out");
        context.event_loop.check_stop()?;
        Err(WorktreeError::CaptureTimeout { timeout, worktree_path: worktree_path.to_owned() }
            .into())
    };
    Ok(run_with_polling(operation, poll_git)?.map_err(WorktreeError::Capture)?)
}

/// `poll_git` is called repeatedly while a git command runs. An error from it kills the command and is returned.
pub fn run_with_polling<T>(
    operation: impl FnOnce(FilterCommandRunner) -> T,
    mut poll_git: impl FnMut(&mut PipedChild) -> AttemptResult<()>,
) -> AttemptResult<T> {
    let mut poll_error: Option<AttemptError> = None;
    let mut run_git = |command: &CommandSpec| {
        // sa-git continues after a failed `git add`, so later commands must fail too.
        if poll_error.is_some() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let mut git = PipedChild::spawn_command(command, &mut ChildInput::Empty)?;
        loop {
            if let Some(status) = git.get_status() {
                return Ok(Output { status, stdout: git.stdout, stderr: git.stderr });
            }
            if let Err(error) = poll_git(&mut git) {
                git.send_signal(Signal::KILL);
                poll_error = Some(error);
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
    };

    let result = operation(&mut run_git);
    poll_error.map_or(Ok(result), Err)
}
