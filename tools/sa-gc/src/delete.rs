//! The deletion steps that a pass and `--force` share.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Instant;

use sa_cli::{Error, Result};
use sa_git::{GitError, Repository, format_run_ref};
use sa_store::{Record, RunLock, Store, StoreError, Trash, UsageArchive};

use crate::args::Args;
use crate::external::ExternalFileDeleter;
use crate::output::{ErrorReporter, RunLine, is_store_disk_full};
use crate::summary::DeletedRuns;

/// Prints and deletes runs, and cleans up after them.
pub struct Deleter<'a> {
    args: &'a Args,
    store: &'a Store,
    pub trash: Trash,
    /// The end of `--max-time`.
    pub deadline: Option<Instant>,
    pub errors: ErrorReporter,
    external_files: ExternalFileDeleter,
    deleted_runs: DeletedRuns,
    has_stdout_failed: bool,
    usage_archive: UsageArchive,
    /// The deleted runs whose usage could not be archived before their deletion, as on a full disk.
    unarchived_records: Vec<Record>,
}

/// What deleted runs have left in one git repository.
#[derive(Default)]
struct RepositoryCleanup<'a> {
    worktree_paths: Vec<&'a Path>,
    ref_names: Vec<String>,
}

impl<'a> Deleter<'a> {
    pub fn new(args: &'a Args, store: &'a Store) -> Result<Self> {
        let max_time = args.max_time.filter(|max_time| !max_time.is_zero());
        Ok(Self {
            args,
            store,
            deadline: max_time.map(|max_time| Instant::now() + max_time),
            trash: store.get_gc().open_trash()?,
            errors: ErrorReporter::new(),
            external_files: ExternalFileDeleter::new(store),
            deleted_runs: DeletedRuns::default(),
            has_stdout_failed: false,
            usage_archive: store.get_usage_archive(),
            unarchived_records: Vec::new(),
        })
    }

    pub fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    pub fn empty_trash(&mut self) -> Result<()> {
        for error in self.trash.empty_trash(self.deadline)? {
            self.errors.report_once(Error::new_internal(error));
        }
        Ok(())
    }

    /// Prints `record` for a dry run. Returns false from the first failed write on.
    pub fn try_print_record(&mut self, record: &Record) -> bool {
        let Some(byte_count) = self.print_line(record, |_, line| line.write_remainder()) else {
            return false;
        };
        self.deleted_runs.add_run(byte_count);
        true
    }

    /// Prints the record of a run, then moves the run to the trash. The output may be the only archive of the record,
    /// so this deletes nothing and returns false from the first failed write on.
    pub fn try_discard_run(&mut self, lock: RunLock) -> Result<bool, StoreError> {
        let write_line =
            |deleter: &mut Self, line: &mut RunLine| deleter.write_after_freeing_space(line, &lock);
        let Some(byte_count) = self.print_line(&lock.record, write_line) else { return Ok(false) };

        self.external_files.delete_run_files(&lock);
        if self.usage_archive.append_record(&lock.record).is_err() {
            self.unarchived_records.push(lock.record.clone());
        }
        self.trash.discard_run(lock)?;
        self.deleted_runs.add_run(byte_count);
        Ok(true)
    }

    /// Returns the size of the run, if the output needs it, or `None` if stdout has failed.
    fn print_line(
        &mut self,
        record: &Record,
        write_line: impl FnOnce(&mut Self, &mut RunLine) -> io::Result<()>,
    ) -> Option<u64> {
        if self.has_stdout_failed {
            return None;
        }

        let needs_size = self.args.json || self.args.verbose;
        let byte_count =
            if needs_size { self.store.get_gc().measure_run_bytes(record.id) } else { 0 };
        let result = RunLine::new(self.args, &self.store.get_run(record.id), record, byte_count)
            .and_then(|mut line| write_line(self, &mut line).map_err(Error::from_stdout));

        let Err(error) = result else { return Some(byte_count) };
        self.has_stdout_failed = true;
        if !error.is_closed_stdout() {
            self.errors.report_once(error);
        }
        None
    }

    /// If stdout is on the store's full disk, frees the runs that have been printed, and then this run except for
    /// its record. So a pass makes progress, and a later one can still print the record.
    fn write_after_freeing_space(&mut self, line: &mut RunLine, lock: &RunLock) -> io::Result<()> {
        let store_root = self.store.get_root();
        let needs_space = |result: &io::Result<()>| {
            result.as_ref().is_err_and(|error| is_store_disk_full(error, store_root))
        };

        let mut result = line.write_remainder();
        if needs_space(&result) {
            let _ = self.trash.empty_trash(None);
            result = line.write_remainder();
        }
        if needs_space(&result) {
            self.external_files.delete_run_files(lock);
            let _ = self.trash.delete_run_content(lock);
            result = line.write_remainder();
        }
        result
    }

    /// Cleans up the git repositories of the deleted `records`, and archives the deferred usage. Empty the trash
    /// first, because these steps need disk space.
    pub fn finish_deletion(&mut self, records: &[Record]) {
        self.clean_up_repositories(records);
        // A disk that is still full must not make the deletion fail.
        self.unarchived_records.retain(|record| self.usage_archive.append_record(record).is_err());
    }

    /// Call it once, after the last deletion.
    pub fn retry_pending_sessions(&mut self) {
        if let Err(error) = self.external_files.retry_pending_sessions() {
            self.errors.report_once(error);
        }
    }

    pub fn format_totals(&self) -> String {
        if self.args.dry_run {
            self.deleted_runs.format_dry_run_totals()
        } else {
            self.deleted_runs.format_totals()
        }
    }

    /// Whether no further run may be deleted.
    pub fn should_stop(&self) -> bool {
        self.has_stdout_failed || self.is_past_deadline()
    }

    /// Unregisters the linked worktrees of `records` and, for `--refs`, deletes their refs.
    fn clean_up_repositories(&mut self, records: &[Record]) {
        let mut cleanups: BTreeMap<&Path, RepositoryCleanup> = BTreeMap::new();
        for record in records {
            let Some(worktree) = &record.worktree else { continue };
            let cleanup = cleanups.entry(&worktree.repository).or_default();
            cleanup.worktree_paths.extend(worktree.path.as_deref());
            if self.args.refs {
                cleanup.ref_names.push(format_run_ref(record.id));
            }
        }

        for (git_directory, cleanup) in cleanups {
            if !git_directory.exists() {
                continue;
            }
            let repository = Repository::new(git_directory);
            for worktree_path in cleanup.worktree_paths {
                self.report_git_error(git_directory, repository.unregister_worktree(worktree_path));
            }
            if !cleanup.ref_names.is_empty() {
                self.report_git_error(git_directory, repository.delete_refs(&cleanup.ref_names));
            }
        }
    }

    fn report_git_error(&mut self, git_directory: &Path, result: Result<(), GitError>) {
        if let Err(error) = result {
            self.errors
                .report_once(Error::new_internal(error).with_context(git_directory.display()));
        }
    }
}
