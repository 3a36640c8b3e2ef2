//! Writes to stdout, with errors that name the operation.

use std::fmt;
use std::io::{self, BufRead, BufWriter, IsTerminal, StdoutLock, Write};

use sa_os::utf8;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::error::{Error, Result};
use crate::terminal::{escape_control_characters, needs_escaping};

const BUFFER_BYTES: usize = 64 << 10;

/// Locked stdout. A write to a closed pipe fails with `ErrorKind::ClosedStdout`.
///
/// It does not implement `io::Write`, so `writeln!(stdout, ..)` returns this crate's error.
pub struct Stdout {
    writer: BufWriter<StdoutLock<'static>>,
}

impl Stdout {
    /// Returns a writer that emits each complete line immediately.
    pub fn new() -> Self {
        Self { writer: BufWriter::with_capacity(0, io::stdout().lock()) }
    }

    /// Returns a writer for bulk output. Call [`Self::flush_buffer`] last, because a drop ignores errors.
    pub fn new_buffered() -> Self {
        Self { writer: BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock()) }
    }

    /// The method that `write!` and `writeln!` call.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) -> Result<()> {
        self.writer.write_fmt(arguments).map_err(Error::from_stdout)
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(Error::from_stdout)
    }

    pub fn write_json_line(&mut self, value: &impl Serialize) -> Result<()> {
        match write_json(&mut self.writer, value) {
            Ok(()) => self.write_bytes(b"\n"),
            Err(error) if error.is_io() => Err(Error::from_stdout(error.into())),
            Err(error) => Err(convert_serialization_error(error)),
        }
    }

    /// Copies `source` unchanged, or with control characters escaped if stdout is a terminal.
    pub fn write_content(&mut self, mut source: impl BufRead) -> Result<()> {
        if self.writer.get_ref().is_terminal() {
            return self.write_escaped_content(source);
        }
        loop {
            let chunk = source.fill_buf().map_err(convert_read_error)?;
            if chunk.is_empty() {
                return Ok(());
            }
            self.write_bytes(chunk)?;
            let byte_count = chunk.len();
            source.consume(byte_count);
        }
    }

    pub fn flush_buffer(&mut self) -> Result<()> {
        self.writer.flush().map_err(Error::from_stdout)
    }

    fn write_escaped_content(&mut self, mut source: impl BufRead) -> Result<()> {
        let mut has_write_failed = false;
        let result = utf8::read_text_chunks(&mut source, |chunk| {
            let write_result = self.writer.write_all(escape_control_characters(chunk).as_bytes());
            has_write_failed = write_result.is_err();
            write_result
        });
        match result {
            Ok(()) => Ok(()),
            Err(error) if has_write_failed => Err(Error::from_stdout(error)),
            Err(error) => Err(convert_read_error(error)),
        }
    }
}

impl Default for Stdout {
    fn default() -> Self {
        Self::new()
    }
}

/// Appends `value` to `buffer` as one line of JSON.
pub fn append_json_line(buffer: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    write_json(&mut *buffer, value).map_err(convert_serialization_error)?;
    buffer.push(b'\n');
    Ok(())
}

fn write_json(writer: impl Write, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut Serializer::with_formatter(writer, TerminalSafeFormatter))
}

/// Also escapes the control characters that JSON permits in a string, such as U+009B. The escapes do not change
/// the value, so they are used for a pipe too, which may end at a terminal.
struct TerminalSafeFormatter;

impl Formatter for TerminalSafeFormatter {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if fragment.is_ascii() && !fragment.contains('\x7f') {
            return writer.write_all(fragment.as_bytes());
        }

        let mut start = 0;
        for (index, character) in fragment.char_indices() {
            if needs_escaping(character) {
                write!(writer, "{}\\u{:04x}", &fragment[start..index], u32::from(character))?;
                start = index + character.len_utf8();
            }
        }
        writer.write_all(&fragment.as_bytes()[start..])
    }
}

fn convert_serialization_error(error: serde_json::Error) -> Error {
    Error::new_internal(error).with_context("cannot serialize to JSON")
}

fn convert_read_error(error: io::Error) -> Error {
    Error::from_io("read the content for stdout", error)
}
