//! Reads size-limited input from stdin or a file, and splits it into lines.

use std::io::{self, IsTerminal, Read};

use crate::diagnostic::print_diagnostic;
use crate::error::{Error, Result};

/// The maximum size of a task with its inputs, or of a list of items.
pub const MAX_INPUT_BYTES: usize = 256 << 20;

const UTF8_BOM: &[u8] = "\u{feff}".as_bytes();

/// A line of input without its line terminator.
#[derive(Debug, PartialEq)]
pub struct InputLine<'a> {
    /// Starts at 1, and counts blank lines too.
    pub number: usize,
    pub text: &'a str,
}

/// Reads all of `source`, and fails if it exceeds `max_bytes`. `description` names the input in errors.
pub fn read_to_limit(source: impl Read, description: &str, max_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Err(error) = source.take(max_bytes as u64 + 1).read_to_end(&mut bytes) {
        return Err(Error::new_usage(error).with_context(format!("cannot read {description}")));
    }
    if bytes.len() > max_bytes {
        let message = format!("{description} is over the limit of {} MiB", max_bytes >> 20);
        return Err(Error::new_usage(message).with_hint("split it into smaller parts"));
    }
    Ok(bytes)
}

/// Applies [`read_to_limit`] to stdin. Prints a prompt first if stdin is a terminal.
pub fn read_stdin(description: &str, max_bytes: usize) -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        print_diagnostic(format!("reading {description} from the terminal; end it with Ctrl-D"));
    }
    read_to_limit(io::stdin().lock(), description, max_bytes)
}

pub fn strip_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(UTF8_BOM).unwrap_or(bytes)
}

/// Iterates over the lines that are not blank, without a byte-order mark or trailing carriage returns.
pub fn split_lines(bytes: &[u8]) -> impl Iterator<Item = Result<InputLine<'_>>> {
    let numbered_lines = (1..).zip(strip_bom(bytes).split(|&byte| byte == b'\n'));
    numbered_lines
        .filter(|(_, line)| !line.trim_ascii().is_empty())
        .map(|(number, line)| decode_line(number, line))
}

/// Returns the error for an empty input, which usually means that an earlier command in a pipeline failed.
pub fn build_empty_error(description: &str) -> Error {
    Error::new_usage(format!("{description} is empty"))
        .with_hint("pass --allow-empty if that is expected")
}

/// Returns the error for arguments or selectors that match no run, in a call without `--allow-empty`.
pub fn build_empty_selection_error() -> Error {
    build_empty_error("the selection of runs")
}

/// Returns the error for a call without a RUN or a selector. `example` is a valid call of the same operation.
pub fn build_missing_run_error(example: &str) -> Error {
    Error::new_usage("RUN is missing")
        .with_hint(format!("name a run that sa-status lists, as in: {example}"))
}

fn decode_line(number: usize, line: &[u8]) -> Result<InputLine<'_>> {
    match str::from_utf8(line) {
        Ok(text) => Ok(InputLine { number, text: text.trim_end_matches('\r') }),
        Err(_) => Err(Error::new_usage(format!("line {number} is not UTF-8"))
            .with_hint("convert it with iconv")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_lines_skips_bom_and_blank_lines_and_keeps_numbers() {
        let lines: Result<Vec<_>> = split_lines("\u{feff}a\r\n \r\n b".as_bytes()).collect();
        let expected = [InputLine { number: 1, text: "a" }, InputLine { number: 3, text: " b" }];
        assert_eq!(lines.unwrap(), expected);
    }

    #[test]
    fn read_to_limit_rejects_only_input_above_max_bytes() {
        assert_eq!(read_to_limit(&b"abc"[..], "the task", 3).unwrap(), b"abc");
        assert!(read_to_limit(&b"abcd"[..], "the task", 3).is_err());
    }
}
