//! Runs git's three-way merge on commits that exist only for that purpose.
//!
//! Git 2.38 and 2.39 have no `merge-tree --merge-base`, so both sides are written as children of the base.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use tempfile::TempDir;

use super::change::{self, PathChange};
use super::fast_import::{CommitIdentity, CommitReference, ImportStream};
use super::tree_state::FileEdits;
use crate::command::{GitContext, check_output, split_fields};
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::index::create_temp_directory;
use crate::tree::{self, TreeEdits, TreeEntry};

/// The exit code of `git merge-tree` for a conflict. An error can have it too, and prints no tree.
const CONFLICT_EXIT_CODE: i32 = 1;

/// The three versions of a regular file that both sides have modified.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FileVersions {
    pub path: Vec<u8>,
    pub base: TreeEntry,
    pub ours: TreeEntry,
    pub theirs: TreeEntry,
}

/// The two sides of a merge of whole trees.
pub(super) struct TreeSides<'a> {
    pub base: &'a CommitId,
    /// Our side is this commit with `our_edits`.
    pub our_commit: &'a CommitId,
    pub our_edits: &'a FileEdits,
    /// Their side is `base` with these edits.
    pub their_edits: &'a FileEdits,
}

/// The paths that git could not merge. A conflict between directory renames has none.
pub(super) struct MergeConflict {
    pub paths: Vec<Vec<u8>>,
}

/// The difference from our side to the result of a merge.
pub(super) type MergedDiff = std::result::Result<Vec<PathChange>, MergeConflict>;

struct MergedTree {
    our_commit: CommitId,
    tree_id: String,
    conflict: Option<MergeConflict>,
}

pub(super) struct ThreeWayMerger {
    context: GitContext,
    _work_tree: TempDir,
}

impl ThreeWayMerger {
    /// Git reads the `merge` attribute from a working tree and runs merge drivers there, so `attribute_files`
    /// are written to a temporary one.
    pub fn new(context: &GitContext, attribute_files: &TreeEdits) -> Result<Self> {
        let work_tree = create_temp_directory(context)?;
        for (relative_path, entry) in attribute_files {
            let content = context.run_command("cat-file", &["blob", &entry.object_id])?;
            let path = work_tree.path().join(OsStr::from_bytes(relative_path));
            fs::create_dir_all(path.parent().unwrap_or(work_tree.path()))
                .and_then(|()| fs::write(&path, content))
                .map_err(GitError::wrap_io("write", &path))?;
        }

        let context = context.clone().with_directory(work_tree.path());
        let context = context.with_variable("GIT_WORK_TREE", work_tree.path());
        Ok(Self { context, _work_tree: work_tree })
    }

    /// Merges all of `files`, which have distinct paths. Returns the entries of those without a conflict.
    pub fn merge_files(&self, files: &[FileVersions]) -> Result<TreeEdits> {
        let select_version = |get_entry: fn(&FileVersions) -> &TreeEntry| {
            FileEdits(
                files.iter().map(|file| (file.path.clone(), get_entry(file).clone())).collect(),
            )
        };
        let identity = CommitIdentity::new_scratch();
        let mut stream = ImportStream::new(&identity);
        let base = stream.add_commit(&[], "base", &select_version(|file| &file.base));
        stream.add_commit(&[&base], "ours", &select_version(|file| &file.ours));
        stream.add_commit(&[&base], "theirs", &select_version(|file| &file.theirs));
        let merged = self.merge_last_commits(stream)?;

        let mut entries = TreeEdits::new();
        tree::visit_entries(&self.context, &merged.tree_id, |path, entry| {
            entries.insert(path.to_vec(), entry);
        })?;
        for path in merged.conflict.map_or_default(|conflict| conflict.paths) {
            entries.remove(&path);
        }
        Ok(entries)
    }

    pub fn merge_trees(&self, sides: TreeSides) -> Result<MergedDiff> {
        let base = CommitReference::from_commit(sides.base);
        let our_commit = CommitReference::from_commit(sides.our_commit);
        let identity = CommitIdentity::new_scratch();
        let mut stream = ImportStream::new(&identity);
        stream.add_commit(&[&our_commit, &base], "ours", sides.our_edits);
        stream.add_commit(&[&base], "theirs", sides.their_edits);

        let merged = self.merge_last_commits(stream)?;
        if let Some(conflict) = merged.conflict {
            return Ok(Err(conflict));
        }
        change::read_diff(&self.context, merged.our_commit.as_str(), &merged.tree_id).map(Ok)
    }

    /// Writes `stream`, and merges its last commit into the one before it.
    fn merge_last_commits(&self, stream: ImportStream) -> Result<MergedTree> {
        let commits = stream.write_commits(&self.context)?;
        let [ours, theirs] = commits.last_chunk().expect("the stream has both sides");
        let arguments =
            ["--write-tree", "-z", "--name-only", "--no-messages", ours.as_str(), theirs.as_str()];
        let output = self.context.build_command("merge-tree", &arguments).capture_output();
        let output = output.map_err(GitError::Spawn)?;

        let has_conflict =
            output.status.code() == Some(CONFLICT_EXIT_CODE) && !output.stdout.is_empty();
        let stdout =
            if has_conflict { output.stdout } else { check_output("merge-tree", Ok(output))? };
        let mut fields = split_fields(&stdout);
        let tree_id = String::from_utf8_lossy(fields.next().unwrap_or_default()).into_owned();
        let mut paths: Vec<Vec<u8>> =
            fields.map(|path| strip_side_suffix(path, [ours, theirs]).to_vec()).collect();
        paths.dedup();
        let conflict = has_conflict.then_some(MergeConflict { paths });
        Ok(MergedTree { our_commit: ours.clone(), tree_id, conflict })
    }
}

/// Git moves a file that conflicts with a directory or a link to `PATH~SIDE`, which is in neither of `sides`.
fn strip_side_suffix<'a>(path: &'a [u8], sides: [&CommitId; 2]) -> &'a [u8] {
    let strip_suffix = |side| path.strip_suffix(format!("~{side}").as_bytes());
    sides.into_iter().find_map(strip_suffix).unwrap_or(path)
}
