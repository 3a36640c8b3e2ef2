//! `live/`, which has an entry `ID.ATTEMPT` for each attempt that is not in the index yet.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::context::StoreContext;
use crate::error::{LINK_OPERATION, Result};
use crate::id::{AttemptId, RunId};
use crate::layout::RECORD_FILE;

pub(crate) struct LiveSet<'a> {
    context: &'a StoreContext,
}

impl<'a> LiveSet<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context }
    }

    /// Only the entry's name matters. It is a hard link to the record in `run_directory`, because
    /// that is cheaper than a new file.
    pub(crate) fn add_entry(&self, attempt_id: AttemptId, run_directory: &Path) -> Result<()> {
        let path = self.get_entry_path(attempt_id);
        let create_link = || match fs::hard_link(run_directory.join(RECORD_FILE), &path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            result => result,
        };
        let fs = &self.context.fs;
        fs.create_with_parent(&path, || fs.retry_operation(LINK_OPERATION, &path, create_link))
    }

    /// Ignores errors, because sa-gc removes stale entries.
    pub(crate) fn remove_entry(&self, attempt_id: AttemptId) {
        let _ = fs::remove_file(self.get_entry_path(attempt_id));
    }

    pub(crate) fn has_entry(&self, attempt_id: AttemptId) -> bool {
        self.get_entry_path(attempt_id).exists()
    }

    pub(crate) fn has_more_entries_than(&self, entry_count: usize) -> bool {
        fs::read_dir(self.context.layout.get_live_directory())
            .is_ok_and(|mut entries| entries.nth(entry_count).is_some())
    }

    pub(crate) fn list_attempts(&self) -> Result<Vec<AttemptId>> {
        let names: Vec<String> =
            self.context.fs.list_names(&self.context.layout.get_live_directory())?;
        Ok(names.iter().filter_map(|name| parse_entry_name(name)).collect())
    }

    pub(crate) fn list_run_ids(&self) -> Result<HashSet<RunId>> {
        Ok(self.list_attempts()?.iter().map(|attempt_id| attempt_id.run_id).collect())
    }

    fn get_entry_path(&self, AttemptId { run_id, attempt }: AttemptId) -> PathBuf {
        self.context.layout.get_live_directory().join(format!("{run_id}.{attempt}"))
    }
}

fn parse_entry_name(name: &str) -> Option<AttemptId> {
    let (run_id, attempt) = name.split_once('.')?;
    Some(AttemptId { run_id: run_id.parse().ok()?, attempt: attempt.parse().ok()? })
}
