//! The types that the `FileWatcher` of every platform uses.

use std::collections::HashSet;

/// The changes that a watch reports.
#[derive(Clone, Copy)]
pub enum WatchKind {
    /// Writes to a file, or to the files of a directory.
    Writes,
    /// Entries that are created in a directory, or moved into it.
    NewEntries,
}

/// Identifies one watch of a `FileWatcher`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WatchId(pub(crate) i32);

/// The watches that have reported a change.
#[derive(Default)]
pub struct WatchEvents {
    pub(crate) watch_ids: HashSet<WatchId>,
    /// Whether the kernel dropped events, so that any watch may have had one.
    pub(crate) has_overflowed: bool,
}

impl WatchEvents {
    pub fn has_watch(&self, watch_id: WatchId) -> bool {
        self.has_overflowed || self.watch_ids.contains(&watch_id)
    }
}
