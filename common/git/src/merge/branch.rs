//! Reads and moves a branch that no worktree has checked out.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use sa_os::command::ProcessGroup;

use crate::command::{GitContext, check_output, split_fields};
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::repository::Repository;

const BRANCH_PREFIX: &str = "refs/heads/";
/// The files in a worktree's git directory that name the branch of a rebase in progress.
const REBASE_HEAD_FILES: [&str; 2] = ["rebase-merge/head-name", "rebase-apply/head-name"];
/// How long another process may hold the lock of the ref.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(PartialEq)]
pub enum BranchUpdate {
    Applied,
    /// Another process has moved the branch, so it was not changed.
    Outdated,
}

pub struct CommitMessage {
    pub commit: CommitId,
    pub text: String,
}

/// A branch, which need not exist.
pub struct Branch {
    context: GitContext,
    name: String,
    ref_name: String,
}

impl Branch {
    /// Fails unless a branch `name` exists or can be created, and can be moved.
    pub fn open_in(repository: &Repository, name: &str) -> Result<Self> {
        let context = repository.get_context().clone();
        let ref_name = format!("{BRANCH_PREFIX}{name}");
        let is_reserved = name.starts_with('-') || name == "HEAD" || name == "@";
        if is_reserved || context.run_command("check-ref-format", &[&ref_name]).is_err() {
            return Err(GitError::InvalidBranchName { name: name.to_owned() });
        }

        let is_parent = |parent: &str, child: &str| child.starts_with(&format!("{parent}/"));
        for other_name in repository.read_refs(BRANCH_PREFIX)?.into_keys() {
            if is_parent(&other_name, name) || is_parent(name, &other_name) {
                return Err(GitError::BranchNameConflict { name: name.to_owned(), other_name });
            }
        }

        let branch = Self { context, name: name.to_owned(), ref_name };
        branch.reject_if_checked_out()?;
        Ok(branch)
    }

    /// Returns `None` if the branch does not exist.
    pub fn read_tip(&self) -> Option<CommitId> {
        self.context.resolve_commit(&self.ref_name)
    }

    /// Moves the branch to `new_tip` if it is at `expected_tip`, where `None` means that it does not exist.
    pub fn move_tip(
        &self,
        expected_tip: Option<&CommitId>,
        new_tip: &CommitId,
    ) -> Result<BranchUpdate> {
        self.reject_if_checked_out()?;
        let old_value = expected_tip.map_or("", CommitId::as_str);
        let arguments =
            ["--no-deref", "-m", "sa-merge", &self.ref_name, new_tip.as_str(), old_value];
        let mut command = self.context.build_command("update-ref", &arguments);
        // A SIGKILL to the caller's process group must not leave the ref locked.
        command.set_process_group(ProcessGroup::Independent);

        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            let Err(error) = check_output("update-ref", command.capture_output()) else {
                return Ok(BranchUpdate::Applied);
            };
            if self.read_tip().as_ref() != expected_tip {
                return Ok(BranchUpdate::Outdated);
            }
            if Instant::now() >= deadline {
                return Err(error);
            }
            thread::sleep(LOCK_RETRY_DELAY);
        }
    }

    /// Returns the messages that contain `text` in the history of `tip`, newest first. The commits that are
    /// ancestors of all of `lower_bounds` are not searched.
    pub fn search_messages(
        &self,
        tip: &CommitId,
        lower_bounds: &[&CommitId],
        text: &str,
    ) -> Result<Vec<CommitMessage>> {
        let mut merge_base_arguments = vec!["--octopus"];
        merge_base_arguments.extend(lower_bounds.iter().map(|commit| commit.as_str()));
        // The command fails for unrelated histories.
        let common_ancestor = self.context.read_text("merge-base", &merge_base_arguments).ok();

        let mut arguments = vec!["--topo-order", "--no-commit-header", "--format=%H%x00%B%x00"];
        arguments.extend(["--fixed-strings", "--grep", text, tip.as_str(), "--not"]);
        arguments.extend(common_ancestor.as_deref());
        arguments.push("--");
        let output = self.context.read_text("rev-list", &arguments)?;

        let mut messages = Vec::new();
        let mut fields = output.split('\0');
        while let Some(commit) = fields.next()
            && let Some(text) = fields.next()
        {
            let commit = CommitId::from_stored(commit.trim());
            messages.push(CommitMessage { commit, text: text.to_owned() });
        }
        Ok(messages)
    }

    /// Moving such a branch would change the HEAD of a worktree without its index and files.
    fn reject_if_checked_out(&self) -> Result<()> {
        let stdout = self.context.run_command("worktree", &["list", "--porcelain", "-z"])?;
        let mut worktree_path = PathBuf::new();
        for field in split_fields(&stdout) {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                worktree_path = OsStr::from_bytes(path).into();
            } else if field.strip_prefix(b"branch ") == Some(self.ref_name.as_bytes()) {
                return Err(GitError::BranchCheckedOut { name: self.name.clone(), worktree_path });
            }
        }
        if self.is_being_rebased() {
            return Err(GitError::BranchBeingRebased { name: self.name.clone() });
        }
        Ok(())
    }

    /// A rebase detaches HEAD, so `git worktree list` omits its branch. Aborting it would discard the new commits.
    fn is_being_rebased(&self) -> bool {
        let common_directory = self.context.get_directory();
        let mut git_directories = vec![common_directory.to_owned()];
        if let Ok(entries) = common_directory.join("worktrees").read_dir() {
            git_directories.extend(entries.flatten().map(|entry| entry.path()));
        }

        let mut paths = git_directories
            .iter()
            .flat_map(|directory| REBASE_HEAD_FILES.map(|name| directory.join(name)));
        paths.any(|path| fs::read_to_string(path).is_ok_and(|text| text.trim() == self.ref_name))
    }
}
