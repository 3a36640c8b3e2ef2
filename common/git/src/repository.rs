//! The refs of the user's repository.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use crate::command::{GitContext, decode_stdout};
use crate::error::{GitError, Result};
use crate::id::{CommitId, RUN_REF_PREFIX};

/// A git directory, such as `project/.git`.
pub struct Repository {
    context: GitContext,
}

impl Repository {
    pub fn new(git_directory: &Path) -> Self {
        Self { context: GitContext::new(git_directory).with_variable("GIT_DIR", git_directory) }
    }

    pub fn get_path(&self) -> &Path {
        self.context.get_directory()
    }

    /// Returns the commit that `revision` names, if there is one.
    pub fn resolve_commit(&self, revision: &str) -> Option<CommitId> {
        self.context.resolve_commit(revision)
    }

    /// Returns the commit of each run's ref, by the run's id.
    pub fn read_run_refs(&self) -> Result<HashMap<String, CommitId>> {
        self.read_refs(RUN_REF_PREFIX)
    }

    /// Returns the commit of each ref that starts with `prefix`, by the rest of its name.
    pub(crate) fn read_refs(&self, prefix: &str) -> Result<HashMap<String, CommitId>> {
        let arguments = ["--format=%(objectname) %(refname)", prefix];
        let mut commits = HashMap::new();
        for line in self.context.read_text("for-each-ref", &arguments)?.lines() {
            if let Some((commit, name)) = line.split_once(' ') {
                commits.insert(name.trim_prefix(prefix).to_owned(), CommitId::from_stored(commit));
            }
        }
        Ok(commits)
    }

    /// Returns the newest common ancestor of both commits, if there is one.
    pub fn find_merge_base(&self, first: &CommitId, second: &CommitId) -> Option<CommitId> {
        self.context.read_text("merge-base", &[first.as_str(), second.as_str()]).ok().map(CommitId)
    }

    /// A commit counts as its own ancestor.
    pub fn is_ancestor(&self, ancestor: &CommitId, descendant: &CommitId) -> bool {
        self.find_merge_base(ancestor, descendant).as_ref() == Some(ancestor)
    }

    pub(crate) fn update_ref(&self, name: &str, commit: &CommitId) -> Result<()> {
        self.context.run_command("update-ref", &[name, commit.as_str()])?;
        Ok(())
    }

    /// Deletes the refs in one transaction. A ref that does not exist is not an error.
    pub fn delete_refs(&self, names: &[String]) -> Result<()> {
        let commands: String = names.iter().map(|name| format!("delete {name}\n")).collect();
        self.context.run_with_stdin(
            "update-ref",
            &["--no-deref", "--stdin"],
            commands.as_bytes(),
        )?;
        Ok(())
    }

    /// Returns those of `commits` that exist in this repository.
    pub(crate) fn find_existing_commits(&self, commits: &[&CommitId]) -> Result<HashSet<CommitId>> {
        let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        // `--missing` also keeps a partial clone from fetching the commits that it lacks.
        let arguments = ["--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"];
        let stdout = self.context.run_with_stdin("rev-list", &arguments, input.as_bytes())?;
        Ok(decode_stdout(stdout).lines().map(CommitId::from_stored).collect())
    }

    pub fn has_commit(&self, commit: &CommitId) -> Result<bool> {
        Ok(!self.find_existing_commits(&[commit])?.is_empty())
    }

    /// Deletes the registration of the linked worktree that an earlier version of sa created at `worktree_path`.
    /// The path is compared from the run's id on, because the store may have moved.
    pub fn unregister_worktree(&self, worktree_path: &Path) -> Result<()> {
        let Ok(entries) = self.get_path().join("worktrees").read_dir() else { return Ok(()) };
        let runs_directory = worktree_path.ancestors().nth(2).unwrap_or(Path::new(""));
        let git_file_suffix =
            worktree_path.strip_prefix(runs_directory).unwrap_or(worktree_path).join(".git");
        for entry in entries.flatten() {
            let directory = entry.path();
            let git_file = fs::read_to_string(directory.join("gitdir")).unwrap_or_default();
            if Path::new(git_file.trim_end()).ends_with(&git_file_suffix) {
                fs::remove_dir_all(&directory).map_err(GitError::wrap_io("delete", &directory))?;
            }
        }
        Ok(())
    }

    pub(crate) fn with_hooks_of(self, other: &GitContext) -> Self {
        Self { context: self.context.with_hooks_of(other) }
    }

    pub(crate) fn get_context(&self) -> &GitContext {
        &self.context
    }
}
