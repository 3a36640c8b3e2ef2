//! Blocks until runs change state, and reads those changes.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use sa_os::fs::{FileWatcher, WatchId, WatchKind};

use crate::changes::attempt_finder::AttemptFinder;
use crate::changes::history::RunHistories;
use crate::context::StoreContext;
use crate::error::{Result, StoreError};
use crate::fs::may_exist;
use crate::id::{AttemptId, RunId};
use crate::index::RunIndex;
use crate::index::listing::{Listing, UnreadableRun};
use crate::init::initialize_store;
use crate::record::Record;
use crate::run::directory::RunDirectory;
use crate::spool::RecordSpool;
use crate::timestamp::Timestamp;
use crate::watcher::RunWatcher;

/// Used only for a path that the system cannot watch.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A run whose record file is expected to grow.
struct WatchedRecord {
    watch_id: Option<WatchId>,
    /// The highest attempt that is known to exist. A resume publishes it before it writes its record.
    expected_attempt: u32,
}

/// Reads the changes of state that follow its creation. Each run's changes are in order.
pub struct StateChangeReader {
    context: StoreContext,
    started_at: Timestamp,
    attempt_finder: AttemptFinder,
    histories: RunHistories,
    /// `None` in a store that cannot be written.
    spool: Option<RecordSpool>,
    /// The runs whose spooled record has been read. Their cursors are needed until their directories are gone.
    spooled_ids: HashSet<RunId>,
    /// Reports the death of a supervisor, and the runs that leave a batch.
    run_watcher: RunWatcher,
    file_watcher: FileWatcher,
    directory_watch_ids: Vec<Option<WatchId>>,
    watched_records: HashMap<RunId, WatchedRecord>,
    unreadable_ids: HashSet<RunId>,
}

impl StateChangeReader {
    pub(crate) fn new(context: &StoreContext) -> Result<Self> {
        let started_at = Timestamp::from_current_time();
        // If this fails, the directories are checked on a timer until they exist.
        let _ = create_watched_directories(&context.without_retries());
        let spool = RecordSpool::create_spool(context, started_at).ok();

        Ok(Self {
            context: context.clone(),
            started_at,
            attempt_finder: AttemptFinder::new(context, started_at)?,
            histories: RunHistories::new(context, started_at),
            spool,
            spooled_ids: HashSet::new(),
            run_watcher: RunWatcher::new(context),
            file_watcher: FileWatcher::open_instance(),
            directory_watch_ids: Vec::new(),
            watched_records: HashMap::new(),
            unreadable_ids: HashSet::new(),
        })
    }

    /// Returns the current record of each run that is live, has just ended, or is in `named_ids`. Call it once,
    /// before [`Self::wait_for_changes`].
    pub fn read_current_states(&mut self, named_ids: &HashSet<RunId>) -> Result<Listing> {
        let mut changes = Listing::default();
        self.read_new_attempts(&mut changes)?;
        let mut latest_records = HashMap::new();
        for record in changes.records.drain(..) {
            latest_records.insert(record.id, record);
        }
        latest_records.retain(|_, record| !self.histories.has_ended_before_start(record));

        for &run_id in named_ids {
            // A live record is left for `wait_for_changes`: the run has been resumed since the read above.
            if !latest_records.contains_key(&run_id)
                && let Ok(record) = RunDirectory::new(&self.context, run_id).read_record()
                && self.histories.has_ended_before_start(&record)
            {
                latest_records.insert(run_id, record);
            }
        }

        changes.records.extend(latest_records.into_values());
        changes.records.sort_by_key(|record| (record.created_at, record.id));
        Ok(changes)
    }

    /// Blocks until a run may have changed or one of `extra_fds` is ready, and returns a record for each change of
    /// state. An unreadable run is returned once.
    pub fn wait_for_changes(&mut self, extra_fds: &[BorrowedFd]) -> Result<Listing> {
        let needs_polling = self.directory_watch_ids.contains(&None)
            || self.watched_records.values().any(|watched| watched.watch_id.is_none());
        let deadline = needs_polling.then(|| Instant::now() + POLL_INTERVAL);
        let mut fds = extra_fds.to_vec();
        fds.extend(self.file_watcher.get_fd());
        let mut changed_ids: HashSet<RunId> =
            self.run_watcher.wait_for_changes(&fds, deadline)?.into_iter().collect();

        let events = self.file_watcher.drain_events();
        let may_have_changed =
            |watch_id: Option<WatchId>| watch_id.is_none_or(|id| events.has_watch(id));
        for (&run_id, watched) in &self.watched_records {
            if may_have_changed(watched.watch_id) {
                changed_ids.insert(run_id);
            }
        }

        let mut changes = Listing::default();
        for run_id in changed_ids {
            let attempt =
                self.watched_records.get(&run_id).map_or(0, |watched| watched.expected_attempt);
            self.read_run(AttemptId { run_id, attempt }, &mut changes);
        }
        if self.directory_watch_ids.iter().copied().any(may_have_changed) {
            self.read_new_attempts(&mut changes)?;
        }
        // The sort is stable, and a run's `created_at` is constant.
        changes.records.sort_by_key(|record| (record.created_at, record.id));
        Ok(changes)
    }

