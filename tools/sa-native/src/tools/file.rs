//! Reads and creates files for the file tools.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::tools::error::FileError;

const MAX_EDITABLE_BYTES: u64 = 64 << 20;
/// The umask applies to it.
const NEW_FILE_MODE: u32 = 0o666;

/// Rejects other file types, because reading a FIFO or a device could block or never end.
pub fn open_regular_file(path: &Path) -> Result<File, FileError> {
    if !path.metadata()?.is_file() {
        return Err(FileError::NotRegularFile);
    }
    Ok(File::open(path)?)
}

pub fn read_editable_file(path: &Path) -> Result<Vec<u8>, FileError> {
    let mut file = open_regular_file(path)?;
    if file.metadata()?.len() > MAX_EDITABLE_BYTES {
        return Err(FileError::TooLarge { max_bytes: MAX_EDITABLE_BYTES });
    }

    let mut content = Vec::new();
    file.read_to_end(&mut content)?;
    Ok(content)
}

/// Atomically creates the file at `path` and its parent directories. Returns `false` if it exists.
pub fn try_create_file(path: &Path, content: &[u8]) -> io::Result<bool> {
    if path.exists() {
        return Ok(false);
    }

    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    let mut temp_file = tempfile::Builder::new()
        .prefix(".sa-")
        .permissions(Permissions::from_mode(NEW_FILE_MODE))
        .tempfile_in(directory)?;
    temp_file.write_all(content)?;

    let Err(failure) = temp_file.persist_noclobber(path) else { return Ok(true) };
    if failure.error.kind() == io::ErrorKind::AlreadyExists {
        return Ok(false);
    }
    // Some file systems support neither an exclusive rename nor a hard link.
    failure.file.persist(path)?;
    Ok(true)
}
