//! Repeats stop requests until a set of runs has ended or a timeout expires.

use std::collections::HashMap;
use std::mem;
use std::time::{Duration, Instant};

use sa_store::{AttemptId, Record, RunId, RunWatcher, Store, StoreError};

use super::error::StopError;
use super::orphans::cancel_orphaned_job;
use crate::job_provider::format_job_label;

/// A live run whose wakeup FIFO accepts no request for this long is assumed to be on another host.
const UNREACHABLE_TIMEOUT: Duration = Duration::from_secs(10);
/// If no run ends for this long, a supervisor may be suspended, and is sent SIGCONT.
const SIGCONT_INTERVAL: Duration = Duration::from_secs(1);
/// If no run ends for this long, a supervisor is frozen or blocked, and the stop fails instead of hanging.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(60);

/// Accumulates the lost runs and the last per-run error over several calls of `stop_and_wait`.
pub(super) struct RunStopper<'a> {
    store: &'a Store,
    /// The only attempt to stop, for each run that has an entry.
    attempts: HashMap<RunId, u32>,
    lost_ids: Vec<RunId>,
    last_error: Option<StopError>,
}

impl<'a> RunStopper<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, attempts: HashMap::new(), lost_ids: Vec::new(), last_error: None }
    }

    /// Leaves any other attempt of these runs unaffected.
    pub fn with_attempts(self, attempt_ids: &[AttemptId]) -> Self {
        Self { attempts: attempt_ids.iter().map(|id| (id.run_id, id.attempt)).collect(), ..self }
    }

    /// Returns an error only if waiting fails. The error of an individual run is kept for `into_result`.
    pub fn stop_and_wait(&mut self, run_ids: Vec<RunId>) -> Result<(), StoreError> {
        let mut watcher = self.store.create_watcher();
        let mut last_progress_at = Instant::now();
        let mut next_sigcont_at = last_progress_at + SIGCONT_INTERVAL;
        // For each run that has not ended, the time at which its supervisor last accepted a request.
        let mut contact_times: HashMap<RunId, Instant> =
            run_ids.iter().map(|&run_id| (run_id, last_progress_at)).collect();

        let mut changed_ids = run_ids;
        loop {
            let previous_count = contact_times.len();
            for run_id in changed_ids {
                if let Some(last_contact_at) = contact_times.remove(&run_id)
                    && let Some(contact_at) =
                        self.request_stop(&mut watcher, run_id, last_contact_at)
                {
                    contact_times.insert(run_id, contact_at);
                }
            }

            let Some(&run_id) = contact_times.keys().next() else { return Ok(()) };
            if contact_times.len() < previous_count {
                last_progress_at = Instant::now();
                next_sigcont_at = last_progress_at + SIGCONT_INTERVAL;
            } else if last_progress_at.elapsed() > PROGRESS_TIMEOUT {
                self.last_error = Some(StopError::Timeout { run_id, timeout: PROGRESS_TIMEOUT });
                return Ok(());
            } else if next_sigcont_at <= Instant::now() {
                self.store.resume_supervisors(contact_times.keys().copied());
                next_sigcont_at = Instant::now() + SIGCONT_INTERVAL;
            }
            changed_ids = watcher.wait_for_changes(&[], Some(next_sigcont_at))?;
        }
    }

    /// Returns the runs that were found lost since the previous call.
    pub fn take_lost_ids(&mut self) -> Vec<RunId> {
        mem::take(&mut self.lost_ids)
    }

    pub fn into_result(self) -> Result<(), StopError> {
        self.last_error.map_or(Ok(()), Err)
    }

    /// Returns the new contact time of the run, or `None` if it needs no further waiting.
    fn request_stop(
        &mut self,
        watcher: &mut RunWatcher,
        run_id: RunId,
        last_contact_at: Instant,
    ) -> Option<Instant> {
        let record = match watcher.watch_run(run_id) {
            Ok(record) => record,
            Err(StoreError::RunNotFound { .. }) => return None,
            Err(error) => {
                self.last_error = Some(error.into());
                return None;
            }
        };
        if self.attempts.get(&run_id).is_some_and(|&attempt| attempt != record.attempt) {
            return None;
        }
        if !record.state.is_live() {
            self.handle_ended_run(&record);
            return None;
        }

        if watcher.request_stop(&record) {
            return Some(Instant::now());
        }
        if last_contact_at.elapsed() >= UNREACHABLE_TIMEOUT {
            self.last_error = Some(StopError::SupervisorUnreachable { run_id });
            return None;
        }
        Some(last_contact_at)
    }

    fn handle_ended_run(&mut self, record: &Record) {
        if record.is_lost() {
            self.lost_ids.push(record.id);
        }
        if let Some(job) = record.get_unfinished_job()
            && let Err(error) = cancel_orphaned_job(&self.store.get_run(record.id))
        {
            self.last_error = Some(StopError::JobNotCancelled {
                run_id: record.id,
                job_label: format_job_label(job),
                source: Box::new(error),
            });
        }
    }
}
