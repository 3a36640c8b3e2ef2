//! Finds the root of a git checkout without running git.

use std::path::Path;

/// Like git, this ignores a `.git` directory that has no HEAD. Codex's sandbox creates one in `/tmp`.
pub fn is_checkout_root(directory: &Path) -> bool {
    directory.join(".git/HEAD").exists() || directory.join(".git").is_file()
}

/// Returns the root of the checkout that contains `path`.
pub fn find_checkout_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| is_checkout_root(directory))
}
