//! The FIFO through which the owner of a lock is woken, and wakes its watchers.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::error::{FIFO_OPERATION, Result};
use crate::fs::{FileSystem, build_private_options};
use crate::id::RunId;
use crate::layout::{TEMP_WAKEUP_FIFO, WAKEUP_FIFO};

const O_NONBLOCK: i32 = OFlags::NONBLOCK.bits() as i32;

/// The wakeups that were sent since the last [`WakeupReceiver::drain_wakeups`].
#[derive(Default)]
pub struct WakeupEvents {
    /// Whether a file of the run or of its pool may have changed.
    pub should_reread: bool,
    /// Stop requests use the FIFO instead of a file, so that they work on a full disk. The sender
    /// repeats a request until the run ends, so the FIFO may lose one.
    pub stop_requests: Vec<RunId>,
}

/// The lock owner's end of the FIFO. It is readable while a wakeup is pending.
pub struct WakeupReceiver {
    fs: FileSystem,
    directory: PathBuf,
    fifo: File,
    /// Events drained from a FIFO that has since been replaced.
    buffered_events: WakeupEvents,
}

impl WakeupReceiver {
    /// Creates the FIFO in `current_directory`, which is renamed to `final_directory` on publication.
    pub(crate) fn create_in(
        fs: &FileSystem,
        current_directory: &Path,
        final_directory: &Path,
    ) -> Result<Self> {
        Ok(Self {
            fs: fs.clone(),
            directory: final_directory.into(),
            fifo: create_fifo(fs, &current_directory.join(WAKEUP_FIFO))?,
            buffered_events: WakeupEvents::default(),
        })
    }

    /// Returns the pending wakeups without blocking.
    pub fn drain_wakeups(&mut self) -> WakeupEvents {
        let mut bytes = Vec::new();
        // The read always ends in `WouldBlock`. `take` avoids two syscalls for the file's length.
        let _ = (&self.fifo).take(u64::MAX).read_to_end(&mut bytes);

        let mut events = std::mem::take(&mut self.buffered_events);
        for line in String::from_utf8_lossy(&bytes).lines() {
            match line.parse() {
                Ok(run_id) => events.stop_requests.push(run_id),
                Err(_) => events.should_reread = true,
            }
        }
        events
    }

    /// Wakes all watchers by replacing the FIFO. A wakeup can be lost in the replacement, so the
    /// next [`Self::drain_wakeups`] sets `should_reread`. Call it before polling again.
    pub fn wake_watchers(&mut self) -> Result<()> {
        let temp_path = self.directory.join(TEMP_WAKEUP_FIFO);
        let new_fifo = create_fifo(&self.fs, &temp_path)?;
        self.fs.rename_path(&temp_path, &self.directory.join(WAKEUP_FIFO))?;

        self.buffered_events = WakeupEvents { should_reread: true, ..self.drain_wakeups() };
        self.fifo = new_fifo;
        Ok(())
    }

    /// Unlinks the FIFO. Call it while the lock is still held. Watchers wake when `self` is dropped.
    pub fn remove_fifo(&self) {
        let _ = std::fs::remove_file(self.directory.join(WAKEUP_FIFO));
    }
}

impl AsFd for WakeupReceiver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fifo.as_fd()
    }
}

fn create_fifo(fs: &FileSystem, path: &Path) -> Result<File> {
    fs.retry_operation(FIFO_OPERATION, path, || {
        if sa_os::fs::create_fifo(path).is_err() {
            // An owner that was killed leaves its FIFO behind.
            let _ = std::fs::remove_file(path);
            sa_os::fs::create_fifo(path)?;
        }
        // Open for writing too. Otherwise poll reports a hangup forever after a sender closes.
        build_private_options().custom_flags(O_NONBLOCK).open(path)
    })
}

/// The write end of the FIFO. poll reports an error on it after the owner closes the read end.
pub(crate) struct WakeupSender(File);

impl WakeupSender {
    /// Returns `None` if no process on this host has the FIFO in `directory` open.
    pub(crate) fn open_in(directory: &Path) -> Option<Self> {
        let path = directory.join(WAKEUP_FIFO);
        let file = File::options().write(true).custom_flags(O_NONBLOCK).open(path).ok()?;
        let is_fifo = file.metadata().ok()?.file_type().is_fifo();
        is_fifo.then_some(Self(file))
    }

    /// Returns false if the FIFO is full or closed.
    pub(crate) fn request_stop(&self, run_id: RunId) -> bool {
        (&self.0).write(format!("{run_id}\n").as_bytes()).is_ok()
    }
}

impl AsFd for WakeupSender {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Wakes the owner of the FIFO in `directory`, if there is one.
pub(crate) fn send_wakeup(directory: &Path) {
    if let Some(WakeupSender(mut fifo)) = WakeupSender::open_in(directory) {
        // If the FIFO is full, a wakeup is already pending.
        let _ = fifo.write(b"\n");
    }
}
