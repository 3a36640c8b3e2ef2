//! Waits for runs, and reports their ends, questions and notices as events.

use std::collections::{HashMap, HashSet};
use std::os::fd::BorrowedFd;
use std::time::Instant;

use sa_store::{
    InboxEntry, JsonlReader, NoticeLevel, Record, RunId, RunWatcher, Store, StoreError,
};

use crate::dependencies::find_live_dependencies;
use crate::messaging::question::find_askers;

/// The changes that one call of [`RunWaiter::wait_for_events`] observed.
#[derive(Default)]
pub struct WaitEvents {
    /// The awaited runs that have ended, ordered by `ended_at`. Each run is reported once.
    pub ended_ids: Vec<RunId>,
    /// The runs whose open question blocks an awaited run: that run, a descendant or a dependency.
    pub askers: Vec<Record>,
    /// The runs whose open question blocks only a background run.
    pub background_askers: Vec<Record>,
    pub notices: Vec<RunNotice>,
    /// One error for each awaited run that could not be read. Such a run is no longer awaited.
    pub read_errors: Vec<StoreError>,
}

/// A notice from the current attempt of an awaited run.
pub struct RunNotice {
    pub run_id: RunId,
    pub level: NoticeLevel,
    pub text: String,
}

/// Tracks a set of awaited runs. The caller should hold a `GcLease` on them.
pub struct RunWaiter {
    store: Store,
    watcher: RunWatcher,
    /// The awaited runs in input order, until the first call of `wait_for_events` reads them.
    initial_ids: Option<Vec<RunId>>,
    /// The latest record of each readable awaited run. An ended run is not read again, even if it is resumed.
    records: HashMap<RunId, Record>,
    /// The inbox reader of each awaited run that has not ended.
    pending_inboxes: HashMap<RunId, JsonlReader<InboxEntry>>,
    /// The inbox reader of each dependency and background run. Only their questions are reported.
    related_inboxes: HashMap<RunId, JsonlReader<InboxEntry>>,
    dependency_ids: HashSet<RunId>,
    background_ids: Vec<RunId>,
    reports_notices: bool,
    /// A batch would otherwise report the same wait for each of its runs.
    has_reported_provider_wait: bool,
}

impl RunWaiter {
    pub fn new(store: &Store, awaited_ids: &[RunId]) -> Self {
        let mut pending_inboxes = HashMap::with_capacity(awaited_ids.len());
        for &run_id in awaited_ids {
            pending_inboxes.insert(run_id, store.get_run(run_id).get_inbox().create_reader());
        }
        Self {
            store: store.clone(),
            watcher: store.create_watcher(),
            initial_ids: Some(awaited_ids.to_vec()),
            records: HashMap::new(),
            pending_inboxes,
            related_inboxes: HashMap::new(),
            dependency_ids: HashSet::new(),
            background_ids: Vec::new(),
            reports_notices: false,
            has_reported_provider_wait: false,
        }
    }

    /// Also reports notices. An unreadable inbox is then a read error, because notices would be lost.
    pub fn with_notices(mut self) -> Self {
        self.reports_notices = true;
        self
    }

    /// Also reports the questions of `run_ids`, without waiting for those runs to end.
    pub fn with_background_runs(mut self, run_ids: impl IntoIterator<Item = RunId>) -> Self {
        self.background_ids.extend(run_ids);
        self
    }

    /// Returns the changes since the previous call. The first call reads every run and does not block.
    /// Later calls block until a run changes, one of `interrupt_fds` is readable or `deadline` passes,
    /// so their result can be empty.
    pub fn wait_for_events(
        &mut self,
        interrupt_fds: &[BorrowedFd],
        deadline: Option<Instant>,
    ) -> Result<WaitEvents, StoreError> {
        let mut events = WaitEvents::default();
        let related_ids = if let Some(initial_ids) = self.initial_ids.take() {
            self.read_awaited_runs(&initial_ids, &mut events);
            self.register_related_runs()
        } else {
            let changed_ids = self.watcher.wait_for_changes(interrupt_fds, deadline)?;
            self.read_awaited_runs(&changed_ids, &mut events);
            changed_ids
        };

        for run_id in related_ids {
            self.read_related_run(run_id, &mut events);
        }
        Ok(events)
    }

    /// Reads every pending run again and adds the changes to `events`, so that they include each run that has
    /// saved its final record but has not woken its watchers yet.
    pub fn reread_pending_runs(&mut self, events: &mut WaitEvents) {
        let pending_ids: Vec<RunId> = self.pending_inboxes.keys().copied().collect();
        self.read_awaited_runs(&pending_ids, events);
    }

