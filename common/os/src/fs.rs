//! File operations that the standard library lacks.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;

pub use crate::file_watch::{WatchEvents, WatchId, WatchKind};
pub use crate::platform::{FileWatcher, create_fifo, reserve_space};

/// Starts the name of the file that [`replace_file`] creates beside its target.
pub const TEMP_FILE_PREFIX: &str = ".sa-";
/// The umask applies to it.
const NEW_FILE_MODE: u32 = 0o666;

/// Creates the regular file `path`, or replaces its content and keeps its mode and, if permitted, its owner.
/// `path` must not be a symlink.
///
/// The replacement is an atomic rename, except where that would split a hard link or is impossible, as for a
/// bind mount or in a read-only directory. Such a file is overwritten in place, once all of `content` is read.
pub fn replace_file(
    path: &Path,
    mut content: impl Read,
    modified_at: Option<SystemTime>,
) -> io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."));
    let metadata = path.metadata().ok();

    let mut temp_file = match create_temp_file(directory) {
        Ok(temp_file) => temp_file,
        Err(error) if metadata.is_some() && prevents_rename(&error) => {
            let mut temp_file = tempfile::tempfile()?;
            io::copy(&mut content, &mut temp_file)?;
            return overwrite_file(path, &temp_file, modified_at);
        }
        Err(error) => return Err(error),
    };
    if let Some(metadata) = &metadata {
        copy_ownership_and_mode(metadata, temp_file.as_file())?;
    }
    io::copy(&mut content, temp_file.as_file_mut())?;
    if metadata.as_ref().is_some_and(|metadata| metadata.nlink() > 1) {
        return overwrite_file(path, temp_file.as_file(), modified_at);
    }

    sync_file(temp_file.as_file(), modified_at)?;
    match temp_file.persist(path) {
        Ok(_) => sync_directory(directory),
        Err(failure) if metadata.is_some() && prevents_rename(&failure.error) => {
            overwrite_file(path, failure.file.as_file(), modified_at)
        }
        Err(failure) => Err(failure.error),
    }
}

/// Returns the canonical form of `path`, or `path` itself if it cannot be resolved.
pub fn canonicalize_or_keep(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Returns `path` up to its first symlink with each `..` resolved, and the remaining components.
pub fn split_after_first_symlink(path: &Path) -> (PathBuf, &Path) {
    let mut prefix = PathBuf::new();
    let mut components = path.components();
    while !prefix.is_symlink() {
        match components.next() {
            Some(Component::ParentDir) => {
                prefix.pop();
            }
            Some(component) => prefix.push(component),
            None => break,
        }
    }
    (prefix, components.as_path())
}

fn create_temp_file(directory: &Path) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(NEW_FILE_MODE);
    tempfile::Builder::new()
        .prefix(TEMP_FILE_PREFIX)
        .permissions(permissions)
        .tempfile_in(directory)
}

fn copy_ownership_and_mode(metadata: &Metadata, file: &File) -> io::Result<()> {
    // Only root can change the owner, and only a member can set the group.
    if fchown(file, Some(metadata.uid()), Some(metadata.gid())).is_err() {
        let _ = fchown(file, None, Some(metadata.gid()));
    }
    file.set_permissions(metadata.permissions())
}

/// Returns whether `error` concerns only the directory entry, so that the file itself may still be writable.
fn prevents_rename(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::ResourceBusy
            | ErrorKind::CrossesDevices
            | ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem
    )
}

fn overwrite_file(
    path: &Path,
    mut source: &File,
    modified_at: Option<SystemTime>,
) -> io::Result<()> {
    let byte_count = source.metadata()?.len();
    let mut file = File::options().write(true).open(path)?;
    // On a full disk, this fails while the old content is intact.
    if byte_count > 0 {
        reserve_space(&file, byte_count)?;
    }

    source.rewind()?;
    io::copy(&mut source, &mut file)?;
    file.set_len(byte_count)?;
    sync_file(&file, modified_at)
}

fn sync_file(file: &File, modified_at: Option<SystemTime>) -> io::Result<()> {
    if let Some(modified_at) = modified_at {
        match file.set_modified(modified_at) {
            // Only its owner can set the time of a file.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            result => result?,
        }
    }
    file.sync_all()
}

fn sync_directory(directory: &Path) -> io::Result<()> {
    match File::open(directory) {
        // A directory can be writable without being readable.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        result => result?.sync_all(),
    }
}
