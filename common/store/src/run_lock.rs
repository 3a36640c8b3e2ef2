//! A run's exclusive lock, which is required to write its record.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::Ordering::Relaxed;

use crate::checksum::FileChecksum;
use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreError, StoreResultExt};
use crate::flock;
use crate::fs::{FileSystem, sync_directory};
use crate::index::file::IndexFile;
use crate::index::live::LiveSet;
use crate::jsonl::writer::{JsonlWriter, encode_line};
use crate::labels::Labels;
use crate::layout::{REQUEST_FILE, get_task_file_name};
use crate::record::Record;
use crate::request::Request;
use crate::run::Run;
use crate::wakeup::WakeupReceiver;

/// The smallest block that file systems allocate.
const BLOCK_BYTES: u64 = 4096;
/// An upper bound for how much longer a final record is than a live one.
const MAX_FINAL_GROWTH_BYTES: u64 = 1500;

/// Holds the lock on `record.jsonl`. Dropping it only closes this process's descriptor, so a forked
/// child keeps the lock.
pub struct RunLock {
    run: Run,
    writer: JsonlWriter,
    /// Changes are written by [`Self::save_record`].
    pub record: Record,
}

impl RunLock {
    /// `file` is the locked record file of `run`.
    pub(crate) fn new(run: Run, file: File, record: Record) -> Result<Self> {
        let writer = JsonlWriter::from_file(file, run.directory.get_record_path())?;
        Ok(Self { run, writer, record })
    }

    /// Locks a run that has ended, or fails with `RunIsLive`. If the run was lost, this also writes
    /// its final record, unless the disk is full.
    pub fn lock_finished_run(run: &Run) -> Result<Self> {
        let directory = &run.directory;
        let file = directory.lock_unsupervised_record()?;
        let record = directory.read_stored_record(&file)?;
        if directory.is_in_live_batch(&record)? {
            return Err(StoreError::RunIsLive { run_id: record.id });
        }
        if !record.state.is_live() {
            return Self::new(run.clone(), file, record);
        }

        let lost_record = directory.convert_to_lost(record, &file)?;
        let mut lock = Self::new(run.clone(), file, lost_record)?;
        if append_record(&FileSystem::without_retries(), &mut lock.writer, &lock.record).is_ok() {
            IndexFile::new(&directory.context).move_to_index(&lock.record);
        }
        Ok(lock)
    }

    pub fn get_run(&self) -> &Run {
        &self.run
    }

    /// Creates the wakeup FIFO of a run that has been published.
    pub fn create_wakeup_receiver(&self) -> Result<WakeupReceiver> {
        let directory = &self.run.directory;
        WakeupReceiver::create_in(&directory.context.fs, &directory.path, &directory.path)
    }

    /// Appends `self.record` to the record file.
    pub fn save_record(&mut self) -> Result<()> {
        append_record(&self.run.directory.context.fs, &mut self.writer, &self.record)
    }

    /// Publishes the attempt in `self.record`, with its `request` and `task`. Fails without writing
    /// if the stored request has unknown keys, which replacing it would erase.
    pub fn begin_attempt(&mut self, request: &Request, task: &[u8]) -> Result<()> {
        self.run.read_request_strictly()?;

        let directory = &self.run.directory;
        let fs = &directory.context.fs;
        fs.write_file(&directory.path.join(get_task_file_name(self.record.attempt)), task)?;
        self.record.task_checksum = FileChecksum::from_content(task);
        LiveSet::new(&directory.context)
            .add_entry(self.record.get_attempt_id(), &directory.path)?;
        fs.replace_file(&directory.path.join(REQUEST_FILE), &encode_line(request))?;
        self.save_record()?;

        // The entry makes sa-mcp reread the record. Without it, a wait for the run's id still works.
        if let Some(client) = &self.record.client {
            let labels = Labels::new(&self.run.directory.context);
            let _ = labels.add_run(client.conversation_id, self.record.id);
        }
        Ok(())
    }

    /// Unlocks a run whose final record has been saved. `on_unlocked` is called as soon as other
    /// processes can act on that, before the slower index update and sync.
    pub fn release_lock(self, on_unlocked: impl FnOnce()) -> Record {
        flock::unlock_file(&self.writer.file);
        on_unlocked();

        IndexFile::new(&self.run.directory.context).move_to_index(&self.record);
        if self.record.started_at.is_some() {
            // No process remains to report an error to. Data that is lost fails its checksum.
            let _ = self.sync_to_disk();
        }
        self.record
    }

    /// Makes the saved record and the output durable.
    pub fn sync_to_disk(&self) -> Result<()> {
        let directory = &self.run.directory;
        let output_path = self.run.get_output().get_path(self.record.attempt);
        if let Some(output) = directory.context.fs.open_read_only(&output_path).allow_missing()? {
            output.sync_data().with_context("sync", &output_path)?;
        }
        self.writer.file.sync_data().with_context("sync", &self.writer.path)?;

        // The directory entries of the run's files, and that of the run itself, must be durable too.
        sync_directory(&directory.path)?;
        sync_runs_directory_once(&directory.context)
    }
}

impl AsFd for RunLock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.writer.file.as_fd()
    }
}

/// Appends `record`. For a live one, it first reserves space for the final record, so that the run
/// can be stopped on a full disk.
pub(crate) fn append_record(
    fs: &FileSystem,
    writer: &mut JsonlWriter,
    record: &Record,
) -> Result<()> {
    let line = record.encode_line();
    let required_bytes = writer.byte_count + 2 * line.len() as u64 + MAX_FINAL_GROWTH_BYTES;
    let allocated_bytes = writer.byte_count.next_multiple_of(BLOCK_BYTES).max(BLOCK_BYTES);
    if record.state.is_live() && required_bytes > allocated_bytes {
        fs.retry_operation("reserve space in", &writer.path, || {
            sa_os::fs::reserve_space(&writer.file, required_bytes)
        })?;
    }
    writer.append_lines(fs, &line)
}

pub(crate) fn sync_runs_directory_once(context: &StoreContext) -> Result<()> {
    if !context.flags.is_runs_directory_synced.load(Relaxed) {
        sync_directory(&context.layout.get_runs_directory())?;
        context.flags.is_runs_directory_synced.store(true, Relaxed);
    }
    Ok(())
}
