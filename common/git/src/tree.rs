//! Compares trees, and builds a tree from another one and a list of changes.

use std::collections::BTreeMap;

use crate::command::{GitContext, split_fields};
use crate::error::Result;
use crate::id::CommitId;
use crate::index::TemporaryIndex;

/// The mode of a path that a tree lacks.
const ABSENT_MODE: &str = "000000";
const DIRECTORY_MODE: &str = "040000";

/// The state of one path in a tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TreeEntry {
    /// In octal, as git prints it.
    pub mode: String,
    pub object_id: String,
}

impl TreeEntry {
    pub fn is_absent(&self) -> bool {
        self.mode == ABSENT_MODE
    }

    pub fn is_regular_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub fn is_directory(&self) -> bool {
        self.mode == DIRECTORY_MODE
    }

    /// Returns the entry of a missing path, as a diff with the same hash algorithm prints it.
    pub fn to_absent(&self) -> Self {
        Self { mode: ABSENT_MODE.to_owned(), object_id: "0".repeat(self.object_id.len()) }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct TreeChange {
    pub old: TreeEntry,
    pub new: TreeEntry,
}

impl TreeChange {
    pub fn is_directory(&self) -> bool {
        self.old.is_directory() || self.new.is_directory()
    }
}

/// Entries by their paths.
pub(crate) type TreeEdits = BTreeMap<Vec<u8>, TreeEntry>;

/// Returns the changes from `old` to `new` by their paths.
pub(crate) fn diff_commits(
    context: &GitContext,
    old: &CommitId,
    new: &CommitId,
) -> Result<BTreeMap<Vec<u8>, TreeChange>> {
    if old == new {
        return Ok(BTreeMap::new());
    }
    let arguments = ["-r", "-z", "--ignore-submodules=none", old.as_str(), new.as_str()];
    Ok(parse_raw_diff(&context.run_command("diff-tree", &arguments)?))
}

pub(crate) struct FileRename {
    pub old_path: Vec<u8>,
    pub new_path: Vec<u8>,
}

/// Returns the pairs of a deleted and an added file that git finds similar.
pub(crate) fn find_renames(
    context: &GitContext,
    old: &CommitId,
    new: &CommitId,
) -> Result<Vec<FileRename>> {
    let options = ["-r", "-z", "-M", "--no-rename-empty", "--diff-filter=R", "--name-status"];
    let arguments = [&options[..], &[old.as_str(), new.as_str()]].concat();
    let stdout = context.run_command("diff-tree", &arguments)?;

    let mut renames = Vec::new();
    let mut fields = split_fields(&stdout);
    while let Some(_status) = fields.next()
        && let Some(old_path) = fields.next()
        && let Some(new_path) = fields.next()
    {
        renames.push(FileRename { old_path: old_path.to_vec(), new_path: new_path.to_vec() });
    }
    Ok(renames)
}

/// Parses pairs of fields: a header and a path.
pub(crate) fn parse_raw_diff(stdout: &[u8]) -> BTreeMap<Vec<u8>, TreeChange> {
    let mut changes = BTreeMap::new();
    let mut fields = split_fields(stdout);
    while let Some(header) = fields.next()
        && let Some(path) = fields.next()
    {
        if let Some(change) = parse_raw_header(header) {
            changes.insert(path.to_vec(), change);
        }
    }
    changes
}

/// Parses `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`.
pub(crate) fn parse_raw_header(header: &[u8]) -> Option<TreeChange> {
    let header = String::from_utf8_lossy(header);
    let words: Vec<&str> = header.trim_prefix(":").split(' ').collect();
    let [old_mode, new_mode, old_id, new_id, _] = words[..] else { return None };
    let old = TreeEntry { mode: old_mode.to_owned(), object_id: old_id.to_owned() };
    let new = TreeEntry { mode: new_mode.to_owned(), object_id: new_id.to_owned() };
    Some(TreeChange { old, new })
}

/// Calls `visit_entry` with the path and the entry of each file and directory in `tree`, which may be a commit.
pub(crate) fn visit_entries(
    context: &GitContext,
    tree: &str,
    mut visit_entry: impl FnMut(&[u8], TreeEntry),
) -> Result<()> {
    let stdout = context.run_command("ls-tree", &["-r", "-t", "-z", "--full-tree", tree])?;
    // Each field is `MODE TYPE ID<TAB>PATH`.
    for field in split_fields(&stdout) {
        let mut parts = field.splitn(2, |&byte| byte == b'\t');
        let header = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let mut words = header.split(' ').map(String::from);
        if let Some(mode) = words.next()
            && let Some(object_id) = words.next_back()
            && let Some(path) = parts.next()
        {
            visit_entry(path, TreeEntry { mode, object_id });
        }
    }
    Ok(())
}

pub(crate) fn is_attributes_path(path: &[u8]) -> bool {
    path.rsplit(|&byte| byte == b'/').next() == Some(b".gitattributes")
}

/// Returns the id of the tree that has the files of `commit`, except for `edits`.
pub(crate) fn edit_tree(
    context: &GitContext,
    commit: &CommitId,
    edits: &TreeEdits,
) -> Result<String> {
    let index = TemporaryIndex::new(context)?;
    index.context.run_command("read-tree", &[commit.as_str()])?;
    edit_index(&index, edits)?;
    // A partial clone would otherwise fetch the files that it lacks.
    index.context.read_text("write-tree", &["--missing-ok"])
}

pub(crate) fn edit_index(index: &TemporaryIndex, edits: &TreeEdits) -> Result<()> {
    let mut input = Vec::new();
    for (path, entry) in edits {
        input.extend(format!("{} {}\t", entry.mode, entry.object_id).as_bytes());
        input.extend(path);
        input.push(0);
    }
    index.context.run_with_stdin("update-index", &["-z", "--index-info"], &input)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_diff_is_parsed_when_path_resembles_header() {
        let changes =
            parse_raw_diff(b":000000 100755 00 ab A\0:1 2 3 4 M\0:120000 000000 cd 00 D\0link\0");

        let added = &changes[b":1 2 3 4 M".as_slice()];
        assert!(added.old.is_absent() && added.new.is_regular_file());
        assert_eq!(added.new.object_id, "ab");
        let deleted = &changes[b"link".as_slice()];
        assert!(deleted.new.is_absent() && !deleted.old.is_regular_file());
    }
}
