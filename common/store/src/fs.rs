//! File operations that create owner-only files and retry while resources are exhausted.
//! Those that write fail in another user's store.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::error::{IoResultExt, Result, StoreResultExt};
use crate::flock;
use crate::layout::TEMP_FILE_PREFIX;
use crate::owner::ForeignStore;

pub(crate) const PRIVATE_DIRECTORY_MODE: u32 = 0o700;
const PRIVATE_FILE_MODE: u32 = 0o600;
const INITIAL_RETRY_DELAY_MS: u64 = 10;
const MAX_RETRY_DELAY_MS: u64 = 250;

/// How operations react when disk space or file descriptors are exhausted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RetryPolicy {
    /// Fail immediately, for a process that must handle other events between attempts.
    None,
    /// Sleep and retry, for at most this long in total over all operations.
    UpTo(Duration),
}

/// Performs file operations under a [`RetryPolicy`]. Clones share the remaining retry time.
#[derive(Clone)]
pub(crate) struct FileSystem {
    remaining_retry_ms: Arc<AtomicU64>,
    foreign_store: Option<ForeignStore>,
}

impl FileSystem {
    pub(crate) fn new(policy: RetryPolicy) -> Self {
        let file_system = Self::without_retries();
        file_system.set_retry_policy(policy);
        file_system
    }

    pub(crate) fn without_retries() -> Self {
        Self { remaining_retry_ms: Arc::default(), foreign_store: None }
    }

    /// Returns a copy for best-effort writes, which fail immediately on a full disk.
    pub(crate) fn clone_without_retries(&self) -> Self {
        Self { remaining_retry_ms: Arc::default(), ..self.clone() }
    }

    pub(crate) fn with_foreign_store(self, foreign_store: Option<ForeignStore>) -> Self {
        Self { foreign_store, ..self }
    }

    pub(crate) fn check_ownership(&self) -> Result<()> {
        match &self.foreign_store {
            Some(foreign_store) => Err(foreign_store.clone().into()),
            None => Ok(()),
        }
    }

    pub(crate) fn set_retry_policy(&self, policy: RetryPolicy) {
        let retry_ms = match policy {
            RetryPolicy::None => 0,
            RetryPolicy::UpTo(duration) => duration.as_millis().try_into().unwrap_or(u64::MAX),
        };
        self.remaining_retry_ms.store(retry_ms, Relaxed);
    }

    /// Calls `perform` again while it fails for lack of space or descriptors and retry time remains.
    /// `operation` and `path` are for the error message.
    pub(crate) fn retry_operation<T>(
        &self,
        operation: &'static str,
        path: &Path,
        mut perform: impl FnMut() -> io::Result<T>,
    ) -> Result<T> {
        let mut delay_ms = INITIAL_RETRY_DELAY_MS;
        loop {
            let error = match perform().with_context(operation, path) {
                Err(error) if error.is_resource_exhausted() => error,
                result => return result,
            };
            let remaining_ms = self.remaining_retry_ms.load(Relaxed);
            if remaining_ms == 0 {
                return Err(error);
            }

            let sleep_ms = delay_ms.min(remaining_ms);
            self.remaining_retry_ms.store(remaining_ms - sleep_ms, Relaxed);
            std::thread::sleep(Duration::from_millis(sleep_ms));
            delay_ms = (delay_ms * 2).min(MAX_RETRY_DELAY_MS);
        }
    }

    /// [`Self::retry_operation`] for an operation that changes the store, or opens a file in order to.
    fn retry_write<T>(
        &self,
        operation: &'static str,
        path: &Path,
        perform: impl FnMut() -> io::Result<T>,
    ) -> Result<T> {
        self.check_ownership()?;
        self.retry_operation(operation, path, perform)
    }

    /// Calls `create`, and again after creating the parent of `path` if that is missing. Directories
    /// are created on demand, so that the store survives archivers that omit empty ones.
    pub(crate) fn create_with_parent<T>(
        &self,
        path: &Path,
        create: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let result = create();
        if let Err(error) = &result
            && error.is_file_not_found()
            && let Some(parent) = path.parent()
        {
            self.create_directory_all(parent)?;
            return create();
        }
        result
    }

    pub(crate) fn create_directory_all(&self, path: &Path) -> Result<()> {
        self.retry_write("create", path, || {
            DirBuilder::new().mode(PRIVATE_DIRECTORY_MODE).recursive(true).create(path)
        })
    }

    /// Fails if `path` already exists.
    pub(crate) fn create_new_directory(&self, path: &Path) -> Result<()> {
        let create = || DirBuilder::new().mode(PRIVATE_DIRECTORY_MODE).create(path);
        self.create_with_parent(path, || self.retry_write("create", path, create))
    }

