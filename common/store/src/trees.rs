//! The working trees that are not in a run's directory: `trees/`.
//!
//! A slot is a worktree that passes from run to run at a constant path. A run owns it from the creation of the
//! slot's `owner` link, which is atomic, until it removes that link. So the slot of a lost run is never reused.
//! The run's `tree` links to the slot only while the run owns it.
//!
//! A scratch directory belongs to the process that holds its `flock`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::context::StoreContext;
use crate::error::{IoResultExt, Result, StoreResultExt};
use crate::flock;
use crate::fs::may_exist;
use crate::gc::trash::Trash;
use crate::gc::tree::remove_tree;
use crate::id::{Digest, PoolId, RunId, TreeId};
use crate::index::RunIndex;
use crate::jsonl::writer::encode_line;
use crate::layout::{RunFile, SLOT_INDEX_FILE, SLOT_KEY_FILE, SLOT_OWNER_LINK};

/// Runs share a slot only if their keys are equal.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct SlotKey {
    #[serde(rename = "pool")]
    pub pool_id: Option<PoolId>,
    /// Covers the settings that determine the content of the worktree.
    pub digest: Digest,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UnusedTrees {
    /// The slots of deleted runs, and the scratch directories of processes that have exited.
    Abandoned,
    /// Those, and the slots without an owner whose pool has no live run.
    All,
}

/// A handle on `trees/`.
pub struct TreeArea<'a> {
    context: &'a StoreContext,
}

impl<'a> TreeArea<'a> {
    pub(crate) fn new(context: &'a StoreContext) -> Self {
        Self { context }
    }

    /// Returns the slot that `run_id` owns.
    pub fn find_slot(&self, run_id: RunId) -> Option<TreeSlot> {
        let layout = &self.context.layout;
        let directory = layout.find_slot_directory(&layout.get_run_directory(run_id))?;
        Some(TreeSlot { directory, run_link: self.get_run_link(run_id) })
    }

    /// Makes `run_id` the owner of an idle slot with `key`, or of a new one. Deletes the run's earlier worktree.
    pub fn acquire_slot(&self, run_id: RunId, key: &SlotKey) -> Result<TreeSlot> {
        if let Some(earlier_slot) = self.find_slot(run_id) {
            earlier_slot.delete_slot()?;
        }
        let run_link = self.get_run_link(run_id);
        remove_tree(&run_link)?;

        let tree_id = match self.acquire_idle_slot(run_id, key)? {
            Some(tree_id) => tree_id,
            None => self.create_slot(run_id, key)?,
        };
        let layout = &self.context.layout;
        symlink(layout.get_slot_link_target(tree_id), &run_link)
            .with_context("create", &run_link)?;
        Ok(TreeSlot { directory: layout.get_tree_directory(tree_id), run_link })
    }

    /// Whether `path`, which is canonical, is inside a slot.
    pub fn contains_path(&self, path: &Path) -> bool {
        self.find_enclosing_directory(path).is_some()
    }

    /// Returns the owner of the slot that contains `path`, which is canonical.
    pub fn find_owner(&self, path: &Path) -> Option<RunId> {
        read_owner(&self.find_enclosing_directory(path)?)
    }

    pub fn create_scratch_directory(&self) -> Result<ScratchDirectory> {
        // sa-gc can delete the directory until it is locked.
        loop {
            let path = self.context.layout.get_tree_directory(TreeId::generate_random());
            self.context.fs.create_new_directory(&path)?;
            let Some(lock) = self.context.fs.open_read_only(&path).allow_missing()? else {
                continue;
            };
            flock::lock_exclusive(&lock, &path)?;
            if flock::is_same_file(&lock, &path)? {
                return Ok(ScratchDirectory { path, _lock: lock });
            }
        }
    }

    /// Moves the directories that `selection` covers to `trash`.
    pub fn discard_unused(&self, trash: &Trash, selection: UnusedTrees) -> Result<()> {
        let tree_ids = self.list_tree_ids()?;
        if tree_ids.is_empty() || self.context.layout.get_trees_directory().is_symlink() {
            return Ok(());
        }
        let live_records = RunIndex::new(self.context).list_live_runs()?.records;
        let active_pool_ids: HashSet<PoolId> =
            live_records.iter().filter_map(|record| record.pool_id).collect();

        for tree_id in tree_ids {
            let directory = self.context.layout.get_tree_directory(tree_id);
            let Ok(lock) = File::open(&directory) else { continue };
            if !flock::try_lock_exclusive(&lock, &directory)? {
                continue;
            }

            let is_unused = match read_owner(&directory) {
                Some(owner_id) => self.is_owner_deleted(&directory, owner_id),
                None => {
                    let is_kept = read_key(&directory).is_some_and(|key| {
                        selection == UnusedTrees::Abandoned
                            || key.pool_id.is_some_and(|pool_id| active_pool_ids.contains(&pool_id))
                    });
                    // An owner that does not exist keeps every run from acquiring the slot.
                    !is_kept && try_set_owner(&directory, RunId::generate_random()).unwrap_or(false)
                }
            };
            if is_unused {
                // Another sa-gc may have discarded it.
                trash.discard_directory(&directory).allow_missing()?;
            }
        }
        Ok(())
    }