    fn read_new_attempts(&mut self, changes: &mut Listing) -> Result<()> {
        self.watch_directories();
        for attempt_id in self.attempt_finder.find_attempts()? {
            if attempt_id.attempt > self.histories.get_last_attempt(attempt_id.run_id) {
                self.read_run(attempt_id, changes);
            }
        }
        // Last, because sa-gc spools a record before it removes the run from anywhere else.
        self.read_spool(changes)
    }

    /// Adds the watches again on each call, because a directory may have been replaced.
    fn watch_directories(&mut self) {
        let layout = &self.context.layout;
        let directories =
            [layout.root.to_path_buf(), layout.get_runs_directory(), layout.get_live_directory()];
        let add_watch = |directory| self.file_watcher.add_watch(directory, WatchKind::NewEntries);
        self.directory_watch_ids =
            directories.iter().map(|directory| add_watch(directory)).collect();

        let is_spool_deleted = self.spool.as_ref().is_some_and(|spool| !spool.directory.exists());
        if is_spool_deleted && directories.iter().all(|directory| directory.exists()) {
            self.spool = RecordSpool::create_spool(&self.context, self.started_at).ok();
        }
        if let Some(spool) = &self.spool {
            let watch_id = self.file_watcher.add_watch(&spool.directory, WatchKind::NewEntries);
            self.directory_watch_ids.push(watch_id);
        }
    }

    /// Adds the new changes of a run that has at least the attempt in `attempt_id` to `changes`.
    fn read_run(&mut self, attempt_id: AttemptId, changes: &mut Listing) {
        let run_id = attempt_id.run_id;
        let Err(error) = self.read_and_watch_run(attempt_id, &mut changes.records) else { return };
        self.unwatch_record(run_id);
        if !matches!(error, StoreError::RunNotFound { .. }) && self.unreadable_ids.insert(run_id) {
            changes.unreadable_runs.push(UnreadableRun { run_id, error });
        }
    }

    fn read_and_watch_run(
        &mut self,
        attempt_id: AttemptId,
        changes: &mut Vec<Record>,
    ) -> Result<()> {
        let AttemptId { run_id, attempt } = attempt_id;
        let record_path = RunDirectory::new(&self.context, run_id).get_record_path();
        loop {
            // The watches are added before the history is read, so that no write is missed.
            let record = self.run_watcher.watch_run(run_id)?;
            let has_supervisor = record.state.is_live() && record.batch_id.is_none();
            if has_supervisor || record.attempt < attempt {
                let watch_id = self.file_watcher.add_watch(&record_path, WatchKind::Writes);
                self.watched_records
                    .insert(run_id, WatchedRecord { watch_id, expected_attempt: attempt });
            } else {
                self.unwatch_record(run_id);
            }

            let new_changes = self.histories.read_changes(run_id, record_path.clone())?;
            let has_later_attempt =
                new_changes.last().is_some_and(|change| change.attempt > record.attempt);
            changes.extend(new_changes);
            if has_later_attempt {
                // The run was resumed between the two reads, so the watches are those of an ended attempt.
                continue;
            }
            if record.is_lost() && self.histories.mark_lost(&record) {
                changes.push(record);
            }
            return Ok(());
        }
    }

    fn unwatch_record(&mut self, run_id: RunId) {
        if let Some(watch_id) =
            self.watched_records.remove(&run_id).and_then(|watched| watched.watch_id)
        {
            self.file_watcher.remove_watch(watch_id);
        }
    }

    fn read_spool(&mut self, changes: &mut Listing) -> Result<()> {
        let Some(spool) = &self.spool else { return Ok(()) };
        let layout = &self.context.layout;
        // Checked before the spool is listed: a run that is gone by now gets no further entry.
        let is_deleted = |&run_id: &RunId| !may_exist(&layout.get_run_directory(run_id));
        let deleted_ids: Vec<RunId> = self.spooled_ids.extract_if(is_deleted).collect();

        for run_id in spool.list_run_ids()? {
            let record_path = spool.get_record_path(run_id);
            changes.records.extend(self.histories.read_changes(run_id, record_path.clone())?);
            let _ = fs::remove_file(record_path);
            self.spooled_ids.insert(run_id);
        }
        for run_id in deleted_ids {
            self.histories.remove_cursor(run_id);
        }
        Ok(())
    }
}

fn create_watched_directories(context: &StoreContext) -> Result<()> {
    initialize_store(context)?;
    context.fs.create_directory_all(&context.layout.get_runs_directory())?;
    if !context.layout.get_live_directory().exists() {
        // An empty `live/` would hide the live runs, so it is created by the rebuild that a listing starts.
        RunIndex::new(context).list_live_runs()?;
    }
    Ok(())
}
