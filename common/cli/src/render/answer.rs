//! Opens a run's answer, output and task for display.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use sa_store::{Record, Run, RunKind};

use crate::error::Result;

const MAX_BUFFER_BYTES: u64 = 128 << 10;

/// The start of a byte stream, decoded lossily.
#[derive(Debug, PartialEq)]
pub struct TextPrefix {
    pub text: String,
    /// The source offset at which `text` ends, or `None` if `text` is complete. It differs from the length
    /// of `text` if the source is not valid UTF-8.
    pub truncated_at: Option<usize>,
}

/// Opens the verified answer as it is printed or written to `-o`. Text and JSON end in a newline, and the
/// raw output of a command is unchanged.
pub fn open_printable_answer(run: &Run, record: &Record) -> Result<impl BufRead + use<>> {
    let answer = run.get_output().open_verified(record)?;
    let is_text = record.kind != RunKind::Command || record.has_json_output;
    let needs_newline = is_text && answer.read_last_byte()?.is_some_and(|byte| byte != b'\n');
    let suffix: &[u8] = if needs_newline { b"\n" } else { b"" };

    let buffer_bytes = answer.get_byte_count().clamp(1, MAX_BUFFER_BYTES) as usize;
    Ok(BufReader::with_capacity(buffer_bytes, answer.chain(suffix)))
}

/// Opens the output of the latest attempt. It is verified if the record has its checksum, and otherwise
/// contains what has been written so far.
pub fn open_latest_output(run: &Run, record: &Record) -> Result<Box<dyn Read>> {
    if record.output_checksum.is_none()
        && let Ok(unverified_file) = File::open(run.get_output().get_path(record.attempt))
    {
        return Ok(Box::new(unverified_file));
    }
    Ok(Box::new(run.get_output().open_verified(record)?))
}

/// Reads the task of the latest attempt that has one. An attempt that a message started has none.
pub fn read_latest_task(run: &Run, record: &Record) -> Result<Vec<u8>> {
    for attempt in (1..=record.attempt).rev() {
        let task = run.read_task(attempt)?;
        if !task.is_empty() {
            return Ok(task);
        }
    }
    Ok(Vec::new())
}

/// Reads at most `max_bytes` of text from `source`, ending at a character boundary.
pub fn read_text_prefix(source: impl Read, max_bytes: usize) -> io::Result<TextPrefix> {
    // The extra bytes complete a character that spans the limit.
    let mut bytes = Vec::new();
    source.take((max_bytes + char::MAX_LEN_UTF8) as u64).read_to_end(&mut bytes)?;

    let mut text = String::new();
    let mut source_offset = 0;
    for chunk in bytes.utf8_chunks() {
        let valid_text = chunk.valid();
        let fitting_bytes = valid_text.floor_char_boundary(max_bytes - text.len());
        text.push_str(&valid_text[..fitting_bytes]);
        source_offset += fitting_bytes;
        if fitting_bytes < valid_text.len() {
            break;
        }

        if !chunk.invalid().is_empty() {
            if text.len() + char::REPLACEMENT_CHARACTER.len_utf8() > max_bytes {
                break;
            }
            text.push(char::REPLACEMENT_CHARACTER);
            source_offset += chunk.invalid().len();
        }
    }

    let truncated_at = (source_offset < bytes.len()).then_some(source_offset);
    Ok(TextPrefix { text, truncated_at })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_prefix(source: &[u8], max_bytes: usize, text: &str, truncated_at: Option<usize>) {
        let expected = TextPrefix { text: text.into(), truncated_at };
        assert_eq!(read_text_prefix(source, max_bytes).unwrap(), expected);
    }

    #[test]
    fn text_prefix_ends_at_character_boundary() {
        assert_prefix("a語".as_bytes(), 4, "a語", None);
        assert_prefix("a語".as_bytes(), 3, "a", Some(1));
    }

    #[test]
    fn text_prefix_reports_source_offset_when_source_is_not_utf8() {
        assert_prefix(b"\xffa\xffb", 5, "\u{fffd}a", Some(2));
    }
}
