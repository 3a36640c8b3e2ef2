//! Hides a store that is inside a git checkout from git, and from the search tools that read `.gitignore`.

use std::fs;

use sa_os::checkout::find_checkout_root;

use crate::layout::{StoreLayout, TEMP_FILE_PREFIX};

/// Does nothing outside a checkout. Neither replaces a `.gitignore`, nor creates that of the checkout's root.
pub(crate) fn write_git_ignore(layout: &StoreLayout) {
    let path = layout.get_git_ignore_path();
    if path.exists() {
        return;
    }
    let Ok(root) = layout.root.canonicalize() else { return };
    if find_checkout_root(&root).is_none_or(|checkout_root| checkout_root == root) {
        return;
    }

    // Not `*`: the directory may have other content, and some tools would apply it inside a run's worktree.
    let mut patterns = format!("/{TEMP_FILE_PREFIX}*\n");
    for entry_path in layout.list_top_level_paths() {
        patterns += &format!("/{}\n", entry_path.file_name().unwrap_or_default().display());
    }
    let _ = fs::write(path, patterns);
}
