//! `--worktree-cache`: puts the worktree in a slot that the next run of the pool reuses.
//!
//! Between two runs, the slot has only the cache directories and the files of the last checkout that nothing has
//! touched. The modification time of the slot's index is the time of that checkout.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;

use sa_git::{ChangeKind, ChangedFile, Worktree};
use sa_store::{Digest, Run, SlotKey, Store, TreeSlot, WorktreeRequest};

use super::cached_files::CachedFiles;
use crate::supervisor::context::AttemptContext;
use crate::supervisor::error::{AttemptResult, WorktreeError};

/// The slot of a run, with the files in it.
pub struct WorktreeCache<'a> {
    slot: TreeSlot,
    worktree: &'a Worktree,
    directories: &'a [String],
}

/// Gives the run a slot, which changes the path of its worktree, if `request` has cache directories.
pub fn acquire_slot(context: &mut AttemptContext, request: &WorktreeRequest) -> AttemptResult<()> {
    if request.cache_directories.is_empty() {
        return Ok(());
    }
    let digest = Digest::from_parts(&[
        request.repository.as_os_str().as_bytes(),
        request.cache_directories.join("\n").as_bytes(),
        request.setup_command.as_deref().unwrap_or_default().as_bytes(),
    ]);
    let key = SlotKey { pool_id: context.recorder.get_record().pool_id, digest };

    let store = Store::from_run(context.run);
    let run_id = context.run.get_id();
    context.event_loop.retry_while_exhausted(|| store.get_trees().acquire_slot(run_id, &key))?;
    Ok(())
}

impl<'a> WorktreeCache<'a> {
    /// Returns `None` if `run` has no slot.
    pub fn find_for_run(
        run: &Run,
        worktree: &'a Worktree,
        request: &'a WorktreeRequest,
    ) -> Option<Self> {
        let slot = Store::from_run(run).get_trees().find_slot(run.get_id())?;
        Some(Self { slot, worktree, directories: &request.cache_directories })
    }

    /// Whether an earlier run has left files in the slot.
    pub fn has_checkout(&self) -> bool {
        self.slot.get_index_path().exists()
    }

    pub fn clear_files(&self) -> AttemptResult<()> {
        Ok(self.slot.clear_files()?)
    }

    /// Prepares a checkout over the files of the earlier one. The git directories must exist.
    pub fn begin_checkout(&self) -> Result<(), WorktreeError> {
        let changed_files =
            self.worktree.restore_index(&self.slot.get_index_path()).map_err(WorktreeError::Git)?;
        self.update_files(|files| {
            files.invalidate_all_artifacts(&changed_files, ChangeKind::Deleted)
        })
    }

    /// Deletes what the checkout has not replaced.
    pub fn finish_checkout(&self) -> Result<(), WorktreeError> {
        self.worktree.remove_untracked_files(self.directories).map_err(WorktreeError::Git)
    }

    /// Records the files of a checkout before anything can modify them.
    pub fn save_checkout(&self) -> Result<(), WorktreeError> {
        self.worktree.save_index(&self.slot.get_index_path()).map_err(WorktreeError::Git)
    }

    /// Ensures that the artifacts of earlier runs do not hide one of `changed_files` from the gate.
    pub fn prepare_gate(&self, changed_files: &[ChangedFile]) -> Result<(), WorktreeError> {
        self.update_files(|files| {
            files.update_modification_times(changed_files)?;
            files.invalidate_inherited_artifacts(changed_files)
        })
    }

    /// Removes the run's work from the slot, and passes the slot on. If that fails, the slot is deleted.
    pub fn release_slot(self, changed_files: &[ChangedFile]) {
        let result = self.update_files(|files| {
            files.remove_written_files(changed_files)?;
            // The next checkout deletes the files that this run added.
            files.invalidate_all_artifacts(changed_files, ChangeKind::Added)
        });
        let _ = match result {
            Ok(()) => self.slot.release_slot(),
            Err(_) => self.slot.delete_slot(),
        };
    }

    pub fn delete_slot(self) {
        let _ = self.slot.delete_slot();
    }

    fn update_files(
        &self,
        update: impl FnOnce(&CachedFiles) -> io::Result<()>,
    ) -> Result<(), WorktreeError> {
        let root = self.worktree.get_root();
        let modified_at =
            fs::metadata(self.slot.get_index_path()).and_then(|index| index.modified());
        modified_at
            .and_then(|checkout_time| {
                update(&CachedFiles::new(root, self.directories, checkout_time))
            })
            .map_err(|source| WorktreeError::UpdateCache { worktree_path: root.to_owned(), source })
    }
}