    /// The owner is read again, because the run may have released the slot before it was deleted.
    fn is_owner_deleted(&self, directory: &Path, owner_id: RunId) -> bool {
        !may_exist(&self.context.layout.get_run_directory(owner_id))
            && read_owner(directory) == Some(owner_id)
    }

    fn acquire_idle_slot(&self, run_id: RunId, key: &SlotKey) -> Result<Option<TreeId>> {
        for tree_id in self.list_tree_ids()? {
            let directory = self.context.layout.get_tree_directory(tree_id);
            if read_key(&directory).as_ref() == Some(key) && try_set_owner(&directory, run_id)? {
                return Ok(Some(tree_id));
            }
        }
        Ok(None)
    }

    fn create_slot(&self, run_id: RunId, key: &SlotKey) -> Result<TreeId> {
        // sa-gc can acquire the directory first.
        loop {
            let tree_id = TreeId::generate_random();
            let directory = self.context.layout.get_tree_directory(tree_id);
            self.context.fs.create_new_directory(&directory)?;
            if try_set_owner(&directory, run_id)? {
                self.context.fs.write_file(&directory.join(SLOT_KEY_FILE), &encode_line(key))?;
                return Ok(tree_id);
            }
        }
    }

    fn list_tree_ids(&self) -> Result<Vec<TreeId>> {
        self.context.fs.list_names(&self.context.layout.get_trees_directory())
    }

    fn find_enclosing_directory(&self, path: &Path) -> Option<PathBuf> {
        let trees_directory = self.context.layout.get_trees_directory().canonicalize().ok()?;
        let name = path.strip_prefix(&trees_directory).ok()?.iter().next()?;
        Some(trees_directory.join(name))
    }

    fn get_run_link(&self, run_id: RunId) -> PathBuf {
        self.context.layout.get_run_directory(run_id).join(RunFile::Worktree.get_file_name())
    }
}

/// Returns false if the slot has an owner or has been deleted.
fn try_set_owner(directory: &Path, run_id: RunId) -> Result<bool> {
    let path = directory.join(SLOT_OWNER_LINK);
    match symlink(run_id.as_str(), &path) {
        Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {
            Ok(false)
        }
        result => result.with_context("create", &path).map(|()| true),
    }
}

fn read_owner(directory: &Path) -> Option<RunId> {
    directory.join(SLOT_OWNER_LINK).read_link().ok()?.to_str()?.parse().ok()
}

fn read_key(directory: &Path) -> Option<SlotKey> {
    serde_json::from_slice(&fs::read(directory.join(SLOT_KEY_FILE)).ok()?).ok()
}

/// A slot that a run owns.
pub struct TreeSlot {
    directory: PathBuf,
    run_link: PathBuf,
}

impl TreeSlot {
    /// Returns the path of the git index of the slot's last checkout. A new slot has none.
    pub fn get_index_path(&self) -> PathBuf {
        self.directory.join(SLOT_INDEX_FILE)
    }

    /// Deletes the worktree and its index.
    pub fn clear_files(&self) -> Result<()> {
        remove_tree(&self.get_index_path())?;
        remove_tree(&self.directory.join(RunFile::Worktree.get_file_name()))
    }

    /// Lets another run acquire the slot.
    pub fn release_slot(self) -> Result<()> {
        remove_tree(&self.run_link)?;
        remove_tree(&self.directory.join(SLOT_OWNER_LINK))
    }

    pub fn delete_slot(self) -> Result<()> {
        remove_tree(&self.run_link)?;
        remove_tree(&self.directory.join(SLOT_KEY_FILE))?;
        self.clear_files()?;
        remove_tree(&self.directory)
    }
}

/// A directory that is deleted on drop, or by sa-gc if the process is killed.
pub struct ScratchDirectory {
    path: PathBuf,
    _lock: File,
}

impl ScratchDirectory {
    /// Returns the path that `file` has in this directory, which has the layout of a run's.
    pub fn get_file_path(&self, file: RunFile) -> PathBuf {
        self.path.join(file.get_file_name())
    }
}

impl Drop for ScratchDirectory {
    fn drop(&mut self) {
        let _ = remove_tree(&self.path);
    }
}