    /// Returns the latest record of an awaited run, or `None` if it is unreadable.
    pub fn get_record(&self, run_id: RunId) -> Option<&Record> {
        self.records.get(&run_id)
    }

    /// Iterates over the latest records of the readable awaited runs, in arbitrary order.
    pub fn iter_records(&self) -> impl Iterator<Item = &Record> + Clone {
        self.records.values()
    }

    /// Returns whether `run_id` is awaited and has not ended.
    pub fn is_pending(&self, run_id: RunId) -> bool {
        self.pending_inboxes.contains_key(&run_id)
    }

    pub fn has_pending_runs(&self) -> bool {
        !self.pending_inboxes.is_empty()
    }

    fn read_awaited_runs(&mut self, run_ids: &[RunId], events: &mut WaitEvents) {
        for &run_id in run_ids {
            if let Err(error) = self.read_awaited_run(run_id, events) {
                self.records.remove(&run_id);
                events.read_errors.push(error);
            }
        }
        events.ended_ids.sort_by_key(|run_id| self.records[run_id].ended_at);
    }

    fn read_awaited_run(
        &mut self,
        run_id: RunId,
        events: &mut WaitEvents,
    ) -> Result<(), StoreError> {
        let Some(mut inbox) = self.pending_inboxes.remove(&run_id) else { return Ok(()) };
        let record = self.watcher.watch_run(run_id)?;
        let entries = match inbox.read_new_entries() {
            Ok(entries) => entries,
            Err(error) if self.reports_notices => return Err(error),
            Err(_) => Vec::new(),
        };

        merge_askers(&mut events.askers, find_askers(&self.store, &record, &entries));
        if self.reports_notices {
            append_notices(&mut events.notices, &record, entries);
            if !self.has_reported_provider_wait
                && let Some(notice) = build_provider_notice(&record)
            {
                self.has_reported_provider_wait = true;
                events.notices.push(notice);
            }
        }

        if record.state.is_live() {
            self.pending_inboxes.insert(run_id, inbox);
        } else {
            events.ended_ids.push(run_id);
        }
        self.records.insert(run_id, record);
        Ok(())
    }

    /// Creates an inbox reader for each dependency and background run that is not awaited, and returns their ids.
    fn register_related_runs(&mut self) -> Vec<RunId> {
        self.dependency_ids = find_live_dependencies(&self.store, self.records.values());

        let mut related_ids = Vec::new();
        for &run_id in self.background_ids.iter().chain(&self.dependency_ids) {
            if !self.is_pending(run_id) && !self.related_inboxes.contains_key(&run_id) {
                let inbox = self.store.get_run(run_id).get_inbox().create_reader();
                self.related_inboxes.insert(run_id, inbox);
                related_ids.push(run_id);
            }
        }
        related_ids
    }

    /// Ignores read errors. An unreadable dependency fails the run that depends on it, which is reported.
    fn read_related_run(&mut self, run_id: RunId, events: &mut WaitEvents) {
        let Some(inbox) = self.related_inboxes.get_mut(&run_id) else { return };
        let Ok(record) = self.watcher.watch_run(run_id) else { return };
        let entries = inbox.read_new_entries().unwrap_or_default();

        let askers = find_askers(&self.store, &record, &entries);
        if askers.is_empty() {
            return;
        }
        if self.is_blocking_dependency(run_id) {
            merge_askers(&mut events.askers, askers);
        } else if self.background_ids.contains(&run_id) {
            merge_askers(&mut events.background_askers, askers);
        }
    }

    /// Recomputes the dependencies, because the dependent run may have been stopped since the wait began.
    fn is_blocking_dependency(&self, run_id: RunId) -> bool {
        self.dependency_ids.contains(&run_id)
            && find_live_dependencies(&self.store, self.records.values()).contains(&run_id)
    }
}

/// Appends `new_askers` to `askers`, keeping only the newest record of each run.
fn merge_askers(askers: &mut Vec<Record>, new_askers: Vec<Record>) {
    for new_asker in new_askers {
        askers.retain(|asker| asker.id != new_asker.id);
        askers.push(new_asker);
    }
}

/// Returns a notice if the run of `record` waits until `retry_at`.
fn build_provider_notice(record: &Record) -> Option<RunNotice> {
    record.retry_at?;
    let text = format!("{}; --retry-max-time limits the wait", record.activity.as_ref()?);
    Some(RunNotice { run_id: record.id, level: NoticeLevel::Info, text })
}

fn append_notices(notices: &mut Vec<RunNotice>, record: &Record, entries: Vec<InboxEntry>) {
    for entry in entries {
        if let InboxEntry::Notice { attempt, level, text } = entry
            && attempt == record.attempt
        {
            notices.push(RunNotice { run_id: record.id, level, text });
        }
    }
}
