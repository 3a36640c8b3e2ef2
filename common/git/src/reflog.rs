//! Finds the commits that were made in a worktree and that HEAD does not contain.
//!
//! Commits that were reset, amended or rebased away count as discarded on purpose, unless a branch or tag has them.

use std::collections::HashSet;

use crate::command::GitContext;
use crate::error::Result;
use crate::id::CommitId;

/// One update of HEAD.
struct ReflogEntry {
    commit: String,
    /// Such as `commit: Fix it` or `checkout: moving from main to topic`. Empty for `git worktree add`.
    subject: String,
}

impl ReflogEntry {
    fn is_checkout(&self) -> bool {
        self.subject.starts_with("checkout:")
    }

    /// After `git checkout --orphan`, the initial commit is the only reflog entry.
    fn is_branch_switch(&self) -> bool {
        self.is_checkout() || self.subject.starts_with("commit (initial)")
    }

    fn is_new_commit(&self) -> bool {
        !(self.is_checkout() || self.subject.starts_with("reset:") || self.subject.is_empty())
    }
}

/// Returns the commits made in a worktree that are not ancestors of HEAD, newest first.
pub(crate) fn find_abandoned_commits(context: &GitContext) -> Result<Vec<CommitId>> {
    let entries = read_reflog(context)?;
    let new_commits: HashSet<&str> =
        entries.iter().filter(|entry| entry.is_new_commit()).map(|entry| &*entry.commit).collect();
    if new_commits.is_empty() {
        return Ok(Vec::new());
    }

    // A ref that was copied from the user's repository may name a commit that has been pruned since.
    let mut arguments = vec!["--ignore-missing", "--branches", "--tags"];
    let mut later_commits = HashSet::new();
    for [newer, older] in entries.array_windows() {
        later_commits.insert(&newer.commit);
        // If HEAD returned to a commit, only the way that it last left that commit counts.
        if newer.is_branch_switch() && !later_commits.contains(&older.commit) {
            arguments.push(older.commit.as_str());
        }
    }
    arguments.extend(["--not", "HEAD", "--"]);
    let unreachable_commits = context.read_text("rev-list", &arguments)?;

    let abandoned = unreachable_commits.lines().filter(|commit| new_commits.contains(commit));
    Ok(abandoned.map(CommitId::from_stored).collect())
}

/// Returns the updates of HEAD, newest first.
fn read_reflog(context: &GitContext) -> Result<Vec<ReflogEntry>> {
    let arguments = ["--walk-reflogs", "--no-show-signature", "--format=%H%x09%gs", "HEAD", "--"];
    let mut entries = Vec::new();
    for line in context.read_text("log", &arguments)?.lines() {
        if let Some((commit, subject)) = line.split_once('\t') {
            entries.push(ReflogEntry { commit: commit.to_owned(), subject: subject.to_owned() });
        }
    }
    Ok(entries)
}
