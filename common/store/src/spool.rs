//! `spools/`, in which sa-gc keeps the record of each run that it deletes for the processes that watch the store.
//!
//! A watcher can be suspended or blocked on its output for any time. A spool lets it read every change afterwards,
//! without delaying a deletion.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::context::StoreContext;
use crate::error::Result;
use crate::flock;
use crate::fs::FileSystem;
use crate::id::{LeaseId, RunId};
use crate::run_lock::RunLock;
use crate::timestamp::Timestamp;

/// The name of a spool's directory, `ID.TIME`.
pub(crate) struct SpoolName {
    /// When its watcher started.
    pub(crate) started_at: Timestamp,
}

impl FromStr for SpoolName {
    type Err = humantime::TimestampError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let time = name.split_once('.').map_or("", |(_, time)| time);
        Ok(Self { started_at: time.parse()? })
    }
}

/// The watcher's handle on its spool, which is locked until it is dropped or the process exits.
pub(crate) struct RecordSpool {
    fs: FileSystem,
    pub(crate) directory: PathBuf,
    _lock: File,
}

impl RecordSpool {
    pub(crate) fn create_spool(context: &StoreContext, started_at: Timestamp) -> Result<Self> {
        let fs = context.fs.clone_without_retries();
        let name = format!("{}.{started_at}", LeaseId::generate_random());
        let directory = context.layout.get_spools_directory().join(name);
        fs.create_new_directory(&directory)?;

        let lock = fs.open_read_only(&directory)?;
        flock::lock_exclusive(&lock, &directory)?;
        Ok(Self { fs, directory, _lock: lock })
    }

    pub(crate) fn list_run_ids(&self) -> Result<Vec<RunId>> {
        self.fs.list_names(&self.directory)
    }

    pub(crate) fn get_record_path(&self, run_id: RunId) -> PathBuf {
        get_entry_path(&self.directory, run_id)
    }
}

impl Drop for RecordSpool {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.directory);
    }
}

/// Links the record of a run that is about to be deleted into the spool of each watcher that reports its end.
/// Errors are ignored, because a deletion must work on a full disk.
pub(crate) fn link_into_spools(lock: &RunLock) {
    let record = &lock.record;
    let run_directory = &lock.get_run().directory;
    let StoreContext { layout, fs, .. } = &run_directory.context;

    let parent_directory = layout.get_spools_directory();
    for name in fs.list_names::<String>(&parent_directory).unwrap_or_default() {
        let directory = parent_directory.join(&name);
        // The `ended_at` of a lost run is that of its last write, which can be long before its end.
        if let Ok(SpoolName { started_at }) = name.parse()
            && (record.is_lost() || record.ended_at >= Some(started_at))
            && fs.is_path_locked(&directory).unwrap_or(true)
        {
            let _ = fs::hard_link(
                run_directory.get_record_path(),
                get_entry_path(&directory, record.id),
            );
        }
    }
}

fn get_entry_path(spool_directory: &Path, run_id: RunId) -> PathBuf {
    spool_directory.join(run_id.as_str())
}
