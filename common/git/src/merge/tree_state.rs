//! Tracks the entries of a tree in memory while changes are merged into it.

use std::collections::HashMap;

use super::change::PathChange;
use crate::tree::{TreeChange, TreeEdits, TreeEntry};

/// The files that one commit adds, modifies or deletes.
#[derive(Clone, Default)]
pub struct FileEdits(pub(super) TreeEdits);

impl FileEdits {
    pub(super) fn from_diff(diff: &[PathChange]) -> Self {
        let mut edits = TreeEdits::new();
        for PathChange { path, change } in diff {
            if !change.is_directory() {
                edits.insert(path.clone(), change.new.clone());
            }
        }
        Self(edits)
    }
}

/// How a change of one path combines with the current entry of that path.
#[derive(Debug, PartialEq)]
pub(super) enum PathMerge {
    /// The new entry replaces the current one.
    Replace,
    /// The current entry is the result: it equals the new one, or is a directory whose entries merge separately.
    Keep,
    /// Both sides modified a regular file.
    MergeContent,
    /// The result depends on other paths, through a rename or a conflict between a file and a directory.
    MergeTrees,
}

impl PathMerge {
    pub fn from_change(current: &TreeEntry, change: &TreeChange) -> Self {
        let TreeChange { old, new } = change;
        if current == old {
            return Self::Replace;
        }
        // Two deletions of one path may be two different renames.
        if new.is_absent() {
            return Self::MergeTrees;
        }
        if current == new || (current.is_directory() && new.is_directory()) {
            return Self::Keep;
        }
        if [old, current, new].iter().all(|entry| entry.is_regular_file()) {
            return Self::MergeContent;
        }
        Self::MergeTrees
    }
}

/// The entries at the paths that the changes touch.
#[derive(Default)]
pub(super) struct TreeState {
    /// A directory that combines several changes has an empty object id, because its tree is not written yet.
    entries: HashMap<Vec<u8>, TreeEntry>,
    /// All differences from the initial tree.
    total_edits: FileEdits,
}

impl TreeState {
    pub fn has_path(&self, path: &[u8]) -> bool {
        self.entries.contains_key(path)
    }

    /// `path` must have been passed to [`Self::set_entry`].
    pub fn get_entry(&self, path: &[u8]) -> &TreeEntry {
        &self.entries[path]
    }

    pub fn set_entry(&mut self, path: Vec<u8>, entry: TreeEntry) {
        self.entries.insert(path, entry);
    }

    pub fn get_total_edits(&self) -> &FileEdits {
        &self.total_edits
    }

    /// Applies `diff`, whose old entries are the current ones, and returns its edits of files.
    pub fn apply_diff(&mut self, mut diff: Vec<PathChange>) -> FileEdits {
        let edits = FileEdits::from_diff(&diff);
        self.total_edits.0.extend(edits.0.clone());

        // Deletions first, because a directory can replace a file at the same path, and vice versa.
        diff.sort_by_key(|path_change| !path_change.change.new.is_absent());
        for PathChange { path, change } in diff {
            self.entries.insert(path, change.new);
        }
        edits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` is a kind (`f` for a file, `d` for a directory, `l` for a link, `-` for absent) and an id.
    fn parse_entry(text: &str) -> TreeEntry {
        let mode = match &text[..1] {
            "f" => "100644",
            "d" => "040000",
            "l" => "120000",
            _ => "000000",
        };
        TreeEntry { mode: mode.into(), object_id: text[1..].into() }
    }

    #[test]
    fn path_merge_is_trivial_only_when_no_other_path_can_affect_it() {
        for (old, current, new, expected) in [
            ("f1", "f1", "-", PathMerge::Replace),
            ("-", "-", "d1", PathMerge::Replace),
            ("f1", "f2", "f2", PathMerge::Keep),
            ("-", "d1", "d2", PathMerge::Keep),
            ("f1", "f2", "f3", PathMerge::MergeContent),
            ("f1", "-", "-", PathMerge::MergeTrees),
            ("f1", "-", "f2", PathMerge::MergeTrees),
            ("d1", "d2", "-", PathMerge::MergeTrees),
            ("d1", "-", "d2", PathMerge::MergeTrees),
            ("-", "d1", "f1", PathMerge::MergeTrees),
            ("-", "f1", "f2", PathMerge::MergeTrees),
            ("f1", "l2", "f3", PathMerge::MergeTrees),
        ] {
            let change = TreeChange { old: parse_entry(old), new: parse_entry(new) };
            let actual = PathMerge::from_change(&parse_entry(current), &change);
            assert_eq!(actual, expected, "{old} {current} {new}");
        }
    }
}
