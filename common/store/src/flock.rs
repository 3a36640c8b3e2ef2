//! `flock` operations, with errors that name the path.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

// Called as `FileExt::method(file)`, because std's inherent methods shadow those of fs2.
use fs2::FileExt;

use crate::error::{IoResultExt, LOCK_OPERATION, Result};

pub(crate) fn lock_exclusive(file: &File, path: &Path) -> Result<()> {
    FileExt::lock_exclusive(file).with_context(LOCK_OPERATION, path)
}

pub(crate) fn lock_shared(file: &File, path: &Path) -> Result<()> {
    FileExt::lock_shared(file).with_context(LOCK_OPERATION, path)
}

/// Returns false if another process holds a lock on `file`.
pub(crate) fn try_lock_exclusive(file: &File, path: &Path) -> Result<bool> {
    match FileExt::try_lock_exclusive(file) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        Err(error) => Err(error).with_context(LOCK_OPERATION, path),
    }
}

/// Returns false if another process holds the exclusive lock on `file`.
pub(crate) fn try_lock_shared(file: &File, path: &Path) -> Result<bool> {
    match FileExt::try_lock_shared(file) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
        Err(error) => Err(error).with_context(LOCK_OPERATION, path),
    }
}

/// Releases the lock. Closing `file` is not sufficient, because a child process that another
/// thread is spawning shares the lock until it calls exec.
pub(crate) fn unlock_file(file: &File) {
    // Unlocking an open descriptor does not fail.
    let _ = FileExt::unlock(file);
}

/// Whether a process holds the exclusive lock on `file`. The probe takes a shared lock, so
/// concurrent probes do not affect each other.
pub(crate) fn is_locked(file: &File, path: &Path) -> Result<bool> {
    if !try_lock_shared(file, path)? {
        return Ok(true);
    }
    unlock_file(file);
    Ok(false)
}

/// Whether `path` still refers to `file`. A locked file is deleted or replaced only under its lock,
/// so this check after locking rules out two owners.
pub(crate) fn is_same_file(file: &File, path: &Path) -> Result<bool> {
    let inode = file.metadata().with_context("stat", path)?.ino();
    Ok(path.metadata().is_ok_and(|metadata| metadata.ino() == inode))
}
