//! The name of every file and directory in the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::checksum::FileChecksum;
use crate::id::{BatchId, Digest, RunId, TreeId};

pub(crate) const RECORD_FILE: &str = "record.jsonl";
pub(crate) const REQUEST_FILE: &str = "request.json";
pub(crate) const LOG_FILE: &str = "log.jsonl";
pub(crate) const INBOX_FILE: &str = "inbox.jsonl";
pub(crate) const DESCENDANTS_FILE: &str = "family.jsonl";
pub(crate) const NOTIFICATION_LOCK_FILE: &str = "attention";
pub(crate) const PIN_FILE: &str = "pinned";
pub(crate) const BASELINE_FILE: &str = "baseline.json";
pub(crate) const EFFECTS_FILE: &str = "effects.json";
pub(crate) const READS_FILE: &str = "reads.jsonl";
pub(crate) const REUSE_FILE: &str = "reuse.json";
pub(crate) const SESSION_FILE: &str = "session.json";
pub(crate) const TEMP_PATCH_FILE: &str = "patch.new";
pub(crate) const WAKEUP_FIFO: &str = "bell";
pub(crate) const TEMP_WAKEUP_FIFO: &str = "bell.next";
pub(crate) const SLOT_INDEX_FILE: &str = "index";
pub(crate) const SLOT_KEY_FILE: &str = "key.json";
pub(crate) const SLOT_OWNER_LINK: &str = "owner";
const TREES_DIRECTORY: &str = "trees";
/// A batch's lock. It lists the dequeued runs, so that watchers need not reread every record.
pub(crate) const BATCH_LOCK_FILE: &str = "departed.jsonl";
/// The name prefix of a file that is about to replace another.
pub(crate) const TEMP_FILE_PREFIX: &str = ".sa-draft-";
/// The extension of entries in `trash/`. The store may share its directory, so other entries are
/// never removed.
pub(crate) const TRASH_EXTENSION: &str = "sa-deleted";

pub(crate) fn get_task_file_name(attempt: u32) -> String {
    format!("task.{attempt}")
}

pub(crate) fn get_image_file_name(digest: Digest) -> String {
    format!("image.{digest}")
}

pub(crate) fn get_output_file_name(attempt: u32) -> String {
    format!("output.{attempt}")
}

/// The name depends on the content, so that a new capture never overwrites the recorded patch.
pub(crate) fn get_patch_file_name(checksum: FileChecksum) -> String {
    format!("patch.{:08x}", checksum.crc32)
}

/// A file or subdirectory of a run that other crates access by path.
#[derive(Clone, Copy)]
pub enum RunFile {
    /// The runner's transcript.
    Conversation,
    SystemPrompt,
    AppendedPrompt,
    /// The JSON Schema of the answer, for a mock model.
    Schema,
    /// A script that the runner loads, with its file name.
    Extension(&'static str),
    Worktree,
    /// The git directory with the private commits of the run's worktree.
    Repository,
    /// A workflow's completed calls.
    Journal,
    /// The state directory of a job provider.
    Job,
}

impl RunFile {
    pub(crate) fn get_file_name(self) -> &'static str {
        match self {
            Self::Conversation => "conversation.jsonl",
            Self::SystemPrompt => "system.md",
            Self::AppendedPrompt => "system-appended.md",
            Self::Schema => "schema.json",
            Self::Extension(file_name) => file_name,
            Self::Worktree => "tree",
            Self::Repository => "git",
            Self::Journal => "journal.jsonl",
            Self::Job => "job",
        }
    }
}

/// Builds the paths below a store's root.
#[derive(Clone)]
pub(crate) struct StoreLayout {
    pub(crate) root: Arc<Path>,
}

impl StoreLayout {
    /// Returns every path that the store has directly below its root.
    pub(crate) fn list_top_level_paths(&self) -> Vec<PathBuf> {
        vec![
            self.get_accounts_directory(),
            self.get_batches_directory(),
            self.get_cache_directory(),
            self.get_daily_cost_path(),
            self.get_format_path(),
            self.get_git_ignore_path(),
            self.get_index_path(),
            self.get_labels_directory(),
            self.get_launch_lock_path(),
            self.get_leases_directory(),
            self.get_live_directory(),
            self.get_pending_sessions_path(),
            self.get_pins_directory(),
            self.get_pools_directory(),
            self.get_runs_directory(),
            self.get_spools_directory(),
            self.get_staging_directory(),
            self.get_trash_directory(),
            self.get_usage_archive_path(),
            self.get_trees_directory(),
        ]
    }

