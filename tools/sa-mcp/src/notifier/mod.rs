//! Notifies the client when one of its runs ends or asks, unless a tool call in progress can report that.
//!
//! MCP has no message that starts a turn, so this is a protocol extension. The pi extension is its client.

mod debounce;
mod reporter;

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::Duration;

use sa_cli::{Result, report_error};
use sa_os::poll::set_nonblocking;
use sa_store::{NotificationLock, Store};

use crate::session::Conversation;
use reporter::{NextCheck, ReportMode, Reporter};

/// A key of `experimental` in the client's capabilities. It enables notifications for the conversation that
/// `initialize` names.
pub const NOTIFICATION_CAPABILITY: &str = "sa/wake";
/// A check reads every live run, so one check for each event would take quadratic time.
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Notifier {
    store: Store,
    /// Set once the client has enabled notifications. Writing a byte makes the thread reread the runs.
    wakeup_pipe: OnceLock<PipeWriter>,
    /// The number of live `PauseGuard` values.
    pause_count: Mutex<usize>,
}

impl Notifier {
    pub fn new(store: Store) -> Self {
        Self { store, wakeup_pipe: OnceLock::new(), pause_count: Mutex::default() }
    }

    pub fn is_enabled(&self) -> bool {
        self.wakeup_pipe.get().is_some()
    }

    /// Starts the thread that notifies `conversation`. Later calls have no effect.
    pub fn start_notifications(
        self: &Arc<Self>,
        conversation: Arc<Conversation>,
    ) -> io::Result<()> {
        let (wakeup_reader, wakeup_writer) = io::pipe()?;
        set_nonblocking(&wakeup_reader)?;
        if self.wakeup_pipe.set(wakeup_writer).is_err() {
            return Ok(());
        }

        // These notifications precede the response to `initialize`, so the client can distinguish them from
        // those of later events.
        let mut reporter = Reporter::new(self.store.clone(), conversation);
        let first_result = self.check_runs(&mut reporter, ReportMode::Immediate);

        let notifier = self.clone();
        thread::Builder::new().spawn(move || {
            let Err(error) = first_result
                .and_then(|next_check| notifier.watch_runs(reporter, next_check, wakeup_reader));
            report_error(&error);
        })?;
        Ok(())
    }

    /// Makes the thread reread the runs, after one has been launched or resumed.
    pub fn request_check(&self) {
        if let Some(mut wakeup_pipe) = self.wakeup_pipe.get() {
            // The write fails only if the thread has exited, and it has reported the cause.
            let _ = wakeup_pipe.write_all(b".");
        }
    }

    /// Defers the reports of this process, and those that supervisors send to the calling run, until the
    /// guard is dropped.
    pub fn pause_notifications(&self) -> PauseGuard<'_> {
        *self.lock_pause_count() += 1;
        PauseGuard { notifier: self, _store_lock: self.store.defer_notifications() }
    }

    /// Leaves all further reports to the next server, because the client no longer reads them.
    pub fn stop_notifications(&self) {
        *self.lock_pause_count() += 1;
    }

    fn watch_runs(
        &self,
        mut reporter: Reporter,
        mut next_check: NextCheck,
        mut wakeup_reader: PipeReader,
    ) -> Result<!> {
        loop {
            // The events are discarded, because notifications may have been paused since the wait began.
            next_check.waiter.wait_for_events(&[wakeup_reader.as_fd()], next_check.deadline)?;
            thread::sleep(MIN_CHECK_INTERVAL);
            // The pipe is non-blocking, so draining it ends with `WouldBlock`.
            let _ = wakeup_reader.read_to_end(&mut Vec::new());
            next_check = self.check_runs(&mut reporter, ReportMode::Debounced)?;
        }
    }

    fn check_runs(&self, reporter: &mut Reporter, unpaused_mode: ReportMode) -> Result<NextCheck> {
        // The lock is held throughout, so no tool call can start and report the same event.
        let pause_count = self.lock_pause_count();
        let mode = if *pause_count == 0 { unpaused_mode } else { ReportMode::Paused };
        reporter.send_pending_notifications(mode)
    }

    fn lock_pause_count(&self) -> MutexGuard<'_, usize> {
        self.pause_count.lock().expect("no thread panics while it holds the lock")
    }
}

/// Resumes notifications when dropped.
pub struct PauseGuard<'a> {
    notifier: &'a Notifier,
    _store_lock: Option<NotificationLock>,
}

impl Drop for PauseGuard<'_> {
    fn drop(&mut self) {
        *self.notifier.lock_pause_count() -= 1;
        self.notifier.request_check();
    }
}
