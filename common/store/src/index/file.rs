//! `index.jsonl`, which has the final record of each attempt that has ended.

use std::collections::HashSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreResultExt};
use crate::flock;
use crate::format::FORMAT_VERSION;
use crate::id::RunId;
use crate::index::live::LiveSet;
use crate::index::retention::RetentionRecord;
use crate::jsonl::parallel::{MAX_SERIAL_BYTES, map_lines};
use crate::jsonl::reverse::ReverseLineReader;
use crate::jsonl::writer::JsonlLock;
use crate::record::Record;
use crate::run::reuse::apply_reuse_marker;

/// The first line. It is written only when no record can be missing: in a new store, or by a rebuild.
pub(crate) const INDEX_HEADER: &[u8] = b"{\"index\":1}\n";
const INITIAL_LOCK_DELAY: Duration = Duration::from_micros(50);
/// The delay doubles up to this value, so the total wait is under one second.
const MAX_LOCK_DELAY: Duration = Duration::from_millis(500);

/// Whether the records read from the index carry their unknown keys.
#[derive(Clone, Copy)]
pub(crate) enum UnknownKeyPolicy {
    /// Faster, for records that are not written back.
    Ignore,
    Keep,
}

pub(crate) struct IndexFile<'a> {
    context: &'a StoreContext,
    path: PathBuf,
}

