//! Temporary files, and the temporary index in which sa builds trees without changing that of the user or the agent.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir, TempPath};

use crate::command::GitContext;
use crate::error::{GitError, Result};

pub(crate) struct TemporaryIndex {
    /// Selects this index.
    pub context: GitContext,
    directory: TempDir,
}

impl TemporaryIndex {
    /// Creates an empty index.
    pub fn new(context: &GitContext) -> Result<Self> {
        let directory = create_temp_directory(context)?;
        let index_path = directory.path().join("index");
        Ok(Self { context: context.clone().with_variable("GIT_INDEX_FILE", index_path), directory })
    }

    /// Creates a copy of the index at `source_path`.
    pub fn from_file(context: &GitContext, source_path: &Path) -> Result<Self> {
        let index = Self::new(context)?;
        copy_index(source_path, &index.get_path())?;
        Ok(index)
    }

    pub fn get_path(&self) -> PathBuf {
        self.directory.path().join("index")
    }
}

/// Returns a temporary file with `content`.
pub(crate) fn write_temp_file(context: &GitContext, content: &[u8]) -> Result<TempPath> {
    let parent = context.get_temp_directory();
    let write_file = || -> io::Result<TempPath> {
        let path = NamedTempFile::new_in(&parent)?.into_temp_path();
        fs::write(&path, content)?;
        Ok(path)
    };
    write_file().map_err(GitError::wrap_io("write a file in", &parent))
}

pub(crate) fn create_temp_directory(context: &GitContext) -> Result<TempDir> {
    let parent = context.get_temp_directory();
    tempfile::tempdir_in(&parent).map_err(GitError::wrap_io("create a directory in", &parent))
}

/// Preserves the modification time, which git compares with file times to detect racily clean entries.
pub(crate) fn copy_index(source_path: &Path, copy_path: &Path) -> Result<()> {
    // A new repository has no index.
    let Ok(modified_at) = source_path.metadata().and_then(|metadata| metadata.modified()) else {
        return Ok(());
    };
    let copy_file = || -> io::Result<()> {
        fs::copy(source_path, copy_path)?;
        File::open(copy_path)?.set_modified(modified_at)
    };
    copy_file().map_err(GitError::wrap_io("copy the index to", copy_path))
}
