//! One lock and one wakeup FIFO for many queued runs, so that a queued run needs no process.

use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result};
use crate::flock;
use crate::id::{AttemptId, BatchId, RunId};
use crate::jsonl::reader::JsonlReader;
use crate::jsonl::writer::{JsonlWriter, encode_line};
use crate::layout::BATCH_LOCK_FILE;
use crate::run::Run;
use crate::run_lock::{RunLock, sync_runs_directory_once};
use crate::run_state::WaitCondition;
use crate::wakeup::WakeupReceiver;

/// Holds a batch's lock. Dropping it only closes this process's descriptor, so a forked child keeps
/// the lock.
pub struct BatchLock {
    context: StoreContext,
    batch_id: BatchId,
    directory: PathBuf,
    writer: JsonlWriter,
}

impl BatchLock {
    /// Builds the batch in the staging directory, so that it is never visible unlocked.
    pub(crate) fn create_batch(
        context: &StoreContext,
        batch_id: BatchId,
    ) -> Result<(Self, WakeupReceiver)> {
        let staged_directory = context.layout.get_staging_directory().join(batch_id.as_str());
        context.fs.create_new_directory(&staged_directory)?;
        let staged_lock_path = staged_directory.join(BATCH_LOCK_FILE);
        let file = context.fs.open_or_create(&staged_lock_path)?;
        flock::lock_exclusive(&file, &staged_lock_path)?;

        let directory = context.layout.get_batch_directory(batch_id);
        let receiver = WakeupReceiver::create_in(&context.fs, &staged_directory, &directory)?;
        context.fs.move_directory(&staged_directory, &directory)?;

        let writer = JsonlWriter::from_empty_file(file, directory.join(BATCH_LOCK_FILE));
        Ok((Self { context: context.clone(), batch_id, directory, writer }, receiver))
    }

    /// Whether the batch has not been removed.
    pub fn is_live(&self) -> bool {
        self.context.fs.is_path_locked(&self.writer.path).unwrap_or(true)
    }

    /// Continues the batch after the death of the process that was dispatching it, with which this one shares the
    /// lock. Returns those of `attempt_ids` that are still queued in it, and a new wakeup FIFO.
    pub fn recover_queue(
        &mut self,
        attempt_ids: &[AttemptId],
    ) -> Result<(Vec<AttemptId>, WakeupReceiver)> {
        let path = self.writer.path.clone();
        let file =
            self.writer.file.try_clone().with_context("duplicate the descriptor of", &path)?;
        self.writer = JsonlWriter::from_file(file, path.clone())?;
        let listed_ids: HashSet<RunId> =
            JsonlReader::new(&self.context.fs, path).read_new_entries()?.into_iter().collect();

        // A run leaves the batch before it is listed, so its record is authoritative.
        let mut queued_attempts = Vec::new();
        let mut unlisted_ids = Vec::new();
        for &attempt_id in attempt_ids.iter().filter(|id| !listed_ids.contains(&id.run_id)) {
            match Run::new(&self.context, attempt_id.run_id).read_record() {
                Ok(record) if record.batch_id == Some(self.batch_id) => {
                    queued_attempts.push(attempt_id);
                }
                Err(error) if error.is_resource_exhausted() => return Err(error),
                Ok(_) | Err(_) => unlisted_ids.push(attempt_id.run_id),
            }
        }
        self.record_dequeued(&unlisted_ids);

        let receiver =
            WakeupReceiver::create_in(&self.context.fs, &self.directory, &self.directory)?;
        Ok((queued_attempts, receiver))
    }

    /// Locks one of the batch's runs. The run leaves the batch when its record is next saved.
    pub fn lock_queued_run(&self, run_id: RunId) -> Result<RunLock> {
        let run = Run::new(&self.context, run_id);
        let file = run.directory.open_record_for_writing()?;
        flock::lock_exclusive(&file, &run.directory.get_record_path())?;

        let mut record = run.directory.read_stored_record(&file)?;
        record.batch_id = None;
        RunLock::new(run, file, record)
    }

    /// Saves what one of the batch's runs waits for. The run stays in the batch.
    pub fn save_wait_condition(
        &self,
        run_id: RunId,
        waiting_for: Option<WaitCondition>,
    ) -> Result<()> {
        let mut lock = self.lock_queued_run(run_id)?;
        if lock.record.waiting_for == waiting_for {
            return Ok(());
        }
        lock.record.batch_id = Some(self.batch_id);
        lock.record.waiting_for = waiting_for;
        lock.save_record()
    }

    /// Lists `run_ids` as having left the batch. If the write fails, watchers detect the change when
    /// the batch ends.
    pub fn record_dequeued(&mut self, run_ids: &[RunId]) {
        let lines: Vec<u8> = run_ids.iter().flat_map(encode_line).collect();
        let _ = self.writer.append_lines(&self.context.fs, &lines);
    }

    /// Syncs `runs/`, so that supervisors forked afterwards need not. If this fails, each of them
    /// tries again. Call it after the batch's runs are published.
    pub fn sync_runs_directory(&self) {
        let _ = sync_runs_directory_once(&self.context);
    }

    /// Ends the batch for every process that shares its lock. If the removal fails, sa-gc repeats it.
    pub fn remove_batch(&self) {
        let _ = std::fs::remove_dir_all(&self.directory);
        flock::unlock_file(&self.writer.file);
    }

    /// Returns a function that ends the batch without using a descriptor, for a panic hook.
    pub fn create_remover(&self) -> impl Fn() + Send + Sync + use<> {
        let directory = self.directory.clone();
        move || {
            let _ = std::fs::remove_dir_all(&directory);
        }
    }
}

impl AsFd for BatchLock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.writer.file.as_fd()
    }
}
