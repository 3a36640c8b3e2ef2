//! The state that all handles of one opened store share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::error::Result;
use crate::fs::FileSystem;
use crate::id::RunId;
use crate::layout::StoreLayout;

#[derive(Clone)]
pub(crate) struct StoreContext {
    pub(crate) layout: StoreLayout,
    pub(crate) fs: FileSystem,
    pub(crate) flags: Arc<SharedFlags>,
}

/// Results of slow operations that need not be repeated. A forked process inherits them.
#[derive(Default)]
pub(crate) struct SharedFlags {
    /// Whether the last attempt to lock the index timed out. If so, the next one does not wait.
    pub(crate) index_lock_timed_out: AtomicBool,
    /// Whether `runs/` has been synced. Every run that a process locks was published before the
    /// first of them started, so one sync covers them all.
    pub(crate) is_runs_directory_synced: AtomicBool,
}

impl StoreContext {
    /// Returns a context for best-effort writes, which fail immediately on a full disk.
    pub(crate) fn without_retries(&self) -> Self {
        Self { fs: self.fs.clone_without_retries(), ..self.clone() }
    }

    /// Returns the id of every run in the store, in no particular order.
    pub(crate) fn list_run_ids(&self) -> Result<Vec<RunId>> {
        self.fs.list_names(&self.layout.get_runs_directory())
    }
}
