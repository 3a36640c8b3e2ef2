//! The store operations of garbage collection. sa-gc decides which runs to delete.

pub(crate) mod lease;
mod stale;
pub(crate) mod trash;
pub(crate) mod tree;
pub(crate) mod waiter;

use std::collections::HashSet;
use std::fs::File;
use std::time::{Duration, Instant};

use sa_os::parallel;

use self::lease::GcLease;
use self::trash::Trash;
use self::waiter::{LiveWaiter, WaiterLease};
use crate::context::StoreContext;
use crate::error::{Result, StoreResultExt};
use crate::external_session::PendingSessions;
use crate::flock;
use crate::id::RunId;
use crate::run::directory::RunDirectory;

/// Fewer runs per thread take less time to read than starting the thread.
const MIN_RUNS_PER_THREAD: usize = 16;

/// Excludes other passes of sa-gc until it is dropped. It blocks no other operation.
pub struct GcPassLock {
    _runs_directory: File,
}

/// A handle for deleting runs, and for protecting them from deletion.
pub struct GarbageCollector<'a> {
    context: &'a StoreContext,
}

impl<'a> GarbageCollector<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context }
    }

    /// Protects `run_ids` from deletion. On a full or read-only disk the lease protects nothing, so
    /// that the caller can still proceed.
    pub fn acquire_lease(&self, run_ids: &[RunId]) -> GcLease {
        GcLease::new(self.context, run_ids)
    }

    /// Like [`Self::acquire_lease`], for a process that waits for `run_ids` to end.
    pub fn acquire_waiter_lease(&self, run_ids: &[RunId]) -> WaiterLease {
        WaiterLease::new(self.context, run_ids)
    }

    pub fn list_live_waiters(&self) -> Result<Vec<LiveWaiter>> {
        waiter::list_live_waiters(self.context)
    }

    /// Returns the runs that live leases protect.
    pub fn read_leased_ids(&self) -> Result<HashSet<RunId>> {
        lease::read_leased_ids(self.context)
    }

    pub fn get_pending_sessions(&self) -> PendingSessions {
        PendingSessions::new(self.context)
    }

    /// Returns `None` if another pass holds the lock or `runs/` is missing. The lock is on `runs/`
    /// itself, because a full disk has no space for a lock file.
    pub fn try_lock_pass(&self) -> Result<Option<GcPassLock>> {
        let path = self.context.layout.get_runs_directory();
        let Some(directory) = self.context.fs.open_read_only(&path).allow_missing()? else {
            return Ok(None);
        };
        let is_acquired = flock::try_lock_exclusive(&directory, &path)?;
        Ok(is_acquired.then_some(GcPassLock { _runs_directory: directory }))
    }

    pub fn has_runs_directory(&self) -> bool {
        self.context.layout.get_runs_directory().exists()
    }

    /// Fails if `runs/` or `trash/` is a symbolic link.
    pub fn open_trash(&self) -> Result<Trash> {
        Trash::open_in(self.context)
    }

    /// Fails with `Corrupt` if the directory of `run_id` is a symbolic link.
    pub fn reject_symlinked_run(&self, run_id: RunId) -> Result<()> {
        tree::reject_symlink(&self.context.layout.get_run_directory(run_id))
    }

    /// Loads the records of `run_ids` into the page cache concurrently. Old runs are not cached, and
    /// each takes several disk reads.
    pub fn prefetch_records(&self, run_ids: &[RunId]) {
        map_on_io_threads(run_ids, |&run_id| {
            let _ = RunDirectory::new(self.context, run_id).read_record();
        });
    }

    /// Returns the disk space in bytes of each of `run_ids`, as du(1) counts it.
    pub fn measure_disk_usage(&self, run_ids: &[RunId]) -> Vec<u64> {
        map_on_io_threads(run_ids, |&run_id| self.measure_run_bytes(run_id))
    }

    pub fn measure_run_bytes(&self, run_id: RunId) -> u64 {
        tree::measure_tree_bytes(&self.context.layout.get_run_directory(run_id))
    }

    /// Removes the files of killed processes, and the pools and cache entries that have not been
    /// written for `retention`.
    pub fn remove_stale_files(&self, trash: &Trash, retention: Duration) -> Result<()> {
        stale::remove_stale_files(self.context, trash, retention)
    }

    /// Removes deleted runs from the labels and the index, until `deadline`.
    pub fn prune_deleted_runs(&self, _lock: &GcPassLock, deadline: Option<Instant>) -> Result<()> {
        stale::prune_deleted_runs(self.context, deadline)
    }
}

fn map_on_io_threads<T: Send>(run_ids: &[RunId], map_run: impl Fn(&RunId) -> T + Sync) -> Vec<T> {
    let thread_count = tree::choose_io_thread_count(run_ids.len() / MIN_RUNS_PER_THREAD);
    parallel::map_on_threads(thread_count, run_ids, map_run)
}
