//! Rewrites a run's commits for the user's repository, without the uncommitted files and the files of `--setup`.
//!
//! A private path is one that differs between the public base, a commit of the user's, and the private base, which
//! has the files that the run started with. At such a path a rewritten commit has the public base's entry plus the
//! run's own change, and so does the path that the run has renamed it to. If the change cannot be separated from the
//! private content, it is omitted.

use std::collections::{BTreeMap, HashMap};

use crate::command::{GitContext, decode_stdout};
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::index::write_temp_file;
use crate::pack::{self, ObjectRange};
use crate::repository::Repository;
use crate::tree::{self, FileRename, TreeChange, TreeEdits, TreeEntry};

/// The commits that define one update of a run's ref.
pub(crate) struct PublishRange<'a> {
    pub public_base: &'a CommitId,
    pub private_base: &'a CommitId,
    /// The last private commit that was published, or that the run started from.
    pub private_start: &'a CommitId,
    /// The counterpart of `private_start` in the user's repository.
    pub public_start: &'a CommitId,
    pub private_tip: &'a CommitId,
}

pub(crate) struct PublishedCommit {
    pub commit: CommitId,
    /// The paths whose changes `commit` lacks.
    pub omitted_paths: Vec<String>,
}

struct HistoryEntry {
    commit: CommitId,
    parents: Vec<CommitId>,
}

/// Copies the rewritten commits of `range` from `context` to `repository`, and returns the last one.
pub(crate) fn publish_commits(
    context: &GitContext,
    repository: &Repository,
    range: PublishRange,
) -> Result<PublishedCommit> {
    if range.private_tip == range.private_start {
        return Ok(PublishedCommit {
            commit: range.public_start.clone(),
            omitted_paths: Vec::new(),
        });
    }

    let published =
        if range.private_base == range.public_base && range.private_start == range.public_start {
            PublishedCommit { commit: range.private_tip.clone(), omitted_paths: Vec::new() }
        } else {
            rewrite_history(context, repository, &range)?
        };
    let objects = ObjectRange {
        included_commits: &[&published.commit],
        excluded_commits: &[range.public_start],
    };
    pack::send_objects(context, repository.get_context(), objects)?;
    Ok(published)
}

fn rewrite_history(
    context: &GitContext,
    repository: &Repository,
    range: &PublishRange,
) -> Result<PublishedCommit> {
    let history = list_history(context, range)?;
    let mut commits = vec![range.private_tip];
    commits.extend(history.iter().flat_map(|entry| &entry.parents));
    // The user's own commits, such as those of a branch that the agent merged, stay as they are.
    let mut public_commits: HashMap<CommitId, CommitId> = HashMap::new();
    for commit in repository.find_existing_commits(&commits)? {
        public_commits.insert(commit.clone(), commit);
    }

    let mut rewriter = TreeRewriter {
        context,
        private_base: range.private_base,
        private_changes: tree::diff_commits(context, range.public_base, range.private_base)?,
        omitted_paths: Vec::new(),
    };
    for entry in &history {
        if public_commits.contains_key(&entry.commit) {
            continue;
        }
        // A parent that is neither public nor rewritten is `private_start` or a private ancestor of it.
        let mut parents = Vec::new();
        for parent in &entry.parents {
            let public_parent = public_commits.get(parent).unwrap_or(range.public_start);
            if !parents.contains(public_parent) {
                parents.push(public_parent.clone());
            }
        }
        let tree = rewriter.rewrite_tree(&entry.commit)?;
        let commit = rewrite_commit(context, &entry.commit, &tree, &parents)?;
        public_commits.insert(entry.commit.clone(), commit);
    }

    let commit = public_commits.get(range.private_tip).unwrap_or(range.public_start).clone();
    Ok(PublishedCommit { commit, omitted_paths: rewriter.omitted_paths })
}

/// Returns the commits after `range.private_start`, parents first.
fn list_history(context: &GitContext, range: &PublishRange) -> Result<Vec<HistoryEntry>> {
    let revisions = format!("{}..{}", range.private_start, range.private_tip);
    let lines = context
        .read_text("rev-list", &["--reverse", "--topo-order", "--parents", &revisions, "--"])?;
    let mut history = Vec::new();
    for line in lines.lines() {
        let mut commits = line.split(' ').map(CommitId::from_stored);
        if let Some(commit) = commits.next() {
            history.push(HistoryEntry { commit, parents: commits.collect() });
        }
    }
    Ok(history)
}

/// Copies `commit` with another tree and other parents. The author, committer and message are kept.
fn rewrite_commit(
    context: &GitContext,
    commit: &CommitId,
    tree: &str,
    parents: &[CommitId],
) -> Result<CommitId> {
    let original = context.run_command("cat-file", &["commit", commit.as_str()])?;
    let content = replace_commit_links(&original, tree, parents);
    let stdout =
        context.run_with_stdin("hash-object", &["-t", "commit", "-w", "--stdin"], &content)?;
    Ok(CommitId(decode_stdout(stdout)))
}

