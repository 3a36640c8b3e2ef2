//! The leases of waiters, through which other processes find the waiters of a run and detect their exit.
//!
//! A waiter truncates its lease when it exits normally. An unlocked lease with content therefore means a signal.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result};
use crate::flock;
use crate::gc::lease::{GcLease, visit_live_leases};
use crate::id::RunId;

/// The last line of a waiter's lease.
const WAITER_MARKER: &[u8] = b"\"waiter\"\n";

/// A [`GcLease`] that also registers this process as a waiter for the runs. Dropping it records a normal exit.
pub struct WaiterLease(GcLease);

impl WaiterLease {
    pub(crate) fn new(context: &StoreContext, run_ids: &[RunId]) -> Self {
        Self(GcLease::with_trailer(context, run_ids, WAITER_MARKER))
    }

    /// Opens a handle for another process. Returns `None` if the lease has no file.
    pub fn open_handle(&self) -> Result<Option<WaiterHandle>> {
        let Some(path) = self.get_path() else { return Ok(None) };
        let file = File::open(path).with_context("open", path)?;
        Ok(Some(WaiterHandle { path: path.to_owned(), file }))
    }

    /// Returns `None` if the lease could not be written.
    pub fn get_path(&self) -> Option<&Path> {
        Some(&self.0.0.as_ref()?.writer.path)
    }

    /// Deletes the lease of a process that is about to exit because of a signal.
    pub fn release_after_signal(mut self) {
        if let Some(lock) = self.0.0.take() {
            let _ = lock.delete_file();
        }
    }
}

impl Drop for WaiterLease {
    fn drop(&mut self) {
        if let Some(lock) = &self.0.0 {
            let _ = lock.writer.file.set_len(0);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum WaiterExit {
    Normal,
    Signalled,
}

/// The open lease of a waiter, which remains valid after the file is deleted.
pub struct WaiterHandle {
    path: PathBuf,
    file: File,
}

impl WaiterHandle {
    /// Identifies the waiter.
    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// Blocks until the waiter has released its lease.
    pub fn wait_for_exit(&self) -> Result<WaiterExit> {
        flock::lock_shared(&self.file, &self.path)?;
        let byte_count = self.file.metadata().with_context("stat", &self.path)?.len();
        Ok(if byte_count == 0 { WaiterExit::Normal } else { WaiterExit::Signalled })
    }
}

impl AsFd for WaiterHandle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// A process that holds a [`WaiterLease`].
pub struct LiveWaiter {
    pub handle: WaiterHandle,
    pub run_ids: HashSet<RunId>,
}

pub(crate) fn list_live_waiters(context: &StoreContext) -> Result<Vec<LiveWaiter>> {
    let mut waiters = Vec::new();
    visit_live_leases(context, |path, mut file| {
        let mut content = Vec::new();
        file.read_to_end(&mut content).with_context("read", &path)?;
        if let Some(line) = content.strip_suffix(WAITER_MARKER)
            && let Ok(run_ids) = serde_json::from_slice(line)
        {
            waiters.push(LiveWaiter { handle: WaiterHandle { path, file }, run_ids });
        }
        Ok(())
    })?;
    Ok(waiters)
}
