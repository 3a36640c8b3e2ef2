//! The MCP client that a run belongs to, and the list of the runs of each of its conversations.

use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Result, StoreResultExt};
use crate::flock;
use crate::fs::FileSystem;
use crate::id::{Digest, PoolId, RunId};
use crate::jsonl::reader::JsonlReader;

/// The parent agent that last launched or resumed a run through sa-mcp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClientRecord {
    /// Identifies the conversation that receives the run's result. It is also the name of a label.
    #[serde(rename = "conversation")]
    pub conversation_id: Digest,
    /// The model of a pi parent, which the run or its agents inherit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The pool that holds the budget of `sa-mcp --max-cost`. No run queues in it.
    #[serde(rename = "budget_pool", default, skip_serializing_if = "Option::is_none")]
    pub budget_pool_id: Option<PoolId>,
}

/// Reads the label of a conversation incrementally. The label gains a line for each attempt of its runs.
pub struct ConversationReader {
    fs: FileSystem,
    path: PathBuf,
    /// The file that `reader` has an offset in. Keeping it open prevents the reuse of its inode number.
    current_file: Option<File>,
    reader: JsonlReader<RunId>,
}

impl ConversationReader {
    pub(crate) fn new(fs: &FileSystem, path: PathBuf) -> Self {
        let reader = JsonlReader::new(fs, path.clone());
        Self { fs: fs.clone(), path, current_file: None, reader }
    }

    /// Returns the ids added since the last call, oldest first, or all ids if sa-gc has replaced the file.
    pub fn read_new_ids(&mut self) -> Result<Vec<RunId>> {
        let is_current = match &self.current_file {
            Some(file) => flock::is_same_file(file, &self.path)?,
            None => false,
        };
        if !is_current {
            self.current_file = self.fs.open_read_only(&self.path).allow_missing()?;
            self.reader = JsonlReader::new(&self.fs, self.path.clone());
        }
        self.reader.read_new_entries()
    }
}