/// Omits the other headers, such as a signature, which would no longer be valid.
fn replace_commit_links(original: &[u8], tree: &str, parents: &[CommitId]) -> Vec<u8> {
    let mut content = format!("tree {tree}\n").into_bytes();
    for parent in parents {
        content.extend(format!("parent {parent}\n").as_bytes());
    }

    let kept_headers: [&[u8]; 3] = [b"author ", b"committer ", b"encoding "];
    let mut is_message = false;
    for line in original.split_inclusive(|&byte| byte == b'\n') {
        is_message |= line == b"\n";
        if is_message || kept_headers.iter().any(|header| line.starts_with(header)) {
            content.extend(line);
        }
    }
    content
}

struct TreeRewriter<'a> {
    context: &'a GitContext,
    private_base: &'a CommitId,
    /// From the public base to the private base.
    private_changes: BTreeMap<Vec<u8>, TreeChange>,
    /// Those of the last rewritten tree.
    omitted_paths: Vec<String>,
}

impl TreeRewriter<'_> {
    /// Returns the id of the public counterpart of the tree of `commit`.
    fn rewrite_tree(&mut self, commit: &CommitId) -> Result<String> {
        let run_changes = tree::diff_commits(self.context, self.private_base, commit)?;
        self.omitted_paths.clear();

        let mut edits = TreeEdits::new();
        for (path, private_change) in &self.private_changes {
            let mut entry = private_change.old.clone();
            if let Some(run_change) = run_changes.get(path) {
                match self.merge_entry(&private_change.old, run_change)? {
                    Some(merged_entry) => entry = merged_entry,
                    None => self.omitted_paths.push(String::from_utf8_lossy(path).into_owned()),
                }
            }
            edits.insert(path.clone(), entry);
        }

        for FileRename { old_path, new_path } in self.find_private_renames(commit, &run_changes)? {
            let public_entry = &self.private_changes[&old_path].old;
            let change = TreeChange {
                old: run_changes[&old_path].old.clone(),
                new: run_changes[&new_path].new.clone(),
            };
            if let Some(merged_entry) = self.merge_entry(public_entry, &change)? {
                edits.insert(new_path, merged_entry);
                continue;
            }

            for path in [old_path, new_path] {
                self.omitted_paths.push(String::from_utf8_lossy(&path).into_owned());
                let base_change = self.private_changes.get(&path).unwrap_or(&run_changes[&path]);
                edits.insert(path, base_change.old.clone());
            }
        }
        tree::edit_tree(self.context, commit, &edits)
    }

    /// Returns the renames of private paths in `run_changes`, which lead from the private base to `commit`.
    fn find_private_renames(
        &self,
        commit: &CommitId,
        run_changes: &BTreeMap<Vec<u8>, TreeChange>,
    ) -> Result<Vec<FileRename>> {
        let is_deleted = |path| run_changes.get(path).is_some_and(|change| change.new.is_absent());
        if !self.private_changes.keys().any(is_deleted) {
            return Ok(Vec::new());
        }
        let mut renames = tree::find_renames(self.context, self.private_base, commit)?;
        renames.retain(|rename| self.private_changes.contains_key(&rename.old_path));
        Ok(renames)
    }

    /// Applies `change` to `public_entry`. Returns `None` on a conflict.
    fn merge_entry(
        &self,
        public_entry: &TreeEntry,
        change: &TreeChange,
    ) -> Result<Option<TreeEntry>> {
        let TreeChange { old, new } = change;
        // None of these exposes private content.
        if new == public_entry || new.is_absent() || old.is_absent() {
            return Ok(Some(new.clone()));
        }
        let entries = [public_entry, old, new];
        if !entries.iter().all(|entry| entry.is_regular_file()) {
            return Ok(None);
        }

        let mut temp_paths = Vec::new();
        for entry in entries {
            let content = self.context.run_command("cat-file", &["blob", &entry.object_id])?;
            temp_paths.push(write_temp_file(self.context, &content)?);
        }
        let paths: Vec<_> = temp_paths.iter().map(|path| path.to_string_lossy()).collect();
        // The result replaces the first file.
        match self.context.run_command("merge-file", &["--quiet", &paths[0], &paths[1], &paths[2]])
        {
            Ok(_) => {}
            Err(GitError::Failed { .. }) => return Ok(None),
            Err(error) => return Err(error),
        }

        let object_id =
            self.context.read_text("hash-object", &["-w", "--no-filters", &paths[0]])?;
        let mode = if old.mode == new.mode { &public_entry.mode } else { &new.mode };
        Ok(Some(TreeEntry { mode: mode.clone(), object_id }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewritten_commit_keeps_identity_and_message_but_not_signature() {
        let original = b"tree t1\nparent p1\nauthor A\ncommitter C\ngpgsig first\n author second\n\nparent text\n\nbody\n";
        let content = replace_commit_links(original, "t2", &[CommitId::from_stored("p2")]);
        assert_eq!(content, b"tree t2\nparent p2\nauthor A\ncommitter C\n\nparent text\n\nbody\n");
    }
}
