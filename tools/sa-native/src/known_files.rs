//! Records the version of each file that the model has seen, so that `write` can detect a later change.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The checksum of a larger file would slow down each page that `read` returns.
const MAX_CHECKSUM_BYTES: u64 = 64 << 20;
const READ_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileVersion {
    Missing,
    Content { bytes: u64, crc32: u32 },
    Metadata { bytes: u64, mtime: i64, mtime_nsec: i64 },
}

impl FileVersion {
    pub fn from_content(content: &[u8]) -> Self {
        Self::Content { bytes: content.len() as u64, crc32: crc32fast::hash(content) }
    }

    pub fn from_path(path: &Path) -> io::Result<Self> {
        let metadata = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::Missing),
            result => result?,
        };
        let bytes = metadata.len();
        if !metadata.is_file() || bytes > MAX_CHECKSUM_BYTES {
            let mtime = metadata.mtime();
            return Ok(Self::Metadata { bytes, mtime, mtime_nsec: metadata.mtime_nsec() });
        }

        let file = File::open(path)?.take(bytes);
        let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, file);
        let mut hasher = crc32fast::Hasher::new();
        while !reader.fill_buf()?.is_empty() {
            hasher.update(reader.buffer());
            reader.consume(reader.buffer().len());
        }
        Ok(Self::Content { bytes, crc32: hasher.finalize() })
    }
}

/// The version of a file that one tool call read or wrote.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileObservation {
    path: String,
    version: FileVersion,
}

/// A path is relative to the working directory if it is inside it, because a fork has another one.
#[derive(Default)]
pub struct KnownFiles {
    versions_by_path: HashMap<String, FileVersion>,
    unsaved_observation: Option<FileObservation>,
}

impl KnownFiles {
    /// Returns `None` if the model has neither read nor written `path`.
    pub fn get_version(&self, path: &Path) -> Option<FileVersion> {
        self.versions_by_path.get(&*path.to_string_lossy()).copied()
    }

    pub fn record_version(&mut self, path: &Path, version: FileVersion) {
        let observation = FileObservation { path: path.to_string_lossy().into_owned(), version };
        self.apply_observation(observation.clone());
        self.unsaved_observation = Some(observation);
    }

    pub fn apply_observation(&mut self, observation: FileObservation) {
        self.versions_by_path.insert(observation.path, observation.version);
    }

    /// Returns the observation of the latest tool call, for the session file.
    pub fn take_unsaved_observation(&mut self) -> Option<FileObservation> {
        self.unsaved_observation.take()
    }
}
