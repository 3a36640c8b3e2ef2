//! Prints the patch of a worktree run.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use sa_cli::{Error, Result, print_diagnostic};
use sa_git::Checkout;
use sa_store::{FailureReason, Record, Run};

use crate::printer::Printer;

/// The reason that a run has no patch. The message follows the run's label.
#[derive(Debug, thiserror::Error)]
enum MissingPatch {
    #[error("has no worktree, so no patch; launch it with --worktree")]
    NoWorktree,
    #[error("is still live, so its work is not captured yet; wait for it with sa-wait")]
    RunIsLive,
    #[error("has work that is not captured, in {}", .0.display())]
    NotCaptured(PathBuf),
    #[error("ended before its worktree was created, so it has no patch")]
    WorktreeNotCreated,
}

pub fn print_patch(printer: &mut Printer, run: &Run, record: &Record) -> Result<()> {
    let build_error =
        |reason: MissingPatch| Error::new_usage(format!("{} {reason}", record.format_label()));
    if record.worktree.is_none() && run.read_request()?.worktree.is_none() {
        return Err(build_error(MissingPatch::NoWorktree));
    }
    // A patch in the record of a live run is from an earlier attempt.
    if record.state.is_live() {
        return Err(build_error(MissingPatch::RunIsLive));
    }

    let patch = run.get_output().open_patch(record)?;
    if let Some(worktree_path) =
        record.worktree.as_ref().and_then(|worktree| worktree.path.as_ref())
    {
        // If this attempt was lost or its capture failed, the patch is from an earlier attempt too.
        let is_stale = matches!(
            record.get_failure_reason(),
            Some(FailureReason::Lost | FailureReason::Worktree)
        );
        if patch.is_none() || is_stale {
            return Err(build_error(MissingPatch::NotCaptured(worktree_path.clone())));
        }
        print_diagnostic(format!("the patch may lack work that is in {}", worktree_path.display()));
    }
    let patch = patch.ok_or_else(|| build_error(MissingPatch::WorktreeNotCreated))?;

    warn_if_partly_applicable(run, record)?;
    printer.stdout.write_content(BufReader::new(patch))
}

/// In a subdirectory, `git apply` silently skips the files outside it, and exits 0.
fn warn_if_partly_applicable(run: &Run, record: &Record) -> Result<()> {
    let prefix = Checkout::new(Path::new(".")).read_prefix().unwrap_or_default();
    if !prefix.is_empty()
        && let Some(patch) = run.get_output().open_patch(record)?
        && has_path_outside(patch, &prefix).map_err(|error| {
            Error::from_io(format!("read the patch of run {}", record.id), error)
        })?
    {
        print_diagnostic(
            "the patch has files outside this directory, which git apply skips here; apply it at the root of the checkout",
        );
    }
    Ok(())
}

fn has_path_outside(patch: impl Read, prefix: &[u8]) -> io::Result<bool> {
    for line in BufReader::new(patch).split(b'\n') {
        let line = line?;
        let Some(paths) = line.strip_prefix(b"diff --git ") else { continue };
        // Skips `a/`, and the quote that may precede it.
        let old_path = paths.splitn(2, |&byte| byte == b'/').last().unwrap_or_default();
        if !old_path.starts_with(prefix) {
            return Ok(true);
        }
    }
    Ok(false)
}
