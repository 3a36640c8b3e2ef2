//! The calls that a resumed workflow can replay: `journal.jsonl`, which only its script writes.

use std::path::PathBuf;

use sa_model::Usage;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::failure::Failure;
use crate::id::{Digest, RunId};
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::JsonlLock;
use crate::layout::RunFile;
use crate::run::directory::RunDirectory;

/// A workflow call whose agent completed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CompletedCall {
    /// The digest of the call's arguments. It does not depend on the order of calls.
    #[serde(rename = "call")]
    pub call_digest: Digest,
    #[serde(rename = "run")]
    pub run_id: RunId,
    pub answer: String,
    /// Whether `answer` was validated against a schema, and is therefore JSON.
    #[serde(rename = "has_value")]
    pub has_json_output: bool,
    pub usage: Usage,
}

/// One line of a journal.
#[derive(Debug, Serialize, Deserialize)]
pub enum JournalEntry {
    /// These appear in the order in which the script received the results.
    #[serde(rename = "answered")]
    CallCompleted(CompletedCall),
    /// The edits of the agent have been undone, so its answer is never replayed again.
    #[serde(rename = "invalidated")]
    CallInvalidated {
        #[serde(rename = "run")]
        run_id: RunId,
    },
    /// The supervisor copies `failure` to the record.
    #[serde(rename = "failed")]
    ScriptFailed { attempt: u32, failure: Failure },
}

/// A handle on a workflow's journal.
pub struct Journal<'a> {
    directory: &'a RunDirectory,
}

impl<'a> Journal<'a> {
    pub(crate) fn new(directory: &'a RunDirectory) -> Self {
        Self { directory }
    }

    /// Blocks until the journal lock is acquired, and removes a truncated last line.
    pub fn acquire_lock(&self) -> Result<JournalLock> {
        JsonlLock::acquire_lock(&self.directory.context.fs, &self.get_path()).map(JournalLock)
    }

    /// Skips corrupt entries, because the run of each call still has its answer.
    pub fn read_entries(&self) -> Result<Vec<JournalEntry>> {
        JsonlReader::new(&self.directory.context.fs, self.get_path()).read_new_entries()
    }

    /// Returns the failure that the script recorded for `attempt` as the last entry, if any.
    pub fn find_script_failure(&self, attempt: u32) -> Option<Failure> {
        match self.read_entries().ok()?.pop()? {
            JournalEntry::ScriptFailed { attempt: failed_attempt, failure }
                if failed_attempt == attempt =>
            {
                Some(failure)
            }
            _ => None,
        }
    }

    fn get_path(&self) -> PathBuf {
        self.directory.path.join(RunFile::Journal.get_file_name())
    }
}

/// Holds the exclusive lock on a journal until it is dropped.
pub struct JournalLock(JsonlLock);

impl JournalLock {
    pub fn append_entry(&mut self, entry: &JournalEntry) -> Result<()> {
        self.0.append_value(entry)
    }
}
