//! Serializes the `edit` and `write` calls of all agents on one file, with `flock` on the file itself.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::control::Controller;
use crate::tools::error::{FileError, ToolError};

const LOCK_TIMEOUT: Duration = Duration::from_mins(1);
const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// Locks the writable file at `canonical_path` until the result is dropped. `path` is its name in errors.
pub fn lock_file(
    canonical_path: &Path,
    path: &str,
    controller: &mut Controller,
) -> Result<File, ToolError> {
    let wrap_error = |source| ToolError::Write { path: path.to_owned(), source };
    let deadline = Instant::now() + LOCK_TIMEOUT;
    loop {
        if let Some(file) = try_lock_file(canonical_path).map_err(wrap_error)? {
            return Ok(file);
        }
        if Instant::now() >= deadline {
            return Err(wrap_error(FileError::LockTimeout { timeout: LOCK_TIMEOUT }));
        }
        controller.sleep_for(LOCK_RETRY_INTERVAL)?;
    }
}

/// Returns `None` if another process holds the lock or has just replaced the file.
fn try_lock_file(path: &Path) -> Result<Option<File>, FileError> {
    // A rename checks neither the type nor the permissions of the file that it replaces.
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.permissions().readonly() {
        return Err(FileError::NotWritable);
    }

    // NFS requires write access for an exclusive lock. A running executable allows only read access.
    let file = File::options().write(true).open(path).or_else(|_| File::open(path))?;
    // Any other error means that the file system has no locks, which must not prevent the change.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Ok(None);
    }

    let locked_metadata = file.metadata()?;
    let current_metadata = path.metadata()?;
    let is_current = locked_metadata.dev() == current_metadata.dev()
        && locked_metadata.ino() == current_metadata.ino();
    Ok(is_current.then_some(file))
}
