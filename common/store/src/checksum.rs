//! The checksum that a record stores for a task, an output or a patch.

use std::io;

use serde::{Deserialize, Serialize};

/// The length and CRC-32 of a file. Waiters are woken before the file is synced, so this is what
/// detects truncation after a power loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileChecksum {
    #[serde(rename = "bytes")]
    pub byte_count: u64,
    pub(crate) crc32: u32,
}

impl FileChecksum {
    /// Returns `None` if `content` is empty.
    pub(crate) fn from_content(content: &[u8]) -> Option<Self> {
        if content.is_empty() {
            return None;
        }
        Some(Self { byte_count: content.len() as u64, crc32: crc32fast::hash(content) })
    }

    pub(crate) fn add_bytes(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.crc32);
        hasher.update(bytes);
        self.crc32 = hasher.finalize();
        self.byte_count += bytes.len() as u64;
    }
}

impl io::Write for FileChecksum {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add_bytes(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
