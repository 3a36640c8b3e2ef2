//! Finds runs by name, key or conversation without listing them: `labels/`.
//!
//! A label file lists the ids of the runs with one name or key, oldest first. It is only a hint,
//! and each run's record is authoritative.
//!
//! sa-gc never locks a label, because a suspended sa-gc would then block launches. It renames each
//! change into or out of `labels/pruning/` instead. Every append removes that directory, so that a
//! change computed from outdated content fails.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::client::ConversationReader;
use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreError, StoreResultExt};
use crate::flock;
use crate::fs::may_exist;
use crate::id::{Digest, RunId};
use crate::jsonl::reverse::ReverseLineReader;
use crate::jsonl::writer::JsonlLock;
use crate::record::Record;
use crate::run::directory::RunDirectory;

/// Bounds the cost of a lookup for a name or key that a cron job has used for years.
const MAX_LOOKUP_RUN_COUNT: usize = 32;

pub(crate) enum NameLookup {
    Found(Box<Record>),
    /// The newest run with the name has been deleted, and an older run must not replace it.
    Deleted,
    Unknown,
}

fn compute_name_label(name: &str) -> Digest {
    Digest::from_parts(&[b"name", name.as_bytes()])
}

pub(crate) fn list_record_labels(record: &Record) -> Vec<Digest> {
    let name_label = record.name.as_deref().map(compute_name_label);
    let conversation_label = record.client.as_ref().map(|client| client.conversation_id);
    name_label.into_iter().chain(record.key).chain(conversation_label).collect()
}

/// A handle on `labels/`.
pub struct Labels<'a> {
    context: &'a StoreContext,
}

impl<'a> Labels<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context }
    }

    /// Returns `None` if no run has `name`, or if the newest one has been deleted.
    pub fn find_newest_by_name(&self, name: &str) -> Result<Option<Record>> {
        match self.look_up_name(name)? {
            NameLookup::Found(record) => Ok(Some(*record)),
            NameLookup::Deleted | NameLookup::Unknown => Ok(None),
        }
    }

    pub(crate) fn look_up_name(&self, name: &str) -> Result<NameLookup> {
        let label = compute_name_label(name);
        for run_id in self.read_newest_ids(label)? {
            match RunDirectory::new(self.context, run_id).read_record() {
                Ok(record) if list_record_labels(&record).contains(&label) => {
                    return Ok(NameLookup::Found(Box::new(record)));
                }
                Ok(_) => {}
                Err(StoreError::RunNotFound { .. }) => return Ok(NameLookup::Deleted),
                Err(error) => return Err(error),
            }
        }
        Ok(NameLookup::Unknown)
    }

    /// Returns the newest runs that still have `key`, newest first. It omits deleted and corrupt
    /// runs, so that their launches are repeated.
    pub fn iter_runs_by_key(&self, key: Digest) -> Result<impl Iterator<Item = Result<Record>>> {
        let run_ids = self.read_newest_ids(key)?.into_iter();
        Ok(run_ids.filter_map(move |run_id| {
            match RunDirectory::new(self.context, run_id).read_record() {
                Ok(record) => (record.key == Some(key)).then_some(Ok(record)),
                Err(StoreError::RunNotFound { .. } | StoreError::Corrupt { .. }) => None,
                Err(error) => Some(Err(error)),
            }
        }))
    }

    pub fn create_conversation_reader(&self, conversation_id: Digest) -> ConversationReader {
        ConversationReader::new(&self.context.fs, self.get_label_path(conversation_id))
    }

    /// Returns the last `MAX_LOOKUP_RUN_COUNT` ids in `label`, newest first.
    fn read_newest_ids(&self, label: Digest) -> Result<Vec<RunId>> {
        let mut run_ids = Vec::new();
        let path = self.get_label_path(label);
        let Some(file) = self.context.fs.open_read_only(&path).allow_missing()? else {
            return Ok(run_ids);
        };

        // Skipping a truncated or corrupt line could return an older run as the newest.
        let mut reader = ReverseLineReader::new(&file, &path)?;
        while !reader.is_truncated
            && run_ids.len() < MAX_LOOKUP_RUN_COUNT
            && let Some(line) = reader.read_previous_line()?
            && let Ok(run_id) = serde_json::from_slice(&line)
        {
            run_ids.push(run_id);
        }
        Ok(run_ids)
    }

    pub(crate) fn add_run(&self, label: Digest, run_id: RunId) -> Result<()> {
        let path = self.get_label_path(label);
        loop {
            let mut lock = JsonlLock::acquire_with_parent(&self.context.fs, &path)?;
            lock.append_value(&run_id)?;
            if self.try_cancel_pruning()? && flock::is_same_file(&lock.writer.file, &path)? {
                return Ok(());
            }
        }
    }

    /// Returns false if sa-gc added a file to the pruning directory during its removal.
    fn try_cancel_pruning(&self) -> Result<bool> {
        let pruning_directory = self.context.layout.get_label_pruning_directory();
        match fs::remove_dir_all(&pruning_directory) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(false),
            Err(error) => Err(error).with_context("delete", &pruning_directory),
        }
    }

    /// Removes the ids of deleted runs from `label`, except that the newest id stays while an older
    /// run exists. The caller must hold the gc pass lock.
    pub(crate) fn prune_label(&self, label: Digest) -> Result<()> {
        // Create the directory before reading, so that any later append cancels this change.
        let pruning_directory = self.context.layout.get_label_pruning_directory();
        self.context.fs.create_directory_all(&pruning_directory)?;
        let path = self.get_label_path(label);
        let old_content = self.context.fs.read_file(&path)?;

        let mut new_content = Vec::new();
        let mut lines = old_content.split_inclusive(|&byte| byte == b'\n').peekable();
        while let Some(line) = lines.next() {
            let is_deleted = serde_json::from_slice(line)
                .is_ok_and(|run_id| !may_exist(&self.context.layout.get_run_directory(run_id)));
            let is_tombstone = lines.peek().is_none() && !new_content.is_empty();
            if !is_deleted || is_tombstone {
                new_content.extend_from_slice(line);
            }
        }

        let temp_path = pruning_directory.join("label");
        if new_content.is_empty() {
            fs::rename(&path, &temp_path).with_context("rename", &path)?;
            fs::remove_file(&temp_path).with_context("delete", &temp_path)?;
        } else if new_content.len() < old_content.len() {
            self.context.fs.write_file(&temp_path, &new_content)?;
            fs::rename(&temp_path, &path).with_context("replace", &path)?;
        }
        Ok(())
    }

    fn get_label_path(&self, label: Digest) -> PathBuf {
        self.context.layout.get_labels_directory().join(label.as_str())
    }
}
