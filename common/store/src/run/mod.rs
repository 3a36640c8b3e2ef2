//! One run: its record, request and task, and a handle for each of its other files.

pub(crate) mod descendants;
pub(crate) mod directory;
pub(crate) mod inbox;
pub(crate) mod inbox_entry;
pub(crate) mod journal;
pub(crate) mod log;
pub(crate) mod notifications;
pub(crate) mod output;
pub(crate) mod pin;
pub(crate) mod provenance;
pub(crate) mod reads;
pub(crate) mod reuse;

use std::fs::File;
use std::path::{Path, PathBuf};

use sa_model::Usage;

use self::descendants::DescendantLog;
use self::directory::RunDirectory;
use self::inbox::Inbox;
use self::journal::Journal;
use self::log::RunLog;
use self::notifications::Notifications;
use self::output::RunOutput;
use self::pin::RunPin;
use self::provenance::Provenance;
use self::reads::ReadLog;
use crate::checksum::FileChecksum;
use crate::context::StoreContext;
use crate::error::{Corruption, Result, StoreError, StoreResultExt};
use crate::external_session::ExternalSession;
use crate::id::{Digest, RunId};
use crate::jsonl::writer::encode_line;
use crate::layout::{REQUEST_FILE, RunFile, SESSION_FILE, get_image_file_name, get_task_file_name};
use crate::record::Record;
use crate::request::{InputImage, Request};
use crate::timestamp::Timestamp;
use crate::unknown_keys::parse_with_ignored_paths;
use crate::wakeup;

/// A handle on a run, which may not exist. Writing its record requires a [`RunLock`](crate::RunLock).
#[derive(Clone)]
pub struct Run {
    pub(crate) directory: RunDirectory,
}

impl Run {
    pub(crate) fn new(context: &StoreContext, run_id: RunId) -> Self {
        Self { directory: RunDirectory::new(context, run_id) }
    }

    pub fn get_id(&self) -> RunId {
        self.directory.run_id
    }

    pub fn get_directory(&self) -> &Path {
        &self.directory.path
    }

    /// Whether the run's directory exists.
    pub fn is_present(&self) -> bool {
        self.directory.is_present()
    }

    /// Returns the usage in `record`, which is this run's, plus that of its descendants.
    pub fn read_total_usage(&self, record: &Record) -> Result<Usage> {
        Ok(record.usage + self.get_descendants().read_total_usage()?)
    }

    /// While the run owns a slot of `--worktree-cache`, its worktree is in that slot.
    pub fn get_file_path(&self, file: RunFile) -> PathBuf {
        let layout = &self.directory.context.layout;
        if matches!(file, RunFile::Worktree)
            && let Some(slot_directory) = layout.find_slot_directory(&self.directory.path)
        {
            return slot_directory.join(file.get_file_name());
        }
        self.directory.path.join(file.get_file_name())
    }

    /// Writes `file` with mode 0600, and returns its path.
    pub fn write_file(&self, file: RunFile, content: &[u8]) -> Result<PathBuf> {
        let path = self.get_file_path(file);
        self.directory.context.fs.write_file(&path, content)?;
        Ok(path)
    }

    /// Replaces `file` atomically.
    pub fn replace_file(&self, file: RunFile, content: &[u8]) -> Result<()> {
        self.directory.context.fs.replace_file(&self.get_file_path(file), content)
    }

    /// Returns the current record. A run whose supervisor died reads as failed, with reason `lost`.
    pub fn read_record(&self) -> Result<Record> {
        self.directory.read_record()
    }

    /// Reads the request, ignoring unknown keys.
    pub fn read_request(&self) -> Result<Request> {
        self.parse_request_file(|json| serde_json::from_slice(json))
    }

    /// Reads the request in order to resume the run. Fails if it has an unknown key at any depth,
    /// because that may be a restriction from a newer sa that this version would not enforce.
    pub fn read_request_strictly(&self) -> Result<Request> {
        let (request, ignored_paths) = self.parse_request_file(parse_with_ignored_paths)?;
        if ignored_paths.is_empty() {
            return Ok(request);
        }
        let keys = ignored_paths.iter().map(|segments| segments.join(".")).collect();
        Err(StoreError::UnknownRequestKeys { run_id: self.get_id(), keys })
    }