impl<'a> IndexFile<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context, path: context.layout.get_index_path() }
    }

    pub(crate) fn create_empty_index(&self) -> Result<()> {
        let lock = JsonlLock::acquire_lock(&self.context.fs, &self.path)?;
        if lock.writer.byte_count > 0 {
            return Ok(());
        }
        lock.replace_content(INDEX_HEADER)
    }

    /// Returns `None` on timeout. The lock's owner may be suspended, and the index is only a cache.
    pub(crate) fn try_lock(&self) -> Result<Option<JsonlLock>> {
        let timed_out = &self.context.flags.index_lock_timed_out;
        let mut delay = INITIAL_LOCK_DELAY;
        loop {
            match JsonlLock::try_acquire(&self.context.fs, &self.path)? {
                // Delete an index whose last line was truncated. Removing only that line would
                // leave a valid file with a missing record.
                Some(lock) if lock.writer.was_truncated => lock.delete_file()?,
                Some(lock) => {
                    timed_out.store(false, Relaxed);
                    return Ok(Some(lock));
                }
                None if delay > MAX_LOCK_DELAY || timed_out.load(Relaxed) => {
                    timed_out.store(true, Relaxed);
                    return Ok(None);
                }
                None => {
                    std::thread::sleep(delay);
                    delay *= 2;
                }
            }
        }
    }

    /// Moves the ended attempt in `record` from `live/` to the index. Returns false if that fails,
    /// in which case listings still find it through `live/`.
    pub(crate) fn move_to_index(&self, record: &Record) -> bool {
        let context = self.context.without_retries();
        let was_appended = match IndexFile::new(&context).try_lock() {
            Ok(Some(mut lock)) => append_record(&context, &mut lock, record.clone()).is_ok(),
            Ok(None) | Err(_) => false,
        };
        if was_appended {
            LiveSet::new(&context).remove_entry(record.get_attempt_id());
        }
        was_appended
    }

    /// Whether [`Self::map_records`] will use several threads.
    pub(crate) fn is_large(&self) -> bool {
        self.path.metadata().is_ok_and(|metadata| metadata.len() > MAX_SERIAL_BYTES)
    }

    /// Applies `map_record` to the record in each line. The results are in file order, grouped by
    /// block. Returns `None` if the index is invalid or has a corrupt line, which may have been a
    /// run's last attempt.
    pub(crate) fn map_records<T: Send>(
        &self,
        policy: UnknownKeyPolicy,
        map_record: impl Fn(&Record) -> T + Sync,
    ) -> Result<Option<Vec<Vec<T>>>> {
        self.map_lines_if_valid(|line| {
            let record: Record = match policy {
                UnknownKeyPolicy::Ignore => serde_json::from_str(line).ok()?,
                UnknownKeyPolicy::Keep => Record::parse_line(&self.path, line.as_bytes()).ok()?,
            };
            (record.format <= FORMAT_VERSION).then(|| map_record(&record))
        })
    }

    /// Like [`Self::map_records`], but parses only part of each line, and passes the line too.
    pub(crate) fn map_retention_records<T: Send>(
        &self,
        map_record: impl Fn(&str, &RetentionRecord) -> T + Sync,
    ) -> Result<Option<Vec<Vec<T>>>> {
        self.map_lines_if_valid(|line| {
            let record: RetentionRecord = serde_json::from_str(line).ok()?;
            (record.format <= FORMAT_VERSION).then(|| map_record(line, &record))
        })
    }

    fn map_lines_if_valid<T: Send>(
        &self,
        map_line: impl Fn(&str) -> Option<T> + Sync,
    ) -> Result<Option<Vec<Vec<T>>>> {
        let Some(file) = self.open_if_valid()? else { return Ok(None) };
        map_lines(&file, map_line).with_context("read", &self.path)
    }

    /// Returns the last `max_count` runs in the index that still exist. Stops at a corrupt line.
    pub(crate) fn read_latest_ids(&self, max_count: usize) -> Result<HashSet<RunId>> {
        let mut run_ids = HashSet::new();
        let Some(file) = self.open_if_valid()? else { return Ok(run_ids) };

        let mut reader = ReverseLineReader::new(&file, &self.path)?;
        while run_ids.len() < max_count
            && let Some(line) = reader.read_previous_line()?
            && let Ok(record) = Record::parse_line(&self.path, &line)
        {
            if self.context.layout.get_run_directory(record.id).is_dir() {
                run_ids.insert(record.id);
            }
        }
        Ok(run_ids)
    }

    /// Removes the lines of runs that no longer exist.
    pub(crate) fn prune_deleted_runs(&self) -> Result<()> {
        let Some(lock) = self.try_lock()? else { return Ok(()) };
        let run_ids: HashSet<RunId> = self.context.list_run_ids()?.into_iter().collect();
        let copy_if_present = |line: &str, record: &RetentionRecord| {
            run_ids.contains(&record.id).then(|| line.to_owned())
        };
        let Some(blocks) = self.map_retention_records(copy_if_present)? else { return Ok(()) };

        let mut content = INDEX_HEADER.to_vec();
        for line in blocks.into_iter().flatten().flatten() {
            content.extend_from_slice(line.as_bytes());
            content.push(b'\n');
        }
        lock.replace_content(&content)
    }

    /// Returns `None` if the index is missing or may be incomplete. Without its last line, or
    /// without `live/`, an earlier attempt of a run could be listed as the latest.
    fn open_if_valid(&self) -> Result<Option<File>> {
        let Some(file) = self.context.fs.open_read_only(&self.path).allow_missing()? else {
            return Ok(None);
        };

        let mut header = [0; INDEX_HEADER.len()];
        let has_header = file.read_exact_at(&mut header, 0).is_ok() && header == INDEX_HEADER;
        let is_valid = has_header
            && self.context.layout.get_live_directory().exists()
            && !self.is_permanently_truncated(&file)?;
        Ok(is_valid.then_some(file))
    }

    /// Whether the last line is incomplete although no write is in progress.
    fn is_permanently_truncated(&self, file: &File) -> Result<bool> {
        let is_truncated =
            || ReverseLineReader::new(file, &self.path).map(|reader| reader.is_truncated);
        // Check twice, because a writer may finish between the first check and the probe.
        Ok(is_truncated()? && !flock::is_locked(file, &self.path)? && is_truncated()?)
    }
}

/// Reads the reuse marker under `lock`, so that a run's last line always has the newest tags.
fn append_record(context: &StoreContext, lock: &mut JsonlLock, mut record: Record) -> Result<()> {
    apply_reuse_marker(&context.fs, &context.layout.get_run_directory(record.id), &mut record)?;
    lock.append_lines(&record.encode_line())
}
