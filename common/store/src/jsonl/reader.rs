//! Reads a growing JSONL file incrementally.

use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::marker::PhantomData;
use std::path::PathBuf;

use serde::de::DeserializeOwned;

use crate::error::{IoResultExt, Result, StoreError, StoreResultExt};
use crate::fs::FileSystem;

/// Returns each complete line of a file once, as a `T`. A missing file reads as empty.
pub struct JsonlReader<T> {
    fs: FileSystem,
    path: PathBuf,
    offset: u64,
    has_unknown_type: fn(&[u8]) -> bool,
    entry_type: PhantomData<T>,
}

impl<T: DeserializeOwned> JsonlReader<T> {
    pub(crate) fn new(fs: &FileSystem, path: PathBuf) -> Self {
        Self {
            fs: fs.clone(),
            path,
            offset: 0,
            has_unknown_type: |_| false,
            entry_type: PhantomData,
        }
    }

    /// Skips a line that fails to parse, instead of reporting it, if `has_unknown_type` identifies
    /// it as an entry type of a newer sa.
    pub(crate) fn with_unknown_type_check(self, has_unknown_type: fn(&[u8]) -> bool) -> Self {
        Self { has_unknown_type, ..self }
    }

    /// Starts at `offset`, which [`Self::get_offset`] returned for the same file.
    pub(crate) fn with_offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// Returns the number of bytes in the lines that have been read.
    pub(crate) fn get_offset(&self) -> u64 {
        self.offset
    }

    /// Returns the lines added since the last call, with an error for each corrupt one.
    pub fn read_new_results(&mut self) -> Result<Vec<Result<T>>> {
        let Some(mut file) = self.fs.open_read_only(&self.path).allow_missing()? else {
            return Ok(Vec::new());
        };
        file.seek(SeekFrom::Start(self.offset)).with_context("seek in", &self.path)?;

        let mut reader = BufReader::new(file);
        let mut line = Vec::new();
        let mut results = Vec::new();
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line).with_context("read", &self.path)?;
            if !line.ends_with(b"\n") {
                return Ok(results);
            }

            self.offset += line.len() as u64;
            match serde_json::from_slice(&line) {
                Ok(entry) => results.push(Ok(entry)),
                Err(_) if (self.has_unknown_type)(&line) => {}
                Err(error) => results.push(Err(StoreError::from_corruption(&self.path, error))),
            }
        }
    }

    /// Returns the valid lines added since the last call.
    pub fn read_new_entries(&mut self) -> Result<Vec<T>> {
        Ok(self.read_new_results()?.into_iter().flatten().collect())
    }
}
