//! Measures and removes directory trees, without following symbolic links.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use sa_os::resources::raise_file_limit;
use walkdir::{DirEntry, WalkDir};

use crate::error::{Corruption, IoResultExt, Result, StoreError, StoreResultExt};
use crate::fs::PRIVATE_DIRECTORY_MODE;

const MAX_IO_THREAD_COUNT: usize = 32;
const FDS_PER_IO_THREAD: usize = 16;
const MAX_OPEN_DIRECTORY_COUNT: usize = 10;
/// The unit of `st_blocks`.
const STAT_BLOCK_BYTES: u64 = 512;

/// Returns the number of threads for `job_count` jobs that are bound by disk latency, not by CPU.
pub(crate) fn choose_io_thread_count(job_count: usize) -> usize {
    (raise_file_limit() / FDS_PER_IO_THREAD).clamp(1, MAX_IO_THREAD_COUNT).min(job_count)
}

pub(crate) fn reject_symlink(path: &Path) -> Result<()> {
    if path.is_symlink() {
        return Err(StoreError::from_corruption(path, Corruption::SymbolicLink));
    }
    Ok(())
}

/// Returns the disk space of the tree at `root`, as du(1) counts it.
pub(crate) fn measure_tree_bytes(root: &Path) -> u64 {
    walk_tree(root)
        .filter_map(|entry| entry.path().symlink_metadata().ok())
        .map(|metadata| metadata.blocks() * STAT_BLOCK_BYTES)
        .sum()
}

/// Removes the file or directory at `path`, if it exists.
pub(crate) fn remove_tree(path: &Path) -> Result<()> {
    // A directory's blocks are freed on its last close. Keeping it open moves that disk access out
    // of rmdir(2), which holds the parent's lock and so blocks every other thread.
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let _open_directory = rustix::fs::open(path, flags, Mode::empty());

    let result = match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => fs::remove_file(path),
        // Some build tools leave read-only directories in a worktree.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_directories_writable(path);
            fs::remove_dir_all(path)
        }
        result => result,
    };
    result.with_context("delete", path).allow_missing()?;
    Ok(())
}

fn make_directories_writable(root: &Path) {
    for entry in walk_tree(root) {
        if entry.file_type().is_dir() {
            let _ =
                fs::set_permissions(entry.path(), Permissions::from_mode(PRIVATE_DIRECTORY_MODE));
        }
    }
}

/// Skips entries that cannot be read.
fn walk_tree(root: &Path) -> impl Iterator<Item = DirEntry> {
    let walker = WalkDir::new(root).max_open(MAX_OPEN_DIRECTORY_COUNT).follow_root_links(false);
    walker.into_iter().flatten()
}
