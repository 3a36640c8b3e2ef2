//! The reasons for which a sandbox cannot start or run a command.

use std::io;
use std::path::{Path, PathBuf};

use sa_os::installation::InstallationError;

use crate::hosts::HostPatternError;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error(
        "the sandbox needs Landlock ABI 2 (Linux 5.19), which this kernel lacks; \
         pass --no-sandbox to run commands with all your permissions"
    )]
    Unsupported,
    #[error(
        "cannot protect {} inside the writable directory {} without mount namespaces; \
         move it, or pass --worktree or --no-sandbox",
        path.display(),
        directory.display()
    )]
    UnprotectedPath { path: PathBuf, directory: PathBuf },
    #[error("sandbox: cannot {operation}: {source}")]
    Io { operation: String, source: io::Error },
    /// The error of another process of the sandbox.
    #[error("{message}")]
    Reported { message: String },
    #[error(transparent)]
    Installation(#[from] InstallationError),
    #[error(transparent)]
    HostPattern(#[from] HostPatternError),
    #[error(transparent)]
    VariablePattern(#[from] globset::Error),
}

impl SandboxError {
    /// Returns the argument for `map_err`. `operation` is a verb phrase.
    pub(crate) fn wrap_io<E: Into<io::Error>>(operation: &str) -> impl FnOnce(E) -> Self {
        move |error| Self::Io { operation: operation.to_owned(), source: error.into() }
    }

    /// Like [`Self::wrap_io`], for an `operation` whose object is `path`.
    pub(crate) fn wrap_path<E: Into<io::Error>>(
        operation: &str,
        path: &Path,
    ) -> impl FnOnce(E) -> Self {
        move |error| Self::wrap_io(&format!("{operation} {}", path.display()))(error)
    }
}
