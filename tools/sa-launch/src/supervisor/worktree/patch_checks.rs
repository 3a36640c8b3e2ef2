//! Applies `--protect-path` and `--require-changes` to the files of a patch.

use std::path::PathBuf;

use sa_git::ChangedFile;
use sa_store::WorktreeRequest;

use crate::protected_paths::ProtectedPaths;
use crate::supervisor::error::{PatchViolation, WorktreeError};

/// Returns the first check of `request` that a patch with `changed_files` fails.
pub fn find_violation(
    request: &WorktreeRequest,
    changed_files: &[ChangedFile],
) -> Result<Option<PatchViolation>, WorktreeError> {
    let Some(checks) = &request.checks else { return Ok(None) };
    if checks.requires_changes && changed_files.is_empty() {
        return Ok(Some(PatchViolation::NoChanges));
    }

    let protected_paths =
        ProtectedPaths::from_patterns(&checks.protected_paths, &request.subdirectory)?;
    let mut paths: Vec<PathBuf> = changed_files.iter().map(|file| file.path.clone()).collect();
    paths.retain(|path| protected_paths.is_protected(path));
    Ok((!paths.is_empty()).then_some(PatchViolation::ProtectedPaths { paths }))
}
