//! Lists the files that a run's patch changes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::handle::Worktree;
use crate::error::Result;
use crate::id::CommitId;
use crate::tree::{self, TreeChange};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// A renamed file is one deleted file and one added file.
pub struct ChangedFile {
    /// Relative to the root of the worktree.
    pub path: PathBuf,
    pub kind: ChangeKind,
}

impl Worktree {
    /// Returns the files of the patch from `base` to `commit`.
    pub fn list_changed_files(
        &self,
        base: &CommitId,
        commit: &CommitId,
    ) -> Result<Vec<ChangedFile>> {
        let base = self.add_edited_setup_files(base, commit)?;
        Ok(to_changed_files(tree::diff_commits(&self.get_context(), &base, commit)?))
    }
}

pub(super) fn to_changed_files(changes: BTreeMap<Vec<u8>, TreeChange>) -> Vec<ChangedFile> {
    let mut files = Vec::new();
    for (path, change) in changes {
        let kind = if change.old.is_absent() {
            ChangeKind::Added
        } else if change.new.is_absent() {
            ChangeKind::Deleted
        } else {
            ChangeKind::Modified
        };
        files.push(ChangedFile { path: OsString::from_vec(path).into(), kind });
    }
    files
}
