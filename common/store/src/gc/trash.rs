//! Deletes runs. A run is renamed into `trash/` under its lock, so it is either intact or absent if
//! sa-gc is killed.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Instant;

use sa_os::parallel;
use sa_os::resources::raise_file_limit;

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreError};
use crate::flock;
use crate::fs::FileSystem;
use crate::gc::tree::{choose_io_thread_count, reject_symlink, remove_tree};
use crate::layout::{RECORD_FILE, REUSE_FILE, TRASH_EXTENSION};
use crate::run::Run;
use crate::run_lock::RunLock;
use crate::spool::link_into_spools;

/// Each deleting thread needs a descriptor per directory level, and concurrent work needs its own.
const MIN_FD_LIMIT_FOR_CONCURRENCY: usize = 1024;

/// A handle on `trash/`.
#[derive(Clone)]
pub struct Trash {
    fs: FileSystem,
    directory: PathBuf,
}

impl Trash {
    pub(crate) fn open_in(context: &StoreContext) -> Result<Self> {
        let directory = context.layout.get_trash_directory();
        reject_symlink(&context.layout.get_runs_directory())?;
        reject_symlink(&directory)?;
        Ok(Self { fs: context.fs.clone(), directory })
    }

    pub fn discard_run(&self, lock: RunLock) -> Result<()> {
        link_into_spools(&lock);
        self.discard_directory(lock.get_run().get_directory())
    }

    /// Discards a run whose record cannot be read. Fails with `RunIsLive` if the record is locked.
    pub fn discard_unreadable_run(&self, run: &Run) -> Result<()> {
        let record_path = run.directory.get_record_path();
        // The shared lock is held until the directory has been moved.
        let record_file = File::open(&record_path);
        if let Ok(file) = &record_file
            && !flock::try_lock_shared(file, &record_path).unwrap_or(false)
        {
            return Err(StoreError::RunIsLive { run_id: run.get_id() });
        }
        self.discard_directory(run.get_directory())
    }

    pub(crate) fn discard_directory(&self, directory: &Path) -> Result<()> {
        let name = directory.file_name().unwrap_or_default();
        let destination = self.directory.join(name).with_extension(TRASH_EXTENSION);
        let rename = || std::fs::rename(directory, &destination).with_context("rename", directory);
        match self.fs.create_with_parent(&destination, rename) {
            // On a full disk there may be no space for the new directory entry.
            Err(error) if error.is_resource_exhausted() => self.delete_in_place(directory),
            // overlayfs cannot rename a directory of a lower layer.
            Err(StoreError::Io { source, .. }) if source.kind() == ErrorKind::CrossesDevices => {
                self.delete_in_place(directory)
            }
            result => result,
        }
    }

    /// Deletes all files of a run except those that make up its record, to free space on a full disk.
    pub fn delete_run_content(&self, lock: &RunLock) -> Result<()> {
        self.delete_all_except_record(lock.get_run().get_directory())
    }

    /// Deletes the record last, so that a later pass can finish an interrupted deletion.
    fn delete_in_place(&self, directory: &Path) -> Result<()> {
        self.delete_all_except_record(directory)?;
        remove_tree(directory)
    }

    fn delete_all_except_record(&self, directory: &Path) -> Result<()> {
        if directory.is_symlink() {
            return Ok(());
        }
        for name in self.fs.list_names::<String>(directory)? {
            if name != RECORD_FILE && name != REUSE_FILE {
                remove_tree(&directory.join(name))?;
            }
        }
        Ok(())
    }

    /// Deletes the trash's entries until `deadline`, and returns an error for each one that fails.
    pub fn empty_trash(&self, deadline: Option<Instant>) -> Result<Vec<StoreError>> {
        let mut paths = Vec::new();
        for name in self.fs.list_names::<String>(&self.directory)? {
            let path = self.directory.join(name);
            if path.extension().is_some_and(|extension| extension == TRASH_EXTENSION) {
                paths.push(path);
            }
        }

        let results =
            parallel::map_on_threads(choose_io_thread_count(paths.len()), &paths, |path| {
                // The first entry is always deleted, so that a pass with a short deadline makes progress.
                let is_past_deadline = deadline.is_some_and(|deadline| deadline <= Instant::now());
                if is_past_deadline && *path != paths[0] {
                    return Ok(());
                }
                remove_tree(path)
            });
        Ok(results.into_iter().filter_map(Result::err).collect())
    }

    /// Empties the trash concurrently with `work`, or before it if threads or descriptors are
    /// scarce. Errors are left for a later [`Self::empty_trash`] to report.
    pub fn empty_during<T>(&self, deadline: Option<Instant>, work: impl FnOnce() -> T) -> T {
        let empty_trash = move || {
            let _ = self.empty_trash(deadline);
        };
        thread::scope(|scope| {
            let is_concurrent = raise_file_limit() >= MIN_FD_LIMIT_FOR_CONCURRENCY
                && thread::Builder::new().spawn_scoped(scope, empty_trash).is_ok();
            if !is_concurrent {
                empty_trash();
            }
            work()
        })
    }
}
