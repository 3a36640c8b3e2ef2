//! Detects a store that belongs to another user.
//!
//! Files that root creates in it would be unreadable for its owner, and a resumed run would continue as root.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use sa_os::user::get_user_id;

use crate::layout::StoreLayout;

/// A store that this process may read but not change.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the store {} belongs to uid {owner_id}, not to uid {user_id}; run this command as its owner, or set SA_HOME",
    root.display()
)]
pub struct ForeignStore {
    root: PathBuf,
    owner_id: u32,
    user_id: u32,
}

impl ForeignStore {
    /// Returns `None` if the store belongs to this process's user, or does not exist yet. The owner of the root
    /// directory is irrelevant, because that may be a volume or a shared directory.
    pub(crate) fn from_layout(layout: &StoreLayout) -> Option<Self> {
        let metadata =
            layout.get_runs_directory().metadata().or_else(|_| layout.get_format_path().metadata());
        let owner_id = metadata.ok()?.uid();
        let user_id = get_user_id();
        (owner_id != user_id).then(|| Self { root: layout.root.to_path_buf(), owner_id, user_id })
    }
}
