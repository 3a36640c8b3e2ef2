//! Holds a bounded amount of a command's output.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};

/// Retains the start and the end of the output, which have the first error and the final status.
pub struct OutputBuffer {
    /// The limit on `head`, and separately on `tail`.
    max_part_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted_bytes: usize,
}

impl OutputBuffer {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_part_bytes: max_bytes / 2,
            head: Vec::new(),
            tail: VecDeque::new(),
            omitted_bytes: 0,
        }
    }

    /// Reads the bytes that are in `pipe` now, without blocking, and returns their count.
    pub fn read_available_bytes(&mut self, pipe: &mut PipeReader) -> io::Result<u64> {
        let available_bytes = rustix::io::ioctl_fionread(&*pipe)?;
        io::copy(&mut pipe.take(available_bytes), self)
    }

    pub fn into_text(self) -> String {
        let mut bytes = self.head;
        if self.omitted_bytes > 0 {
            let marker = format!(
                "\n[{} bytes left out. To see them, send the output to a file and read that.]\n",
                self.omitted_bytes
            );
            bytes.extend(marker.bytes());
        }
        bytes.extend(self.tail);
        String::from_utf8_lossy_owned(bytes)
    }
}

impl Write for OutputBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let head_bytes = bytes.len().min(self.max_part_bytes - self.head.len());
        self.head.extend(&bytes[..head_bytes]);
        self.tail.extend(&bytes[head_bytes..]);

        let excess_bytes = self.tail.len().saturating_sub(self.max_part_bytes);
        self.tail.drain(..excess_bytes);
        self.omitted_bytes += excess_bytes;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffer_omits_middle_of_long_output() {
        let mut buffer = OutputBuffer::new(6);
        for chunk in ["ab", "cdef", "ghij"] {
            buffer.write_all(chunk.as_bytes()).unwrap();
        }
        let text = buffer.into_text();
        assert!(text.starts_with("abc\n[4 bytes "), "{text}");
        assert!(text.ends_with("]\nhij"), "{text}");
    }
}
