//! Blocks until any of many runs changes, with one poll call and no threads.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use sa_os::poll::{PollFd, PollFlags, poll_until};
use sa_os::resources::raise_file_limit;

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result};
use crate::id::{BatchId, RunId};
use crate::jsonl::reader::JsonlReader;
use crate::record::Record;
use crate::run::directory::RunDirectory;
use crate::wakeup::WakeupSender;

/// Descriptors that are left for the rest of the process.
const RESERVED_FD_COUNT: usize = 32;
const INITIAL_RECHECK_DELAY: Duration = Duration::from_millis(1);
const MAX_RECHECK_DELAY: Duration = Duration::from_secs(1);

/// Watches live runs through the wakeup FIFOs of their supervisors and batches.
pub struct RunWatcher {
    context: StoreContext,
    /// `None` if the FIFO cannot be opened, because its owner is exiting or on another host, or
    /// descriptors are exhausted. Only such runs are rechecked on a timer.
    run_fifos: HashMap<RunId, Option<WakeupSender>>,
    batches: HashMap<BatchId, WatchedBatch>,
    max_fifo_count: usize,
    recheck_delay: Duration,
}

struct WatchedBatch {
    fifo: Option<WakeupSender>,
    dequeued_reader: JsonlReader<RunId>,
    watched_ids: HashSet<RunId>,
}

impl RunWatcher {
    pub(crate) fn new(context: &StoreContext) -> Self {
        Self {
            context: context.clone(),
            run_fifos: HashMap::new(),
            batches: HashMap::new(),
            max_fifo_count: raise_file_limit().saturating_sub(RESERVED_FD_COUNT),
            recheck_delay: INITIAL_RECHECK_DELAY,
        }
    }

    /// Reads a run's record. If the run is live, [`Self::wait_for_changes`] returns its id once:
    /// when it starts, ends, posts a question, or has a new receipt or notice.
    pub fn watch_run(&mut self, run_id: RunId) -> Result<Record> {
        self.unwatch_run(run_id);
        let directory = RunDirectory::new(&self.context, run_id);

        // Open the FIFO first, so that a change right after the read is not missed.
        let has_spare_fd = self.run_fifos.len() < self.max_fifo_count;
        let fifo = if has_spare_fd { WakeupSender::open_in(&directory.path) } else { None };
        let record = directory.read_record()?;

        if let Some(batch_id) = record.batch_id {
            let batch = self.batches.entry(batch_id).or_insert_with(|| {
                let lock_path = self.context.layout.get_batch_lock_path(batch_id);
                let dequeued_reader = JsonlReader::new(&self.context.fs, lock_path);
                WatchedBatch { fifo: None, dequeued_reader, watched_ids: HashSet::new() }
            });
            batch.watched_ids.insert(run_id);
        } else if record.state.is_live() {
            self.run_fifos.insert(run_id, fifo);
        }
        Ok(record)
    }

    pub(crate) fn unwatch_run(&mut self, run_id: RunId) {
        self.run_fifos.remove(&run_id);
    }

    /// Whether a run with its own supervisor was live in [`Self::watch_run`] and has not been
    /// reported as changed since.
    pub(crate) fn is_watching(&self, run_id: RunId) -> bool {
        self.run_fifos.contains_key(&run_id)
    }

    /// Sends a stop request to the owner of a run that [`Self::watch_run`] has just returned.
    /// Returns false if it could not be sent, in which case the run is reported as changed soon.
    pub fn request_stop(&mut self, record: &Record) -> bool {
        let was_sent = self.send_stop_request(record);
        // A batch replaces its FIFO without reporting its other runs, which can lose the request.
        if !was_sent || record.batch_id.is_some() {
            self.run_fifos.insert(record.id, None);
        }
        was_sent
    }

    fn send_stop_request(&self, record: &Record) -> bool {
        let directory = match (record.batch_id, self.run_fifos.get(&record.id)) {
            (Some(batch_id), _) => self.context.layout.get_batch_directory(batch_id),
            (None, Some(Some(fifo))) => return fifo.request_stop(record.id),
            // `max_fifo_count` leaves descriptors for a temporary open.
            (None, _) => self.context.layout.get_run_directory(record.id),
        };
        WakeupSender::open_in(&directory).is_some_and(|fifo| fifo.request_stop(record.id))
    }

