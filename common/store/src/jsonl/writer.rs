//! Appends complete lines to a JSONL file, as its only writer or under its lock.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{IoResultExt, Result};
use crate::flock;
use crate::fs::FileSystem;
use crate::jsonl::reverse::ReverseLineReader;

pub(crate) fn encode_line(value: &impl Serialize) -> Vec<u8> {
    let mut line =
        serde_json::to_vec(value).expect("stored values have string keys and UTF-8 paths");
    line.push(b'\n');
    line
}

/// Appends to a file that has no other writer.
pub(crate) struct JsonlWriter {
    pub(crate) file: File,
    pub(crate) path: PathBuf,
    pub(crate) byte_count: u64,
    /// Whether the file ended in an incomplete line, which has been removed.
    pub(crate) was_truncated: bool,
}

impl JsonlWriter {
    pub(crate) fn from_empty_file(file: File, path: PathBuf) -> Self {
        Self { file, path, byte_count: 0, was_truncated: false }
    }

    /// Removes the last line of `file` if it is incomplete.
    pub(crate) fn from_file(file: File, path: PathBuf) -> Result<Self> {
        let reader = ReverseLineReader::new(&file, &path)?;
        let byte_count = reader.get_end_offset();
        let was_truncated = reader.is_truncated;
        if was_truncated {
            file.set_len(byte_count).with_context("truncate", &path)?;
        }
        Ok(Self { file, path, byte_count, was_truncated })
    }

    /// Writes either all of `lines` or nothing, so a failed call can be repeated.
    pub(crate) fn append_lines(&mut self, fs: &FileSystem, lines: &[u8]) -> Result<()> {
        fs.retry_operation("write", &self.path, || {
            let result = self.file.write_all_at(lines, self.byte_count);
            if result.is_err() {
                let _ = self.file.set_len(self.byte_count);
            }
            result
        })?;
        self.byte_count += lines.len() as u64;
        Ok(())
    }
}

/// Holds the exclusive lock on a shared JSONL file until it is dropped.
pub(crate) struct JsonlLock {
    fs: FileSystem,
    pub(crate) writer: JsonlWriter,
}

impl JsonlLock {
    /// Blocks until the lock is acquired. Creates the file if it is missing.
    pub(crate) fn acquire_lock(fs: &FileSystem, path: &Path) -> Result<Self> {
        loop {
            let file = fs.open_or_create(path)?;
            flock::lock_exclusive(&file, path)?;
            if flock::is_same_file(&file, path)? {
                return Self::from_locked_file(fs, file, path);
            }
        }
    }

    /// Like [`Self::acquire_lock`], but also creates the parent directory if it is missing.
    pub(crate) fn acquire_with_parent(fs: &FileSystem, path: &Path) -> Result<Self> {
        fs.create_with_parent(path, || Self::acquire_lock(fs, path))
    }

    /// Returns `None` if another process holds the lock or has just replaced the file.
    pub(crate) fn try_acquire(fs: &FileSystem, path: &Path) -> Result<Option<Self>> {
        let file = fs.open_or_create(path)?;
        if flock::try_lock_exclusive(&file, path)? && flock::is_same_file(&file, path)? {
            return Self::from_locked_file(fs, file, path).map(Some);
        }
        Ok(None)
    }

    fn from_locked_file(fs: &FileSystem, file: File, path: &Path) -> Result<Self> {
        Ok(Self { fs: fs.clone(), writer: JsonlWriter::from_file(file, path.into())? })
    }

    pub(crate) fn append_value(&mut self, value: &impl Serialize) -> Result<()> {
        self.append_lines(&encode_line(value))
    }

    pub(crate) fn append_lines(&mut self, lines: &[u8]) -> Result<()> {
        self.writer.append_lines(&self.fs, lines)
    }

    pub(crate) fn replace_content(self, lines: &[u8]) -> Result<()> {
        self.fs.replace_file(&self.writer.path, lines)
    }

    pub(crate) fn delete_file(self) -> Result<()> {
        std::fs::remove_file(&self.writer.path).with_context("delete", &self.writer.path)
    }
}

impl Drop for JsonlLock {
    fn drop(&mut self) {
        flock::unlock_file(&self.writer.file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jsonl::reader::JsonlReader;

    #[test]
    fn readers_ignore_truncated_line_and_next_writer_removes_it() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("lines");
        let fs = FileSystem::without_retries();
        let mut random = fastrand::Rng::with_seed(7);

        for _ in 0..200 {
            let mut texts: Vec<String> =
                (0..random.usize(..6)).map(|_| "x".repeat(random.usize(..5000))).collect();
            let mut content: Vec<u8> = texts.iter().flat_map(encode_line).collect();
            if random.bool() {
                content.truncate(random.usize(..=content.len()));
            }
            std::fs::write(&path, &content).unwrap();
            texts.truncate(memchr::memchr_iter(b'\n', &content).count());

            let file = File::open(&path).unwrap();
            let mut reverse_reader = ReverseLineReader::new(&file, &path).unwrap();
            for text in texts.iter().rev() {
                assert_eq!(reverse_reader.read_previous_line().unwrap(), Some(encode_line(text)));
            }
            assert_eq!(reverse_reader.read_previous_line().unwrap(), None);

            let mut reader = JsonlReader::<String>::new(&fs, path.clone());
            assert_eq!(reader.read_new_entries().unwrap(), texts);
            JsonlLock::acquire_lock(&fs, &path).unwrap().append_value(&"next").unwrap();
            assert_eq!(reader.read_new_entries().unwrap(), ["next"]);

            texts.push("next".into());
            let expected_content: Vec<u8> = texts.iter().flat_map(encode_line).collect();
            assert_eq!(std::fs::read(&path).unwrap(), expected_content);
        }
    }
}
