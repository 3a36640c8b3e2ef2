//! Finds the attempts that are live or have ended since a start time, without reading the older runs.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreResultExt};
use crate::flock;
use crate::id::AttemptId;
use crate::index::live::LiveSet;
use crate::index::retention::RetentionRecord;
use crate::jsonl::reverse::ReverseLineReader;
use crate::timestamp::Timestamp;

/// Lists `live/`, and follows the end of the index.
pub(super) struct AttemptFinder {
    context: StoreContext,
    started_at: Timestamp,
    index_path: PathBuf,
    /// Kept open, so that a replacement cannot get the same inode number.
    index_file: Option<File>,
    index_offset: u64,
}

impl AttemptFinder {
    pub(super) fn new(context: &StoreContext, started_at: Timestamp) -> Result<Self> {
        let index_path = context.layout.get_index_path();
        let index_file = context.fs.open_read_only(&index_path).allow_missing()?;
        let index_offset = match &index_file {
            Some(file) => ReverseLineReader::new(file, &index_path)?.get_end_offset(),
            None => 0,
        };
        Ok(Self { context: context.clone(), started_at, index_path, index_file, index_offset })
    }

    /// Returns at least the attempts that have been published since the last call, unless sa-gc has deleted them.
    pub(super) fn find_attempts(&mut self) -> Result<Vec<AttemptId>> {
        // List `live/` before the index, so that an attempt that ends meanwhile is seen twice, not missed.
        let mut attempt_ids = LiveSet::new(&self.context).list_attempts()?;
        attempt_ids.extend(self.read_indexed_attempts()?);
        Ok(attempt_ids)
    }

    fn read_indexed_attempts(&mut self) -> Result<Vec<AttemptId>> {
        self.reopen_replaced_index()?;
        let Some(mut file) = self.index_file.as_ref() else { return Ok(Vec::new()) };
        file.seek(SeekFrom::Start(self.index_offset)).with_context("seek in", &self.index_path)?;

        let mut reader = BufReader::new(file);
        let mut line = Vec::new();
        let mut attempt_ids = Vec::new();
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line).with_context("read", &self.index_path)?;
            if !line.ends_with(b"\n") {
                return Ok(attempt_ids);
            }

            self.index_offset += line.len() as u64;
            if let Ok(record) = serde_json::from_slice::<RetentionRecord>(&line)
                && record.ended_at >= Some(self.started_at)
            {
                attempt_ids.push(AttemptId { run_id: record.id, attempt: record.attempt });
            }
        }
    }

    /// A pruned or rebuilt index is a new file, which is read from its start.
    fn reopen_replaced_index(&mut self) -> Result<()> {
        if let Some(file) = &self.index_file
            && flock::is_same_file(file, &self.index_path)?
        {
            return Ok(());
        }
        self.index_file = self.context.fs.open_read_only(&self.index_path).allow_missing()?;
        self.index_offset = 0;
        Ok(())
    }
}