    /// Blocks until watched runs may have changed, and returns their ids. It also returns, possibly
    /// with no ids, when one of `extra_fds` is readable or `deadline` passes.
    pub fn wait_for_changes(
        &mut self,
        extra_fds: &[BorrowedFd],
        deadline: Option<Instant>,
    ) -> Result<Vec<RunId>> {
        let dequeued_ids = self.take_dequeued_runs()?;
        if !dequeued_ids.is_empty() {
            return Ok(dequeued_ids);
        }

        // The maps are unchanged since the poll, so they iterate in the order of `iter_fifos`.
        let mut change_flags = self.poll_fifos(extra_fds, deadline)?.into_iter();
        let mut changed_ids = Vec::new();
        for (&run_id, has_changed) in self.run_fifos.keys().zip(&mut change_flags) {
            if has_changed {
                changed_ids.push(run_id);
            }
        }
        for (batch, has_changed) in self.batches.values_mut().zip(change_flags) {
            if has_changed {
                batch.fifo = None;
            }
        }

        for run_id in &changed_ids {
            self.run_fifos.remove(run_id);
        }
        changed_ids.extend(self.take_dequeued_runs()?);
        Ok(changed_ids)
    }

    fn iter_fifos(&self) -> impl Iterator<Item = &Option<WakeupSender>> {
        self.run_fifos.values().chain(self.batches.values().map(|batch| &batch.fifo))
    }

    /// Returns, for each item of [`Self::iter_fifos`], whether the FIFO was closed or, if it is not
    /// open, whether its recheck is due.
    fn poll_fifos(
        &mut self,
        extra_fds: &[BorrowedFd],
        deadline: Option<Instant>,
    ) -> Result<Vec<bool>> {
        let needs_recheck = self.iter_fifos().any(Option::is_none);
        let recheck_at = needs_recheck.then(|| Instant::now() + self.recheck_delay);

        let mut poll_fds = Vec::new();
        for fifo in self.iter_fifos().flatten() {
            poll_fds.push(PollFd::from_borrowed_fd(fifo.as_fd(), PollFlags::empty()));
        }
        poll_fds.extend(extra_fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)));
        let poll_deadline = deadline.into_iter().chain(recheck_at).min();
        poll_until(&mut poll_fds, poll_deadline)
            .with_context("poll the wakeup FIFOs in", &self.context.layout.root)?;

        let is_recheck_due = recheck_at.is_some_and(|recheck_at| recheck_at <= Instant::now());
        let mut poll_results = poll_fds.iter();
        let mut change_flags = Vec::new();
        for fifo in self.iter_fifos() {
            change_flags.push(match fifo {
                Some(_) => poll_results.next().is_some_and(|poll_fd| !poll_fd.revents().is_empty()),
                None => is_recheck_due,
            });
        }

        self.recheck_delay = if is_recheck_due {
            (self.recheck_delay * 2).min(MAX_RECHECK_DELAY)
        } else {
            INITIAL_RECHECK_DELAY
        };
        Ok(change_flags)
    }

    /// Reopens each batch FIFO that is not open, and returns the watched runs that have left those
    /// batches.
    fn take_dequeued_runs(&mut self) -> Result<Vec<RunId>> {
        let StoreContext { layout, fs, .. } = &self.context;
        let mut dequeued_ids = Vec::new();
        for (&batch_id, batch) in &mut self.batches {
            if batch.fifo.is_some() {
                continue;
            }

            batch.fifo = WakeupSender::open_in(&layout.get_batch_directory(batch_id));
            for run_id in batch.dequeued_reader.read_new_entries()? {
                if batch.watched_ids.remove(&run_id) {
                    dequeued_ids.push(run_id);
                }
            }
            if batch.fifo.is_none() && !fs.is_path_locked(&layout.get_batch_lock_path(batch_id))? {
                dequeued_ids.extend(batch.watched_ids.drain());
            }
        }

        self.batches.retain(|_, batch| !batch.watched_ids.is_empty());
        Ok(dequeued_ids)
    }
}
