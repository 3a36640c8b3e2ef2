//! Reads the user's checkout. No operation here changes its files, index or refs.

use std::path::{Path, PathBuf};

use crate::command::GitContext;
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::repository::Repository;

/// The checkout that contains a directory.
pub struct Checkout {
    context: GitContext,
}

impl Checkout {
    /// `directory` may be anywhere inside the checkout.
    pub fn new(directory: &Path) -> Self {
        Self { context: GitContext::new(directory).without_transports() }
    }

    /// Returns the top-level directory, as a canonical path.
    pub fn find_root(&self) -> Result<PathBuf> {
        self.find_directory("--show-toplevel")
    }

    /// Returns the git directory that all worktrees of this checkout share.
    pub fn find_repository(&self) -> Result<Repository> {
        Ok(Repository::new(&self.find_directory("--git-common-dir")?))
    }

    fn find_directory(&self, option: &str) -> Result<PathBuf> {
        let path =
            self.context.get_directory().join(self.context.read_text("rev-parse", &[option])?);
        path.canonicalize().map_err(GitError::wrap_io("resolve", &path))
    }

    /// Returns the directory's path relative to the root, with a trailing slash. It is empty at the root.
    pub fn read_prefix(&self) -> Result<Vec<u8>> {
        let stdout = self.context.run_command("rev-parse", &["--show-prefix"])?;
        Ok(stdout.trim_ascii_end().to_vec())
    }

    /// Returns the commit that `revision` names, if there is one.
    pub fn resolve_commit(&self, revision: &str) -> Option<CommitId> {
        self.context.resolve_commit(revision)
    }

    /// Whether git ignores a directory at `relative_path`, which need not exist, and tracks no file in it.
    pub fn is_ignored_directory(&self, relative_path: &str) -> bool {
        // Git rejects a trailing slash after a symbolic link, such as a build directory on another disk.
        let is_link = self.context.get_directory().join(relative_path).is_symlink();
        let path = format!("./{relative_path}{}", if is_link { "" } else { "/" });
        self.context.run_command("check-ignore", &["-q", &path]).is_ok()
    }

    pub(crate) fn get_context(&self) -> &GitContext {
        &self.context
    }
}