    pub(crate) fn open_read_only(&self, path: &Path) -> Result<File> {
        self.retry_operation("open", path, || File::open(path))
    }

    pub(crate) fn open_read_write(&self, path: &Path) -> Result<File> {
        self.retry_write("open", path, || build_private_options().open(path))
    }

    pub(crate) fn open_or_create(&self, path: &Path) -> Result<File> {
        self.retry_write("open", path, || build_private_options().create(true).open(path))
    }

    /// Truncates the file if it exists.
    pub(crate) fn create_file(&self, path: &Path) -> Result<File> {
        self.retry_write("create", path, || create_private_file(path))
    }

    pub(crate) fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        self.retry_operation("read", path, || fs::read(path))
    }

    /// Writes in place, so `path` must not have concurrent readers.
    pub(crate) fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.retry_write("write", path, || create_private_file(path)?.write_all(content))
    }

    /// Writes atomically: readers see either the old content or the new.
    pub(crate) fn replace_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        let directory = path.parent().unwrap_or(path);
        self.retry_write("replace", path, || {
            let mut temp_file = NamedTempFile::with_prefix_in(TEMP_FILE_PREFIX, directory)?;
            temp_file.as_file_mut().write_all(content)?;
            temp_file.persist(path)?;
            Ok(())
        })
    }

    /// Creates the parent of `destination` if it is missing.
    pub(crate) fn move_directory(&self, source: &Path, destination: &Path) -> Result<()> {
        self.create_with_parent(destination, || self.rename_path(source, destination))
    }

    pub(crate) fn rename_path(&self, source: &Path, destination: &Path) -> Result<()> {
        self.retry_write("rename", source, || fs::rename(source, destination))
    }

    /// Returns the entry names in `directory` that parse as `T`, or none if it is missing.
    pub(crate) fn list_names<T: FromStr>(&self, directory: &Path) -> Result<Vec<T>> {
        let names = self.retry_operation("list", directory, || {
            let mut names = Vec::new();
            for entry in fs::read_dir(directory)? {
                if let Some(Ok(name)) = entry?.file_name().to_str().map(str::parse) {
                    names.push(name);
                }
            }
            Ok(names)
        });
        Ok(names.allow_missing()?.unwrap_or_default())
    }

    /// Whether `path` exists and a process holds its exclusive lock.
    pub(crate) fn is_path_locked(&self, path: &Path) -> Result<bool> {
        match self.open_read_only(path).allow_missing()? {
            Some(file) => flock::is_locked(&file, path),
            None => Ok(false),
        }
    }
}

/// Returns options that open a file for reading and writing, and create it with mode 0600.
pub(crate) fn build_private_options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(PRIVATE_FILE_MODE);
    options
}

fn create_private_file(path: &Path) -> io::Result<File> {
    build_private_options().create(true).truncate(true).open(path)
}

pub(crate) fn sync_directory(path: &Path) -> Result<()> {
    File::open(path).and_then(|directory| directory.sync_all()).with_context("sync", path)
}

/// Returns false only if lstat reports that `path` does not exist.
pub(crate) fn may_exist(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;

    use super::*;

    /// Returns the number of calls that `file_system` makes to an operation that fails with `errno`.
    fn count_calls(file_system: &FileSystem, errno: Errno) -> usize {
        let mut call_count = 0;
        let result: Result<()> = file_system.retry_operation("write", Path::new("file"), || {
            call_count += 1;
            Err(errno.into())
        });
        assert!(result.unwrap_err().to_string().starts_with("cannot write file: "));
        call_count
    }

    #[test]
    fn retry_time_is_shared_between_clones() {
        let file_system = FileSystem::new(RetryPolicy::UpTo(Duration::from_millis(30)));
        assert_eq!(count_calls(&file_system.clone(), Errno::NOSPC), 3);
        assert_eq!(count_calls(&file_system, Errno::MFILE), 1);
    }

    #[test]
    fn set_retry_policy_applies_to_existing_clones() {
        let file_system = FileSystem::new(RetryPolicy::UpTo(Duration::from_secs(1)));
        let clone = file_system.clone();
        file_system.set_retry_policy(RetryPolicy::None);
        assert_eq!(count_calls(&clone, Errno::NOSPC), 1);
    }

    #[test]
    fn retry_operation_does_not_retry_permission_error() {
        let file_system = FileSystem::new(RetryPolicy::UpTo(Duration::from_secs(1)));
        assert_eq!(count_calls(&file_system, Errno::ACCESS), 1);
    }
}
