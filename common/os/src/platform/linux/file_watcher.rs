//! Reports changes of files and directories, with inotify.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::file_watch::{WatchEvents, WatchId, WatchKind};

const EVENT_BUFFER_BYTES: usize = 4096;

/// A set of watches with one descriptor.
pub struct FileWatcher {
    /// `None` if the user has no inotify instance left. The default limit is 128.
    inotify_fd: Option<OwnedFd>,
}

impl FileWatcher {
    pub fn open_instance() -> Self {
        Self { inotify_fd: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok() }
    }

    /// Returns the same id for a `path` that is already watched. With `None`, the caller must check `path` on a timer.
    pub fn add_watch(&self, path: &Path, kind: WatchKind) -> Option<WatchId> {
        let flags = match kind {
            WatchKind::Writes => WatchFlags::MODIFY,
            WatchKind::NewEntries => WatchFlags::CREATE | WatchFlags::MOVED_TO,
        };
        inotify::add_watch(self.get_fd()?, path, flags).ok().map(WatchId)
    }

    pub fn remove_watch(&self, watch_id: WatchId) {
        if let Some(fd) = self.get_fd() {
            // The kernel has already removed the watch of a deleted file.
            let _ = inotify::remove_watch(fd, watch_id.0);
        }
    }

    /// Returns a descriptor that is readable while events are pending.
    pub fn get_fd(&self) -> Option<BorrowedFd<'_>> {
        self.inotify_fd.as_ref().map(AsFd::as_fd)
    }

    /// Takes the pending events without blocking. The deletion of a watched path is an event too.
    pub fn drain_events(&self) -> WatchEvents {
        let mut events = WatchEvents::default();
        let Some(fd) = self.get_fd() else { return events };

        let mut buffer = [MaybeUninit::uninit(); EVENT_BUFFER_BYTES];
        let mut reader = inotify::Reader::new(fd, &mut buffer);
        while let Ok(event) = reader.next() {
            events.has_overflowed |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            events.watch_ids.insert(WatchId(event.wd()));
        }
        events
    }
}
