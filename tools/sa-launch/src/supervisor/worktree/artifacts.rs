//! Deletes the build artifacts in a cache directory.
//!
//! A sandboxed process may still be running, and could replace a directory with a link that leads outside the
//! worktree. So each directory is opened relative to its parent, and no link is followed.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags};

/// Installed packages do not depend on the source files.
const PACKAGE_DIRECTORY: &str = "node_modules";
/// The marks of a virtual environment, and of the tools that record their inputs and detect a missing one.
const EXEMPTING_FILES: [&str; 3] = ["pyvenv.cfg", "CMakeCache.txt", "build.ninja"];
/// Cargo detects a missing input too, but keeps the executable of a deleted target.
const CARGO_FILE: &str = ".rustc_info.json";

#[derive(Clone, Copy)]
pub struct FileTimes {
    pub modified_at: SystemTime,
    /// The time of the last change of the inode.
    pub changed_at: SystemTime,
}

/// A time before the epoch becomes the epoch.
pub fn to_system_time(seconds: impl TryInto<u64>, nanoseconds: impl TryInto<u32>) -> SystemTime {
    let duration =
        Duration::new(seconds.try_into().unwrap_or(0), nanoseconds.try_into().unwrap_or(0));
    SystemTime::UNIX_EPOCH + duration
}

/// Deletes the stale artifacts under `root/relative_path`. Does nothing if that is missing or has a link in it.
pub fn remove_artifacts(
    root: &Path,
    relative_path: &Path,
    is_stale: &dyn Fn(FileTimes) -> bool,
) -> io::Result<()> {
    let mut directory = open_directory(CWD, root)?;
    for name in relative_path {
        match open_directory(&directory, name) {
            Ok(subdirectory) if name != PACKAGE_DIRECTORY => directory = subdirectory,
            _ => return Ok(()),
        }
    }
    remove_artifacts_in(&directory, is_stale)
}

fn remove_artifacts_in(
    directory: &OwnedFd,
    is_stale: &dyn Fn(FileTimes) -> bool,
) -> io::Result<()> {
    let has_file =
        |name: &str| rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW).is_ok();
    if EXEMPTING_FILES.into_iter().any(has_file) {
        return Ok(());
    }
    if has_file(CARGO_FILE) {
        // Cargo links the executables into each profile's directory again, without compiling them.
        for name in remove_stale_files(directory, &|_| false)? {
            remove_stale_files(&open_directory(directory, &name)?, is_stale)?;
        }
        return Ok(());
    }

    for name in remove_stale_files(directory, is_stale)? {
        if name.as_bytes() != PACKAGE_DIRECTORY.as_bytes() {
            remove_artifacts_in(&open_directory(directory, &name)?, is_stale)?;
        }
    }
    Ok(())
}

/// Deletes the stale files directly in `directory`, and returns the names of its subdirectories.
fn remove_stale_files(
    directory: &OwnedFd,
    is_stale: &dyn Fn(FileTimes) -> bool,
) -> io::Result<Vec<CString>> {
    let mut subdirectory_names = Vec::new();
    for entry in Dir::read_from(directory)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }

        let stat = rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
        let times = FileTimes {
            modified_at: to_system_time(stat.st_mtime, stat.st_mtime_nsec),
            changed_at: to_system_time(stat.st_ctime, stat.st_ctime_nsec),
        };
        if FileType::from_raw_mode(stat.st_mode) == FileType::Directory {
            subdirectory_names.push(name.to_owned());
        } else if is_stale(times) {
            rustix::fs::unlinkat(directory, name, AtFlags::empty())?;
        }
    }
    Ok(subdirectory_names)
}

fn open_directory(parent: impl AsFd, name: impl rustix::path::Arg) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}
