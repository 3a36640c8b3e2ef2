//! Reads the complete lines of a file from last to first.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::error::{IoResultExt, Result};

const MIN_READ_BYTES: usize = 2048;

/// Returns the last complete line of `file`, with its newline.
pub(crate) fn read_last_line(file: &File, path: &Path) -> Result<Option<Vec<u8>>> {
    ReverseLineReader::new(file, path)?.read_previous_line()
}

/// Reads only as far back as lines are requested.
pub(crate) struct ReverseLineReader<'a> {
    file: &'a File,
    path: &'a Path,
    /// Bytes that have been read but not returned.
    buffer: Vec<u8>,
    /// The file offset of `buffer[0]`.
    buffer_offset: u64,
    /// Whether the file ends in an incomplete line.
    pub(crate) is_truncated: bool,
}

impl<'a> ReverseLineReader<'a> {
    pub(crate) fn new(file: &'a File, path: &'a Path) -> Result<Self> {
        let buffer_offset = file.metadata().with_context("stat", path)?.len();
        let mut reader =
            Self { file, path, buffer: Vec::new(), buffer_offset, is_truncated: false };

        let last_line_end = reader.find_line_start(0)?;
        reader.is_truncated = last_line_end < reader.buffer.len();
        reader.buffer.truncate(last_line_end);
        Ok(reader)
    }

    /// Returns the file offset at which the lines that have not been returned end.
    pub(crate) fn get_end_offset(&self) -> u64 {
        self.buffer_offset + self.buffer.len() as u64
    }

    pub(crate) fn read_previous_line(&mut self) -> Result<Option<Vec<u8>>> {
        if self.buffer.is_empty() {
            return Ok(None);
        }
        let line_start = self.find_line_start(1)?;
        Ok(Some(self.buffer.split_off(line_start)))
    }

    /// Returns the index in `buffer` that follows its last newline, ignoring the final
    /// `ignored_bytes`. Reads earlier blocks until it finds a newline or the start of the file.
    fn find_line_start(&mut self, ignored_bytes: usize) -> Result<usize> {
        loop {
            let searched = &self.buffer[..self.buffer.len() - ignored_bytes];
            if let Some(newline_index) = memchr::memrchr(b'\n', searched) {
                return Ok(newline_index + 1);
            }
            if self.buffer_offset == 0 {
                return Ok(0);
            }
            self.prepend_block()?;
        }
    }

    /// Doubles `buffer`, so that reading a long line takes linear time.
    fn prepend_block(&mut self) -> Result<()> {
        let block_bytes = self.buffer_offset.min(self.buffer.len().max(MIN_READ_BYTES) as u64);
        self.buffer_offset -= block_bytes;

        let mut block = vec![0; block_bytes as usize];
        // The read is short only if a writer has just removed a truncated line.
        let read_bytes =
            self.file.read_at(&mut block, self.buffer_offset).with_context("read", self.path)?;
        block.truncate(read_bytes);
        block.append(&mut self.buffer);
        self.buffer = block;
        Ok(())
    }
}
