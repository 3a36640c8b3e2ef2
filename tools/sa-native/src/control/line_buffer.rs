//! Splits the input from a pipe into lines without blocking, for use between calls to `poll`.

use std::mem;
use std::os::fd::AsFd;

use rustix::io::Errno;

const MIN_READ_BYTES: usize = 16 << 10;

/// The pipe has reached end of file or cannot be read.
#[derive(Debug)]
pub struct PipeClosed;

#[derive(Default)]
pub struct LineBuffer {
    buffer: Vec<u8>,
    /// The length of the prefix of `buffer` that has no newline, so that a long line is scanned once.
    scanned_bytes: usize,
}

impl LineBuffer {
    /// Reads once from `pipe`, which `poll` must have reported as readable.
    pub fn read_from_pipe(&mut self, pipe: impl AsFd) -> Result<(), PipeClosed> {
        self.buffer.reserve(MIN_READ_BYTES);
        match rustix::io::read(pipe, rustix::buffer::spare_capacity(&mut self.buffer)) {
            Ok(1..) | Err(Errno::INTR) => Ok(()),
            _ => Err(PipeClosed),
        }
    }

    /// Removes and returns the first complete line, including its newline.
    pub fn take_line(&mut self) -> Option<Vec<u8>> {
        let Some(newline_offset) = memchr::memchr(b'\n', &self.buffer[self.scanned_bytes..]) else {
            self.scanned_bytes = self.buffer.len();
            return None;
        };

        let remainder = self.buffer.split_off(self.scanned_bytes + newline_offset + 1);
        self.scanned_bytes = 0;
        Some(mem::replace(&mut self.buffer, remainder))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, Write};

    use super::*;

    #[test]
    fn take_line_joins_line_from_several_reads() {
        let (reader, mut writer) = io::pipe().unwrap();
        let mut buffer = LineBuffer::default();
        let mut lines = Vec::new();
        for chunk in ["on", "e\ntwo\nth", "ree\nfour"] {
            writer.write_all(chunk.as_bytes()).unwrap();
            buffer.read_from_pipe(&reader).unwrap();
            while let Some(line) = buffer.take_line() {
                lines.push(String::from_utf8(line).unwrap());
            }
        }
        assert_eq!(lines, ["one\n", "two\n", "three\n"]);

        drop(writer);
        assert!(buffer.read_from_pipe(&reader).is_err());
    }
}
