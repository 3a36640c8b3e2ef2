//! A run's directory and its record file, on which all other handles of the run are built.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::context::StoreContext;
use crate::error::{Corruption, IoResultExt, Result, StoreError, StoreResultExt};
use crate::failure::{Failure, FailureReason};
use crate::flock;
use crate::id::RunId;
use crate::jsonl::reverse::read_last_line;
use crate::layout::RECORD_FILE;
use crate::record::Record;
use crate::run::reuse::apply_reuse_marker;
use crate::run_state::RunState;
use crate::timestamp::Timestamp;

const FINISHED_RUN_LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub(crate) struct RunDirectory {
    pub(crate) context: StoreContext,
    pub(crate) run_id: RunId,
    pub(crate) path: PathBuf,
}

impl RunDirectory {
    /// Refers to `runs/ID`, which may not exist.
    pub(crate) fn new(context: &StoreContext, run_id: RunId) -> Self {
        Self { context: context.clone(), run_id, path: context.layout.get_run_directory(run_id) }
    }

    /// Refers to `new/ID`, where the run is until it is published.
    pub(crate) fn new_staged(context: &StoreContext, run_id: RunId) -> Self {
        let path = context.layout.get_staged_run_directory(run_id);
        Self { context: context.clone(), run_id, path }
    }

    pub(crate) fn is_present(&self) -> bool {
        self.path.is_dir()
    }

    pub(crate) fn get_record_path(&self) -> PathBuf {
        self.path.join(RECORD_FILE)
    }

    /// Converts "file not found" in `result`, for a `path` that every run must have, to
    /// `RunNotFound` if the directory is missing too, and otherwise to `Corrupt`.
    pub(crate) fn require_file<T>(&self, path: &Path, result: Result<T>) -> Result<T> {
        match result.allow_missing()? {
            Some(value) => Ok(value),
            None if self.is_present() => {
                Err(StoreError::from_corruption(path, Corruption::MissingFile))
            }
            None => Err(StoreError::from_missing_run(self.run_id)),
        }
    }

    /// Returns the current record. A run whose supervisor died reads as failed, with reason `lost`.
    pub(crate) fn read_record(&self) -> Result<Record> {
        let path = self.get_record_path();
        let file = self.require_file(&path, self.context.fs.open_read_only(&path))?;
        let mut record = self.read_stored_record(&file)?;

        // Probe the batch first: a run moves from its batch's lock to its own, and never back.
        while record.state.is_live()
            && !self.is_in_live_batch(&record)?
            && !flock::is_locked(&file, &path)?
        {
            let latest_record = self.read_stored_record(&file)?;
            if latest_record == record {
                return self.convert_to_lost(record, &file);
            }
            record = latest_record;
        }
        Ok(record)
    }

    /// Returns the last record in `file` with its reuse marker, without checking liveness.
    pub(crate) fn read_stored_record(&self, file: &File) -> Result<Record> {
        let path = self.get_record_path();
        let Some(line) = read_last_line(file, &path)? else {
            return Err(StoreError::from_corruption(&path, Corruption::NoCompleteLine));
        };

        let mut record = Record::parse_line(&path, &line)?;
        if record.id != self.run_id {
            let cause = Corruption::WrongRunId { actual_id: record.id };
            return Err(StoreError::from_corruption(&path, cause));
        }
        apply_reuse_marker(&self.context.fs, &self.path, &mut record)?;
        Ok(record)
    }

    pub(crate) fn is_in_live_batch(&self, record: &Record) -> Result<bool> {
        let Some(batch_id) = record.batch_id else { return Ok(false) };
        self.context.fs.is_path_locked(&self.context.layout.get_batch_lock_path(batch_id))
    }

    /// Returns the final record of a run whose `file` is unlocked although `record` is live.
    pub(crate) fn convert_to_lost(&self, mut record: Record, file: &File) -> Result<Record> {
        let message = if record.state == RunState::Queued {
            "its supervisor died before it started".into()
        } else {
            format!("its supervisor died; sa-launch --resume {} continues it", record.id)
        };
        record.mark_ended(RunState::Failed, Some(Failure::new(FailureReason::Lost, message)));

        // Use the time of the last write, so that all readers derive the same record.
        let modified_at = file.metadata().and_then(|metadata| metadata.modified());
        let modified_at = modified_at.with_context("stat", &self.get_record_path())?;
        record.ended_at = Some(Timestamp::from_system_time(modified_at));
        Ok(record)
    }

    pub(crate) fn open_record_for_writing(&self) -> Result<File> {
        let path = self.get_record_path();
        self.require_file(&path, self.context.fs.open_read_write(&path))
    }

    /// Opens and locks the record file. Fails with `RunIsLive` if a supervisor holds the lock.
    pub(crate) fn lock_unsupervised_record(&self) -> Result<File> {
        let path = self.get_record_path();
        let file = self.open_record_for_writing()?;
        let deadline = Instant::now() + FINISHED_RUN_LOCK_TIMEOUT;

        // A blocking lock could last for a whole attempt that another process starts. Any other
        // conflict is brief: a probe, the last step of a supervisor, or a concurrent caller.
        while !flock::try_lock_exclusive(&file, &path)? {
            if self.read_record()?.state.is_live() || Instant::now() > deadline {
                return Err(StoreError::RunIsLive { run_id: self.run_id });
            }
            std::thread::sleep(LOCK_RETRY_DELAY);
        }

        if !flock::is_same_file(&file, &path)? {
            return Err(StoreError::from_missing_run(self.run_id));
        }
        Ok(file)
    }

    /// Fails with `RunNotFound` if sa-gc has deleted the run. sa-gc checks what protects a run under
    /// the run's lock, so after this call it sees any protection that was written before.
    pub(crate) fn check_not_deleted(&self) -> Result<()> {
        match self.lock_unsupervised_record() {
            Ok(_) | Err(StoreError::Corrupt { .. }) => Ok(()),
            Err(StoreError::RunIsLive { .. }) if self.read_record()?.state.is_live() => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Returns the directory with the wakeup FIFO of the process that owns the run: that of its
    /// batch while it is queued in one, and otherwise its own.
    pub(crate) fn find_wakeup_directory(&self) -> PathBuf {
        match self.read_record() {
            Ok(Record { batch_id: Some(batch_id), .. }) => {
                self.context.layout.get_batch_directory(batch_id)
            }
            _ => self.path.clone(),
        }
    }
}