    fn parse_request_file<T>(&self, parse: fn(&[u8]) -> serde_json::Result<T>) -> Result<T> {
        let path = self.directory.path.join(REQUEST_FILE);
        let json =
            self.directory.require_file(&path, self.directory.context.fs.read_file(&path))?;
        parse(&json).map_err(|error| StoreError::from_corruption(&path, error))
    }

    /// Reads the task of `attempt` for display. It is empty if the attempt had none.
    pub fn read_task(&self, attempt: u32) -> Result<Vec<u8>> {
        let path = self.directory.path.join(get_task_file_name(attempt));
        Ok(self.directory.context.fs.read_file(&path).allow_missing()?.unwrap_or_default())
    }

    /// Reads the task of the attempt in `record` for execution. Fails unless it matches the
    /// recorded checksum, because a truncated instruction can be destructive.
    pub fn read_verified_task(&self, record: &Record) -> Result<Vec<u8>> {
        if record.task_checksum.is_none() {
            return Ok(Vec::new());
        }

        let task = self.read_task(record.attempt)?;
        if FileChecksum::from_content(&task) != record.task_checksum {
            let path = self.directory.path.join(get_task_file_name(record.attempt));
            return Err(StoreError::from_corruption(&path, Corruption::TaskMismatch));
        }
        Ok(task)
    }

    pub fn write_image(&self, image: &InputImage, content: &[u8]) -> Result<()> {
        let path = self.directory.path.join(get_image_file_name(image.digest));
        self.directory.context.fs.write_file(&path, content)
    }

    /// Reads the content of `image`. Fails unless it has the recorded digest.
    pub fn read_verified_image(&self, image: &InputImage) -> Result<Vec<u8>> {
        let path = self.directory.path.join(get_image_file_name(image.digest));
        let content =
            self.directory.require_file(&path, self.directory.context.fs.read_file(&path))?;
        if Digest::from_parts(&[&content]) != image.digest {
            return Err(StoreError::from_corruption(&path, Corruption::TaskMismatch));
        }
        Ok(content)
    }

    /// Opens the task of `attempt`. Returns `None` if the attempt had none.
    pub fn open_task(&self, attempt: u32) -> Result<Option<File>> {
        let path = self.directory.path.join(get_task_file_name(attempt));
        self.directory.context.fs.open_read_only(&path).allow_missing()
    }

    /// Returns `None` if no session was saved, or its file is unreadable.
    pub fn read_external_session(&self) -> Option<ExternalSession> {
        let path = self.directory.path.join(SESSION_FILE);
        serde_json::from_slice(&self.directory.context.fs.read_file(&path).ok()?).ok()
    }

    /// The paths in `session` must be UTF-8.
    pub fn write_external_session(&self, session: &ExternalSession) -> Result<()> {
        let path = self.directory.path.join(SESSION_FILE);
        self.directory.context.fs.write_file(&path, &encode_line(session))
    }

    /// Returns the time of the last write to the record, by the file system's clock.
    pub fn read_modification_time(&self) -> Option<Timestamp> {
        let metadata = self.directory.get_record_path().metadata().ok()?;
        metadata.modified().ok().map(Timestamp::from_system_time)
    }

    /// Makes the run's supervisor, if it has one, read its files again.
    pub fn send_wakeup(&self) {
        wakeup::send_wakeup(&self.directory.path);
    }

    pub fn get_output(&self) -> RunOutput<'_> {
        RunOutput::new(&self.directory)
    }

    pub fn get_inbox(&self) -> Inbox<'_> {
        Inbox::new(&self.directory)
    }

    pub fn get_log(&self) -> RunLog<'_> {
        RunLog::new(&self.directory)
    }

    pub fn get_journal(&self) -> Journal<'_> {
        Journal::new(&self.directory)
    }

    pub fn get_descendants(&self) -> DescendantLog<'_> {
        DescendantLog::new(&self.directory)
    }

    pub fn get_notifications(&self) -> Notifications<'_> {
        Notifications::new(&self.directory)
    }

    pub fn get_provenance(&self) -> Provenance<'_> {
        Provenance::new(&self.directory)
    }

    pub fn get_reads(&self) -> ReadLog<'_> {
        ReadLog::new(&self.directory)
    }

    pub fn get_pin(&self) -> RunPin<'_> {
        RunPin::new(&self.directory)
    }
}
