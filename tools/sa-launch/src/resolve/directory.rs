//! Resolves a directory option to a canonical path.

use std::io;
use std::path::{Path, PathBuf};

use crate::resolve::error::ResolveError;

/// Returns the canonical path of the existing directory `path`, or of the current directory if it is `None`.
pub fn resolve_directory(path: Option<&Path>) -> Result<PathBuf, ResolveError> {
    let path = path.unwrap_or(Path::new("."));
    let build_error = |source| ResolveError::InvalidDirectory { path: path.to_owned(), source };

    let directory = path.canonicalize().map_err(build_error)?;
    if !directory.is_dir() {
        return Err(build_error(io::ErrorKind::NotADirectory.into()));
    }
    // The path is stored in JSON.
    if directory.to_str().is_none() {
        return Err(ResolveError::NonUtf8Directory { path: path.to_owned() });
    }
    Ok(directory)
}
