//! The files that an agent with `--depfile` has read, in all its attempts: `reads.jsonl`.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::JsonlLock;
use crate::layout::READS_FILE;
use crate::run::directory::RunDirectory;

/// A handle on a run's `reads.jsonl`. A path in the checkout is relative to its root, so it holds in every clone.
pub struct ReadLog<'a> {
    directory: &'a RunDirectory,
}

impl<'a> ReadLog<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    /// `path` must be UTF-8.
    pub fn append_path(&self, path: &Path) -> Result<()> {
        JsonlLock::acquire_lock(&self.directory.context.fs, &self.get_path())?.append_value(&path)
    }

    /// Fails on a corrupt line, because a missing prerequisite would leave a target out of date.
    pub fn read_paths(&self) -> Result<Vec<PathBuf>> {
        let mut reader = JsonlReader::new(&self.directory.context.fs, self.get_path());
        reader.read_new_results()?.into_iter().collect()
    }

    fn get_path(&self) -> PathBuf {
        self.directory.path.join(READS_FILE)
    }
}
