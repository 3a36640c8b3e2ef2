//! The conversations that agent CLIs store in their own directories: a run's `session.json`, and `sessions.jsonl`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::context::StoreContext;
use crate::error::Result;
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::{JsonlLock, encode_line};

/// The location of a conversation outside the store. It is saved because sa-gc runs with other variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExternalSession {
    pub runner: String,
    /// The runner's id for the conversation.
    pub id: String,
    pub program: PathBuf,
    /// The CLI's directory, such as `~/.claude`.
    pub directory: PathBuf,
    pub temp_directory: PathBuf,
    /// The run that owns the conversation. A copy of the store has the run at another path.
    pub run_directory: PathBuf,
}

/// A handle on the sessions of deleted runs that their CLI has not deleted yet.
pub struct PendingSessions {
    context: StoreContext,
    path: PathBuf,
}

impl PendingSessions {
    pub(crate) fn new(context: &StoreContext) -> Self {
        Self { context: context.clone(), path: context.layout.get_pending_sessions_path() }
    }

    pub fn add_session(&self, session: &ExternalSession) -> Result<()> {
        JsonlLock::acquire_lock(&self.context.fs, &self.path)?.append_value(session)
    }

    /// Returns the sessions in the order in which they were added.
    pub fn read_sessions(&self) -> Result<Vec<ExternalSession>> {
        JsonlReader::new(&self.context.fs, self.path.clone()).read_new_entries()
    }

    pub fn remove_sessions(&self, deleted_sessions: &[ExternalSession]) -> Result<()> {
        if deleted_sessions.is_empty() {
            return Ok(());
        }

        let lock = JsonlLock::acquire_lock(&self.context.fs, &self.path)?;
        let mut sessions = self.read_sessions()?;
        sessions.retain(|session| !deleted_sessions.contains(session));
        if sessions.is_empty() {
            return lock.delete_file();
        }
        lock.replace_content(&sessions.iter().flat_map(encode_line).collect::<Vec<u8>>())
    }
}
