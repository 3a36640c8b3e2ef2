//! Builds new runs in `new/` and publishes each with one rename, so that no reader sees a partial run.

use sa_os::parallel;

use crate::checksum::FileChecksum;
use crate::context::StoreContext;
use crate::error::Result;
use crate::flock;
use crate::id::{AttemptId, Digest, RunId};
use crate::index::live::LiveSet;
use crate::init::initialize_store;
use crate::jsonl::writer::{JsonlWriter, encode_line};
use crate::labels::{Labels, list_record_labels};
use crate::layout::{REQUEST_FILE, get_task_file_name};
use crate::record::Record;
use crate::request::Request;
use crate::run::Run;
use crate::run::directory::RunDirectory;
use crate::run_lock::{RunLock, append_record};
use crate::wakeup::WakeupReceiver;

/// Staging fewer runs takes less time than starting threads.
const MIN_PARALLEL_RUN_COUNT: usize = 32;

/// The content of a run to stage.
#[derive(Clone, Copy)]
pub struct NewRun<'a> {
    pub record: &'a Record,
    pub request: &'a Request,
    pub task: &'a [u8],
}

/// A handle on `new/`.
pub struct StagingArea<'a> {
    context: &'a StoreContext,
}

impl<'a> StagingArea<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context }
    }

    /// Stages either all of `new_runs` or none.
    pub fn stage_runs(&self, new_runs: &[NewRun]) -> Result<Vec<StagedRun>> {
        if new_runs.len() >= MIN_PARALLEL_RUN_COUNT {
            // Otherwise the threads would race to initialize the store.
            initialize_store(self.context)?;
        }
        let results =
            parallel::map_on_cores(MIN_PARALLEL_RUN_COUNT, new_runs, |&run| self.stage_run(run));
        results.into_iter().collect()
    }

    /// Writes the run's files, after creating the store if it is missing.
    pub fn stage_run(&self, NewRun { record, request, task }: NewRun) -> Result<StagedRun> {
        initialize_store(self.context)?;
        // Constructed first, so that its destructor cleans up after an error below.
        let staged_run = StagedRun {
            directory: RunDirectory::new_staged(self.context, record.id),
            labels: list_record_labels(record),
            state: StagingState::Unpublished,
        };

        let fs = &self.context.fs;
        let directory = &staged_run.directory.path;
        fs.create_new_directory(directory)?;
        fs.write_file(&directory.join(REQUEST_FILE), &encode_line(request))?;
        if !task.is_empty() {
            fs.write_file(&directory.join(get_task_file_name(record.attempt)), task)?;
        }

        let record = Record { task_checksum: FileChecksum::from_content(task), ..record.clone() };
        let record_path = staged_run.directory.get_record_path();
        let mut writer =
            JsonlWriter::from_empty_file(fs.open_or_create(&record_path)?, record_path);
        append_record(fs, &mut writer, &record)?;
        Ok(staged_run)
    }
}

#[derive(PartialEq)]
enum StagingState {
    Unpublished,
    Published,
    Committed,
}

/// A new run. If it is dropped before [`Self::commit_run`], the run is deleted.
pub struct StagedRun {
    directory: RunDirectory,
    labels: Vec<Digest>,
    state: StagingState,
}

impl StagedRun {
    pub fn get_id(&self) -> RunId {
        self.directory.run_id
    }

    /// Returns a handle on the run in `new/`, for adding files before it is published.
    pub fn get_staged_run(&self) -> Run {
        Run { directory: self.directory.clone() }
    }

    /// Locks the run. Unless its record names a batch, this must precede [`Self::publish_run`].
    pub fn acquire_lock(&self) -> Result<RunLock> {
        let context = &self.directory.context;
        let record_path = self.directory.get_record_path();
        let file = context.fs.open_read_write(&record_path)?;
        flock::lock_exclusive(&file, &record_path)?;

        let record = self.directory.read_stored_record(&file)?;
        RunLock::new(Run::new(context, self.get_id()), file, record)
    }

    /// Creates the wakeup FIFO of a run that has not been published yet.
    pub fn create_wakeup_receiver(&self) -> Result<WakeupReceiver> {
        let context = &self.directory.context;
        let final_directory = context.layout.get_run_directory(self.get_id());
        WakeupReceiver::create_in(&context.fs, &self.directory.path, &final_directory)
    }

    /// Moves the run to `runs/`, and adds it to the labels of its name, key and conversation.
    pub fn publish_run(&mut self) -> Result<()> {
        let context = &self.directory.context;
        LiveSet::new(context).add_entry(self.get_first_attempt(), &self.directory.path)?;
        let final_directory = context.layout.get_run_directory(self.get_id());
        context.fs.move_directory(&self.directory.path, &final_directory)?;
        self.state = StagingState::Published;

        for &label in &self.labels {
            Labels::new(context).add_run(label, self.get_id())?;
        }
        Ok(())
    }

    /// Disables the rollback on drop.
    pub fn commit_run(mut self) {
        self.state = StagingState::Committed;
    }

    fn get_first_attempt(&self) -> AttemptId {
        AttemptId { run_id: self.get_id(), attempt: 1 }
    }
}

impl Drop for StagedRun {
    fn drop(&mut self) {
        if self.state == StagingState::Committed {
            return;
        }

        let context = &self.directory.context;
        if self.state == StagingState::Published {
            let final_directory = context.layout.get_run_directory(self.get_id());
            let _ = std::fs::rename(final_directory, &self.directory.path);
        }
        LiveSet::new(context).remove_entry(self.get_first_attempt());
        let _ = std::fs::remove_dir_all(&self.directory.path);
    }
}
