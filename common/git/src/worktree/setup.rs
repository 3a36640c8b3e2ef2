//! Moves what `--setup` wrote into the base of a run's patch.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::handle::Worktree;
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::index::copy_index;
use crate::pack::{self, ObjectRange};
use crate::run_repository::RunCommits;
use crate::snapshot::{FilterCommandRunner, Snapshot};
use crate::tree::{self, TreeEdits};

const SETUP_MESSAGE: &str = "Changes made by --setup";
/// A larger ignored file is a build product, which an agent does not edit.
const MAX_IGNORED_FILE_BYTES: u64 = 1 << 20;

impl Worktree {
    /// Commits the changes of `--setup`, which ran on `previous.result`, and moves HEAD to that commit. Where it
    /// overwrote a file that an earlier attempt had changed, the file is restored.
    pub fn commit_setup(
        &self,
        previous: &RunCommits,
        run_filter_command: FilterCommandRunner,
    ) -> Result<RunCommits> {
        let context = self.get_context();
        let mut snapshot = self.create_snapshot(SETUP_MESSAGE, run_filter_command)?;

        let agent_changes = tree::diff_commits(&context, &previous.base, &previous.result)?;
        let mut base_edits = TreeEdits::new();
        let mut restored_entries = TreeEdits::new();
        for (path, change) in tree::diff_commits(&context, &previous.result, &snapshot.commit)? {
            if agent_changes.contains_key(&path) {
                restored_entries.insert(path, change.old);
            } else {
                base_edits.insert(path, change.new);
            }
        }
        if !restored_entries.is_empty() {
            self.restore_entries(&snapshot, &restored_entries, run_filter_command)?;
            snapshot = self.create_snapshot(SETUP_MESSAGE, run_filter_command)?;
        }

        let result = snapshot.commit.clone();
        let base = if previous.base == previous.result {
            result.clone()
        } else {
            self.edit_base(&previous.base, &base_edits)?
        };
        if result != previous.result {
            self.move_head(&snapshot)?;
        }
        let setup_commit = self.commit_ignored_files(run_filter_command)?;

        // The commits may use objects that `--setup` wrote to the agent's git directory.
        let mut included_commits = vec![&base, &result];
        included_commits.extend(&setup_commit);
        let objects = ObjectRange {
            included_commits: &included_commits,
            excluded_commits: &[&previous.result],
        };
        pack::write_pack(&context, self.run_repository.get_path(), objects)?;
        if let Some(setup_commit) = &setup_commit {
            self.run_repository.save_setup_commit(setup_commit)?;
        }
        Ok(RunCommits { base, result })
    }

    fn restore_entries(
        &self,
        snapshot: &Snapshot,
        entries: &TreeEdits,
        run_filter_command: FilterCommandRunner,
    ) -> Result<()> {
        for (relative_path, entry) in entries {
            // `restore_files` would keep the file if git ignores it.
            if entry.is_absent() {
                let path = self.root.join(OsStr::from_bytes(relative_path));
                if !path.is_dir() {
                    fs::remove_file(&path).map_err(GitError::wrap_io("delete", &path))?;
                }
            }
        }
        tree::edit_index(&snapshot.index, entries)?;
        snapshot.restore_files(run_filter_command)
    }

    /// With the files of `--setup` in HEAD, neither `git stash` nor `git reset --hard` removes them.
    fn move_head(&self, snapshot: &Snapshot) -> Result<()> {
        copy_index(&snapshot.index.get_path(), &self.get_agent_directory().join("index"))?;
        let arguments = ["-m", "reset: after --setup", "HEAD", snapshot.commit.as_str()];
        self.get_agent_context().run_command("update-ref", &arguments)?;
        Ok(())
    }

    /// Commits the small ignored files outside ignored directories, such as `.env`, on top of HEAD.
    fn commit_ignored_files(
        &self,
        run_filter_command: FilterCommandRunner,
    ) -> Result<Option<CommitId>> {
        let mut paths = self.list_ignored_paths(&["--directory"])?;
        paths.retain(|path| {
            let metadata = self.root.join(OsStr::from_bytes(path)).symlink_metadata();
            metadata.is_ok_and(|metadata| {
                metadata.is_file() && metadata.len() <= MAX_IGNORED_FILE_BYTES
            })
        });
        if paths.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.create_snapshot_with(&paths, SETUP_MESSAGE, run_filter_command)?.commit))
    }

    /// Returns `base` with the ignored files that `--setup` created and that `result` contains, so that the patch
    /// has only the agent's edits of them.
    pub(super) fn add_edited_setup_files(
        &self,
        base: &CommitId,
        result: &CommitId,
    ) -> Result<CommitId> {
        let Some(setup_commit) = self.run_repository.read_setup_commit() else {
            return Ok(base.clone());
        };
        let context = self.get_context();
        let mut added_paths = HashSet::new();
        for (path, change) in tree::diff_commits(&context, base, result)? {
            if change.old.is_absent() {
                added_paths.insert(path);
            }
        }

        let setup_parent = CommitId(format!("{setup_commit}^"));
        let mut edits = TreeEdits::new();
        for (path, change) in tree::diff_commits(&context, &setup_parent, &setup_commit)? {
            if added_paths.contains(&path) {
                edits.insert(path, change.new);
            }
        }
        self.edit_base(base, &edits)
    }

    fn edit_base(&self, base: &CommitId, edits: &TreeEdits) -> Result<CommitId> {
        if edits.is_empty() {
            return Ok(base.clone());
        }
        let context = self.get_context();
        context.create_commit(&tree::edit_tree(&context, base, edits)?, [base], SETUP_MESSAGE)
    }
}
