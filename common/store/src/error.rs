//! The errors of store operations.

use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::id::RunId;
use crate::owner::ForeignStore;

/// The result of a store operation.
pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A failed store operation.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {operation} {}: {source}{}", path.display(), format_support_hint(operation, source))]
    Io { operation: &'static str, path: PathBuf, source: io::Error },
    #[error("{} is corrupt: {cause}", path.display())]
    Corrupt { path: PathBuf, cause: Corruption },
    #[error("{} has format {format}, which this version does not support; upgrade sa", path.display())]
    NewerFormat { path: PathBuf, format: u32 },
    #[error("the request of run {run_id} has unknown keys ({}); upgrade sa to resume it", keys.join(", "))]
    UnknownRequestKeys { run_id: RunId, keys: Vec<String> },
    #[error("no run has the id or name '{reference}'; list runs with sa-status --all")]
    RunNotFound { reference: String },
    #[error("the id prefix '{prefix}' matches several runs; use a longer prefix")]
    AmbiguousPrefix { prefix: String },
    #[error("run {run_id} is still live; wait for it or stop it first")]
    RunIsLive { run_id: RunId },
    #[error("cannot determine the store directory; set SA_HOME or HOME")]
    NoStoreDirectory,
    #[error(transparent)]
    NotOwner(#[from] ForeignStore),
}

/// The operations that only some file systems support, as named in [`StoreError::Io`].
pub(crate) const LOCK_OPERATION: &str = "lock";
pub(crate) const LINK_OPERATION: &str = "create the hard link";
pub(crate) const FIFO_OPERATION: &str = "create the FIFO";

/// Returns the store's requirements if `error` shows that the file system does not support `operation`.
fn format_support_hint(operation: &str, error: &io::Error) -> &'static str {
    let is_unsupported = matches!(
        Errno::from_io_error(error),
        Some(Errno::NOLCK | Errno::NOSYS | Errno::OPNOTSUPP | Errno::PERM)
    );
    if is_unsupported && [LOCK_OPERATION, LINK_OPERATION, FIFO_OPERATION].contains(&operation) {
        return "; set SA_HOME to a directory on a file system with flock(2), hard links and FIFOs";
    }
    ""
}

/// How a file in the store is corrupt.
#[derive(Debug, thiserror::Error)]
pub enum Corruption {
    #[error("the file is missing")]
    MissingFile,
    #[error("the file has no complete line")]
    NoCompleteLine,
    #[error("it is a symbolic link")]
    SymbolicLink,
    #[error(transparent)]
    InvalidJson(#[from] serde_json::Error),
    #[error("it contains the record of run {actual_id}")]
    WrongRunId { actual_id: RunId },
    #[error("the record of run {run_id} has no output checksum")]
    MissingChecksum { run_id: RunId },
    #[error("the content does not match the recorded checksum of {byte_count} bytes")]
    ChecksumMismatch { byte_count: u64 },
    #[error("the task does not match the recorded checksum; pass the task again")]
    TaskMismatch,
}

impl StoreError {
    pub(crate) fn from_corruption(path: &Path, cause: impl Into<Corruption>) -> Self {
        Self::Corrupt { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn from_missing_run(run_id: RunId) -> Self {
        Self::RunNotFound { reference: run_id.to_string() }
    }

    pub(crate) fn is_file_not_found(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }

    /// Whether the operation may succeed after disk space or file descriptors are freed.
    pub fn is_resource_exhausted(&self) -> bool {
        let Self::Io { source, .. } = self else { return false };
        matches!(
            Errno::from_io_error(source),
            Some(Errno::NOSPC | Errno::DQUOT | Errno::MFILE | Errno::NFILE)
        )
    }
}

pub(crate) trait IoResultExt<T> {
    /// Converts an I/O error to [`StoreError::Io`]. `operation` is a verb, such as "open".
    fn with_context(self, operation: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoResultExt<T> for io::Result<T> {
    fn with_context(self, operation: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| StoreError::Io { operation, path: path.into(), source })
    }
}

pub(crate) trait StoreResultExt<T> {
    /// Converts a "file not found" error to `Ok(None)`.
    fn allow_missing(self) -> Result<Option<T>>;
}

impl<T> StoreResultExt<T> for Result<T> {
    fn allow_missing(self) -> Result<Option<T>> {
        match self {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.is_file_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsupported_operation_names_requirements_of_store() {
        let has_hint = |operation, errno: Errno| {
            let result =
                Err::<(), _>(io::Error::from(errno)).with_context(operation, Path::new("a"));
            result.unwrap_err().to_string().contains("set SA_HOME")
        };
        assert!(has_hint(LOCK_OPERATION, Errno::NOLCK));
        assert!(has_hint(LINK_OPERATION, Errno::PERM));
        assert!(!has_hint(LINK_OPERATION, Errno::NOSPC));
        assert!(!has_hint("open", Errno::PERM));
    }
}
