//! Splits a byte stream into text without cutting a UTF-8 sequence in two.

use std::io::{self, Read};

const CHUNK_BYTES: u64 = 64 << 10;

/// Returns the length of `bytes` without a trailing invalid sequence, which later bytes may complete.
pub fn get_complete_length(bytes: &[u8]) -> usize {
    let incomplete_length = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    bytes.len() - incomplete_length
}

/// Passes all of `source` to `on_text` in chunks. Invalid sequences become U+FFFD.
pub fn read_text_chunks(
    source: &mut impl Read,
    mut on_text: impl FnMut(&str) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = Vec::new();
    while source.take(CHUNK_BYTES).read_to_end(&mut buffer)? > 0 {
        let complete_length = get_complete_length(&buffer);
        on_text(&String::from_utf8_lossy(&buffer[..complete_length]))?;
        buffer.drain(..complete_length);
    }
    on_text(&String::from_utf8_lossy(&buffer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_preserve_character_across_chunk_boundary() {
        let expected = "語".repeat(CHUNK_BYTES as usize);
        let mut text = String::new();
        let append_chunk = |chunk: &str| {
            text.push_str(chunk);
            Ok(())
        };
        read_text_chunks(&mut expected.as_bytes(), append_chunk).unwrap();
        assert!(text == expected);
    }
}
