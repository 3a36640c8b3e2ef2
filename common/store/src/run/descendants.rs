//! A run's descendants and their usage: `family.jsonl`, which the descendants append to.

use sa_model::Usage;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::id::RunId;
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::JsonlLock;
use crate::layout::DESCENDANTS_FILE;
use crate::run::directory::RunDirectory;

#[derive(Serialize, Deserialize)]
enum DescendantEntry {
    #[serde(rename = "joined")]
    Registered(Vec<RunId>),
    #[serde(rename = "spent")]
    Usage(Usage),
}

/// The result of [`DescendantLog::register_descendants`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RegistrationOutcome {
    Registered,
    /// None of the runs was registered.
    LimitExceeded,
}

/// A handle on a run's `family.jsonl`.
pub struct DescendantLog<'a> {
    directory: &'a RunDirectory,
}

impl<'a> DescendantLog<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    /// The reader's totals are zero until the first [`DescendantReader::refresh_totals`].
    pub fn create_reader(&self) -> DescendantReader {
        let path = self.directory.path.join(DESCENDANTS_FILE);
        DescendantReader {
            reader: JsonlReader::new(&self.directory.context.fs, path),
            descendant_ids: Vec::new(),
            total_usage: Usage::default(),
        }
    }

    /// Returns [`DescendantReader::descendant_ids`] as of now.
    pub fn read_ids(&self) -> Result<Vec<RunId>> {
        let mut reader = self.create_reader();
        reader.refresh_totals()?;
        Ok(reader.descendant_ids)
    }

    pub fn read_total_usage(&self) -> Result<Usage> {
        Ok(self.create_reader().refresh_totals()?.total_usage)
    }

    /// Adds `run_ids`, unless the number of descendants would then exceed `max_count`.
    pub fn register_descendants(
        &self,
        run_ids: &[RunId],
        max_count: Option<usize>,
    ) -> Result<RegistrationOutcome> {
        let mut lock = self.acquire_lock()?;
        if let Some(max_count) = max_count
            && self.read_ids()?.len() + run_ids.len() > max_count
        {
            return Ok(RegistrationOutcome::LimitExceeded);
        }
        lock.append_value(&DescendantEntry::Registered(run_ids.to_vec()))?;
        Ok(RegistrationOutcome::Registered)
    }

    /// Adds a descendant's latest `usage` to the total.
    pub fn record_usage(&self, usage: Usage) -> Result<()> {
        self.acquire_lock()?.append_value(&DescendantEntry::Usage(usage))
    }

    fn acquire_lock(&self) -> Result<JsonlLock> {
        let path = self.directory.path.join(DESCENDANTS_FILE);
        JsonlLock::acquire_lock(&self.directory.context.fs, &path)
    }
}

/// Accumulates a run's descendants and their usage incrementally.
pub struct DescendantReader {
    reader: JsonlReader<DescendantEntry>,
    /// All generations, in launch order. A failed launch can leave an id without a run.
    pub descendant_ids: Vec<RunId>,
    pub total_usage: Usage,
}

impl DescendantReader {
    /// Applies the entries added since the last call.
    pub fn refresh_totals(&mut self) -> Result<&Self> {
        for entry in self.reader.read_new_entries()? {
            match entry {
                DescendantEntry::Registered(run_ids) => self.descendant_ids.extend(run_ids),
                DescendantEntry::Usage(usage) => self.total_usage += usage,
            }
        }
        Ok(self)
    }
}
