//! Validates the path of `-o`, and writes an answer to it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, OFlags};
use rustix::io::Errno;
use sa_os::fs::{replace_file, split_after_first_symlink};
use sa_os::poll::{PollFd, PollFlags};
use sa_store::{OutputFile, Run};

use crate::depfile::write_depfile;

const MAX_SYMLINK_COUNT: usize = 40;
const MAX_FILE_NAME_BYTES: usize = 255;
const DESCRIPTOR_DIRECTORY: &str = "/dev/fd";

#[derive(Debug, thiserror::Error)]
pub enum OutputPathError {
    #[error("cannot make the path absolute: {0}")]
    NotAbsolute(#[source] io::Error),
    #[error("the run outlives this process's file descriptors; use -w and a pipe")]
    FileDescriptor,
    #[error("the path is a loop of symbolic links; name a file")]
    SymlinkLoop,
    #[error("the path is a directory; name a file")]
    Directory,
    #[error("a file name in the path exceeds the limit of {MAX_FILE_NAME_BYTES} bytes")]
    FileNameTooLong,
    #[error("{} is not a writable directory", directory.display())]
    UnwritableDirectory { directory: PathBuf },
    #[error("the file is mounted or hard-linked, and is not writable: {0}")]
    UnwritableFile(#[source] io::Error),
    #[error("the path is not UTF-8")]
    InvalidUtf8,
}

/// Returns whether `path` must be written in place instead of replaced, as `/dev/null` or a FIFO must.
pub fn is_special_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Returns the absolute path that `requested_path` resolves to, or `None` for stdout. An unwritable path is
/// rejected here, before the run has any cost.
pub fn resolve_output_path(requested_path: &Path) -> Result<Option<PathBuf>, OutputPathError> {
    if requested_path == Path::new("-") || requested_path == Path::new("/dev/stdout") {
        return Ok(None);
    }
    let Some(path) = follow_symlinks(requested_path)? else { return Ok(None) };

    if path.is_dir() || requested_path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(OutputPathError::Directory);
    }
    if path.iter().any(|file_name| file_name.len() > MAX_FILE_NAME_BYTES) {
        return Err(OutputPathError::FileNameTooLong);
    }
    if !is_special_file(&path) {
        check_file_writable(&path)?;
    }
    if path.to_str().is_none() {
        return Err(OutputPathError::InvalidUtf8);
    }
    Ok(Some(path))
}

/// Unlike `fs::canonicalize`, this accepts a target that does not exist yet. Returns `None` for stdout.
fn follow_symlinks(requested_path: &Path) -> Result<Option<PathBuf>, OutputPathError> {
    let descriptor_directory =
        fs::canonicalize(DESCRIPTOR_DIRECTORY).unwrap_or_else(|_| DESCRIPTOR_DIRECTORY.into());
    let mut path = std::path::absolute(requested_path).map_err(OutputPathError::NotAbsolute)?;

    for _ in 0..=MAX_SYMLINK_COUNT {
        let (prefix, suffix) = split_after_first_symlink(&path);
        if prefix == descriptor_directory.join("1") {
            return Ok(None);
        }
        if prefix.starts_with(&descriptor_directory) || prefix == Path::new("/dev/tty") {
            return Err(OutputPathError::FileDescriptor);
        }
        let Ok(target) = prefix.read_link() else { return Ok(Some(prefix)) };
        path = prefix.with_file_name("").join(target).join(suffix);
    }
    Err(OutputPathError::SymlinkLoop)
}

/// Accepts a file that can be either overwritten in place or replaced.
fn check_file_writable(path: &Path) -> Result<(), OutputPathError> {
    let Ok(metadata) = path.metadata() else { return check_parent_writable(path) };
    let Err(errno) = rustix::fs::access(path, Access::WRITE_OK) else { return Ok(()) };

    check_parent_writable(path)?;
    if errno == Errno::ROFS || metadata.nlink() > 1 {
        return Err(OutputPathError::UnwritableFile(errno.into()));
    }
    Ok(())
}

/// Checks the nearest ancestor that exists, because the missing ones are created when the file is written.
fn check_parent_writable(path: &Path) -> Result<(), OutputPathError> {
    let directory =
        path.ancestors().skip(1).find(|ancestor| ancestor.exists()).unwrap_or(Path::new("/"));
    if !directory.is_dir() || rustix::fs::access(directory, Access::WRITE_OK).is_err() {
        return Err(OutputPathError::UnwritableDirectory { directory: directory.to_owned() });
    }
    Ok(())
}

/// Replaces the content of a regular file. A special file is written as a stream, and `wait_until_writable` is called
/// whenever it would block; an error from that callback aborts the write.
pub fn write_output_file(
    run: &Run,
    output: &OutputFile,
    mut answer: impl Read,
    wait_until_writable: impl FnMut(PollFd) -> io::Result<()>,
) -> io::Result<()> {
    let path = &output.path;
    // The launch resolved every symlink, so the run may have created this one to redirect its answer.
    if output.iter_paths().flat_map(|path| path.ancestors()).any(Path::is_symlink) {
        return Err(io::Error::other("a symlink has been created in the path since the launch"));
    }
    if is_special_file(path) {
        // With `O_NONBLOCK`, opening a FIFO that has no reader fails instead of blocking.
        let open_flags = OFlags::NONBLOCK.bits() as i32;
        let file = File::options().write(true).custom_flags(open_flags).open(path)?;
        io::copy(&mut answer, &mut NonblockingWriter { file, wait_until_writable })?;
        return Ok(());
    }

    // The depfile comes first, because a target without it would seem up to date.
    if let Some(depfile) = &output.depfile {
        write_depfile(run, output, depfile).map_err(|error| {
            io::Error::new(error.kind(), format!("--depfile {}: {error}", depfile.path.display()))
        })?;
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    replace_file(path, answer, Some(output.modified_at.0))
}

struct NonblockingWriter<F> {
    file: File,
    wait_until_writable: F,
}

impl<F: FnMut(PollFd) -> io::Result<()>> Write for NonblockingWriter<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.file.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    (self.wait_until_writable)(PollFd::new(&self.file, PollFlags::OUT))?;
                }
                result => return result,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