    pub(crate) fn get_git_ignore_path(&self) -> PathBuf {
        self.root.join(".gitignore")
    }

    pub(crate) fn get_format_path(&self) -> PathBuf {
        self.root.join("format.json")
    }

    pub(crate) fn get_index_path(&self) -> PathBuf {
        self.root.join("index.jsonl")
    }

    pub(crate) fn get_daily_cost_path(&self) -> PathBuf {
        self.root.join("daily-cost.jsonl")
    }

    pub(crate) fn get_usage_archive_path(&self) -> PathBuf {
        self.root.join("usage.jsonl")
    }

    pub(crate) fn get_launch_lock_path(&self) -> PathBuf {
        self.root.join("launch.lock")
    }

    pub(crate) fn get_runs_directory(&self) -> PathBuf {
        self.root.join("runs")
    }

    pub(crate) fn get_run_directory(&self, run_id: RunId) -> PathBuf {
        self.get_runs_directory().join(run_id.as_str())
    }

    pub(crate) fn get_staging_directory(&self) -> PathBuf {
        self.root.join("new")
    }

    pub(crate) fn get_staged_run_directory(&self, run_id: RunId) -> PathBuf {
        self.get_staging_directory().join(run_id.as_str())
    }

    pub(crate) fn get_batches_directory(&self) -> PathBuf {
        self.root.join("batches")
    }

    pub(crate) fn get_batch_directory(&self, batch_id: BatchId) -> PathBuf {
        self.get_batches_directory().join(batch_id.as_str())
    }

    pub(crate) fn get_batch_lock_path(&self, batch_id: BatchId) -> PathBuf {
        self.get_batch_directory(batch_id).join(BATCH_LOCK_FILE)
    }

    pub(crate) fn get_live_directory(&self) -> PathBuf {
        self.root.join("live")
    }

    pub(crate) fn get_labels_directory(&self) -> PathBuf {
        self.root.join("labels")
    }

    pub(crate) fn get_label_pruning_directory(&self) -> PathBuf {
        self.get_labels_directory().join("pruning")
    }

    pub(crate) fn get_accounts_directory(&self) -> PathBuf {
        self.root.join("accounts")
    }

    pub(crate) fn get_pools_directory(&self) -> PathBuf {
        self.root.join("pools")
    }

    pub(crate) fn get_pending_sessions_path(&self) -> PathBuf {
        self.root.join("sessions.jsonl")
    }

    pub(crate) fn get_pins_directory(&self) -> PathBuf {
        self.root.join("pins")
    }

    pub(crate) fn get_spools_directory(&self) -> PathBuf {
        self.root.join("spools")
    }

    pub(crate) fn get_leases_directory(&self) -> PathBuf {
        self.root.join("claims")
    }

    pub(crate) fn get_cache_directory(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub(crate) fn get_trees_directory(&self) -> PathBuf {
        self.root.join(TREES_DIRECTORY)
    }

    pub(crate) fn get_tree_directory(&self, tree_id: TreeId) -> PathBuf {
        self.get_trees_directory().join(tree_id.as_str())
    }

    /// Returns the target of the link from a run's directory to the worktree in the slot `tree_id`.
    pub(crate) fn get_slot_link_target(&self, tree_id: TreeId) -> PathBuf {
        ["../..", TREES_DIRECTORY, tree_id.as_str(), RunFile::Worktree.get_file_name()]
            .iter()
            .collect()
    }

    /// Returns the slot that the worktree in `run_directory` links to.
    pub(crate) fn find_slot_directory(&self, run_directory: &Path) -> Option<PathBuf> {
        let target = run_directory.join(RunFile::Worktree.get_file_name()).read_link().ok()?;
        let tree_id = target.parent()?.file_name()?.to_str()?.parse().ok()?;
        Some(self.get_tree_directory(tree_id))
    }

    pub(crate) fn get_trash_directory(&self) -> PathBuf {
        self.root.join("trash")
    }
}
