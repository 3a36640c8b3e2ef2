//! Finds the repositories inside a worktree whose content would be lost with it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::command::{GitContext, split_fields};
use crate::error::Result;
use crate::id::CommitId;
use crate::snapshot::Snapshot;

/// The index mode of a submodule or nested repository.
const GITLINK_MODE: &[u8] = b"160000";

/// Returns the path of a submodule or nested repository in `snapshot` that has work which `base` lacks.
pub(crate) fn find_changed_repository(
    snapshot: &Snapshot,
    base: &CommitId,
) -> Result<Option<String>> {
    let context = &snapshot.index.context;
    let entries = context.run_command("ls-files", &["--stage", "-z"])?;
    for entry in split_fields(&entries).filter(|entry| entry.starts_with(GITLINK_MODE)) {
        let Some(path) = entry.splitn(2, |&byte| byte == b'\t').nth(1) else { continue };
        let directory = context.get_directory().join(OsStr::from_bytes(path));
        if !directory.read_dir().is_ok_and(|mut files| files.next().is_some()) {
            continue;
        }

        // The agent can write the config of this repository, and `git status` runs its filters.
        let nested_context = GitContext::new(&directory)
            .with_variable("GIT_DIR", directory.join(".git"))
            .with_confinement(context.get_confinement());
        let path = String::from_utf8_lossy(path).into_owned();
        let base_commit = context.read_text("rev-parse", &["--verify", &format!("{base}:{path}")]);
        if !base_commit.is_ok_and(|base_commit| is_unchanged(&nested_context, &base_commit)) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Whether the repository of `context` has no uncommitted file, and no commit or stash beyond `base_commit` and
/// its remotes.
fn is_unchanged(context: &GitContext, base_commit: &str) -> bool {
    let status_arguments = ["--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
    let commit_arguments = [
        "-1",
        "HEAD",
        "--branches",
        "--glob=refs/stas[h]",
        "--not",
        "--remotes",
        base_commit,
        "--",
    ];

    context.run_command("status", &status_arguments).is_ok_and(|changes| changes.is_empty())
        && context
            .run_command("rev-list", &commit_arguments)
            .is_ok_and(|commits| commits.is_empty())
}
