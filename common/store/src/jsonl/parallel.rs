//! Maps the lines of a large file on all cores, without loading the whole file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use memchr::{memchr, memchr_iter, memrchr};
use sa_os::parallel;

/// Small enough to fit in a core's cache.
const BLOCK_BYTES: usize = 64 << 10;
/// Reading a file of up to this size takes less time than starting threads.
pub(crate) const MAX_SERIAL_BYTES: u64 = 256 << 10;
/// Spare capacity for the line that crosses the end of a block. Most lines are shorter.
const OVERFLOW_BYTES: usize = 2 << 10;

/// Applies `map_line` to each complete line except the first, without its newline. Returns the
/// results in file order, grouped by block, or `None` if a line is not UTF-8 or `map_line` returns
/// `None` for one.
pub(crate) fn map_lines<T: Send>(
    file: &File,
    map_line: impl Fn(&str) -> Option<T> + Sync,
) -> io::Result<Option<Vec<Vec<T>>>> {
    let block_offsets: Vec<u64> = (0..file.metadata()?.len()).step_by(BLOCK_BYTES).collect();
    let min_parallel_count = MAX_SERIAL_BYTES as usize / BLOCK_BYTES + 1;
    let blocks = parallel::map_on_cores(min_parallel_count, &block_offsets, |&offset| {
        Ok(map_block(&read_block(file, offset)?, &map_line))
    });
    blocks.into_iter().collect()
}

/// Maps the lines between the first and the last newline of `block`.
fn map_block<T>(block: &[u8], map_line: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    let (Some(first_newline), Some(last_newline)) = (memchr(b'\n', block), memrchr(b'\n', block))
    else {
        return Some(Vec::new());
    };
    let text = str::from_utf8(&block[first_newline + 1..=last_newline]).ok()?;

    let line_ends = memchr_iter(b'\n', text.as_bytes());
    let mut results = Vec::with_capacity(line_ends.clone().count());
    let mut line_start = 0;
    for line_end in line_ends {
        results.push(map_line(&text[line_start..line_end])?);
        line_start = line_end + 1;
    }
    Some(results)
}

/// Reads the block at `offset` and continues to the next newline, where the lines of the next
/// block begin.
fn read_block(file: &File, offset: u64) -> io::Result<Vec<u8>> {
    let mut reader = PositionalReader { file, offset };
    let mut block = vec![0; BLOCK_BYTES + OVERFLOW_BYTES];
    let read_bytes = reader.read(&mut block[..BLOCK_BYTES])?;
    block.truncate(read_bytes);

    // Continuing from a block without a newline would make a very long line take quadratic time.
    if block.contains(&b'\n') {
        BufReader::with_capacity(OVERFLOW_BYTES, reader).read_until(b'\n', &mut block)?;
    }
    Ok(block)
}

/// Reads with pread, because all threads share the file position.
struct PositionalReader<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for PositionalReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read_bytes = self.file.read_at(buffer, self.offset)?;
        self.offset += read_bytes as u64;
        Ok(read_bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn map_lines_visits_each_complete_line_once_for_any_block_alignment() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..100 {
            let mut text = String::new();
            for line_number in 0..8 {
                let base_bytes =
                    random.choice([0, 1, BLOCK_BYTES / 2, BLOCK_BYTES, 3 * BLOCK_BYTES]).unwrap();
                let padding_bytes = (base_bytes + random.usize(..3)).saturating_sub(3);
                let padding = "é".repeat(padding_bytes / 2) + &"e".repeat(padding_bytes % 2);
                text += &format!("{line_number}{padding}\n");
            }
            let removed_bytes = random.choice([0, 0, 1, 2, 9]).unwrap();
            let content = &text.as_bytes()[..text.len() - removed_bytes];
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(content).unwrap();

            let blocks = map_lines(&file, |line| Some(line.to_owned())).unwrap().unwrap();
            let complete_lines = text.lines().take(memchr_iter(b'\n', content).count());
            assert!(blocks.concat().iter().eq(complete_lines.skip(1)));
        }
    }
}
