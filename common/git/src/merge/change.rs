//! The difference between two commits, and the reading of many differences with one git process.

use crate::command::{GitContext, split_fields};
use crate::error::Result;
use crate::id::CommitId;
use crate::tree::{TreeChange, parse_raw_header};

/// `-t` adds an entry for each directory that contains a changed file.
const DIFF_OPTIONS: [&str; 4] = ["-r", "-t", "-z", "--ignore-submodules=none"];

/// The difference from the files of `base` to those of `tip`. The history between them is ignored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CommitChange {
    pub base: CommitId,
    pub tip: CommitId,
}

/// The change of one file or directory. A path that changes from one kind to the other has two.
pub(super) struct PathChange {
    pub path: Vec<u8>,
    pub change: TreeChange,
}

/// Returns the changed paths of each of `changes`.
pub(super) fn read_diffs(
    context: &GitContext,
    changes: &[&CommitChange],
) -> Result<Vec<Vec<PathChange>>> {
    let input: String =
        changes.iter().map(|change| format!("{} {}\n", change.tip, change.base)).collect();
    let arguments = [&DIFF_OPTIONS[..], &["--stdin", "--always"]].concat();
    Ok(parse_diffs(&context.run_with_input_file("diff-tree", &arguments, input.as_bytes())?))
}

/// `old` and `new` are commits or trees.
pub(super) fn read_diff(context: &GitContext, old: &str, new: &str) -> Result<Vec<PathChange>> {
    let stdout = context.run_command("diff-tree", &[&DIFF_OPTIONS[..], &[old, new]].concat())?;
    Ok(parse_diffs(&stdout).pop().unwrap_or_default())
}

/// A commit id starts a new diff. Each change is a header, followed by its path.
fn parse_diffs(stdout: &[u8]) -> Vec<Vec<PathChange>> {
    let mut diffs: Vec<Vec<PathChange>> = Vec::new();
    let mut fields = split_fields(stdout);
    while let Some(field) = fields.next() {
        let Some(change) = parse_raw_header(field) else {
            diffs.push(Vec::new());
            continue;
        };
        let path_change = PathChange { path: fields.next().unwrap_or_default().to_vec(), change };
        match diffs.last_mut() {
            Some(diff) => diff.push(path_change),
            None => diffs.push(vec![path_change]),
        }
    }
    diffs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_diffs_keeps_empty_diff_and_path_that_resembles_commit_id() {
        let diffs = parse_diffs(b"c1\0c2\0:000000 100644 00 ab A\0c3\0c4\0");

        let path_counts: Vec<usize> = diffs.iter().map(Vec::len).collect();
        assert_eq!(path_counts, [0, 1, 0]);
        assert_eq!(diffs[1][0].path, b"c3");
    }
}
