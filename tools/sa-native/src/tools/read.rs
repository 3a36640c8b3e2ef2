//! The `read` tool, which returns one page of a text file with line numbers.

use std::fmt::Write;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::control::Controller;
use crate::known_files::{FileVersion, KnownFiles};
use crate::tools::error::{FileError, ToolError};
use crate::tools::file::open_regular_file;
use crate::tools::similar_path::check_file_exists;
use crate::tools::workspace::Workspace;

const DEFAULT_LINE_LIMIT: usize = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(
    description = "Read a text file. Each line is shown behind its number and a tab, which \
    are not in the file."
)]
pub struct ReadArguments {
    path: String,
    #[schemars(description = "First line to show, counting from 1")]
    offset: Option<usize>,
    #[schemars(description = format!("Most lines to show (default {DEFAULT_LINE_LIMIT})"))]
    limit: Option<usize>,
    #[schemars(description = "Where to go on in a very long line")]
    skip_bytes: Option<usize>,
}

/// The part of a file that one call returns.
struct LineRange {
    first_line_number: usize,
    /// The number of bytes to skip in the first line.
    skip_bytes: usize,
    max_line_count: usize,
    max_bytes: usize,
}

struct ReadOutcome {
    canonical_path: PathBuf,
    /// `None` if the file is unreadable.
    version: Option<FileVersion>,
    page: Result<String, ToolError>,
}

/// Reads on a thread, which an abort detaches, and records the version of the file in `known_files`.
pub fn read_file(
    arguments: ReadArguments,
    workspace: &Arc<Workspace>,
    known_files: &mut KnownFiles,
    controller: &mut Controller,
) -> Result<String, ToolError> {
    let is_first_page =
        arguments.offset.unwrap_or(1) <= 1 && arguments.skip_bytes.unwrap_or(0) == 0;
    let thread_workspace = Arc::clone(workspace);
    let outcome =
        controller.run_blocking(move || read_version_and_page(arguments, &thread_workspace))??;

    // A later page must not hide a change to the pages that the model read before.
    let relative_path = workspace.to_relative_path(&outcome.canonical_path);
    if let Some(version) = outcome.version
        && (is_first_page || known_files.get_version(relative_path).is_none())
    {
        known_files.record_version(relative_path, version);
    }
    outcome.page
}

fn read_version_and_page(
    arguments: ReadArguments,
    workspace: &Workspace,
) -> Result<ReadOutcome, ToolError> {
    let canonical_path = workspace.resolve_confined_path(&arguments.path)?;
    // The version is read first, so that a concurrent change makes it outdated rather than the page.
    let version = FileVersion::from_path(&canonical_path).ok();
    let page = read_page(arguments, &canonical_path, workspace);
    Ok(ReadOutcome { canonical_path, version, page })
}

fn read_page(
    arguments: ReadArguments,
    canonical_path: &Path,
    workspace: &Workspace,
) -> Result<String, ToolError> {
    check_file_exists(canonical_path, &arguments.path, workspace)?;
    let range = LineRange {
        first_line_number: arguments.offset.unwrap_or(1).max(1),
        skip_bytes: arguments.skip_bytes.unwrap_or(0),
        max_line_count: arguments.limit.unwrap_or(DEFAULT_LINE_LIMIT).max(1),
        max_bytes: workspace.get_max_result_bytes(),
    };
    open_regular_file(canonical_path)
        .and_then(|file| format_lines(BufReader::new(file), &range))
        .map_err(|source| ToolError::Read { path: arguments.path, source })
}

fn format_lines(mut reader: impl BufRead, range: &LineRange) -> Result<String, FileError> {
    if reader.fill_buf()?.contains(&0) {
        return Err(FileError::Binary);
    }
    skip_to_range(&mut reader, range)?;

    let mut page = String::new();
    let mut line = Vec::new();
    for line_number in range.first_line_number.. {
        line.clear();
        if reader.by_ref().take(range.max_bytes as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }

        let line_count = line_number - range.first_line_number;
        let exceeds_limit = page.len() + line.len() > range.max_bytes;
        if line_count == range.max_line_count || (exceeds_limit && line_count > 0) {
            return Ok(format!("{page}[More lines: use offset={line_number}]"));
        }
        if exceeds_limit {
            return Ok(format_partial_line(&line, range));
        }
        let _ = write!(page, "{line_number}\t{}", String::from_utf8_lossy(&line));
    }
    Ok(if page.is_empty() { "(empty file)".into() } else { page })
}

fn skip_to_range(reader: &mut impl BufRead, range: &LineRange) -> Result<(), FileError> {
    let LineRange { first_line_number, skip_bytes, .. } = *range;
    for line_count in 1..first_line_number {
        reader.skip_until(b'\n')?;
        if reader.fill_buf()?.is_empty() {
            return Err(FileError::OffsetPastEnd { offset: first_line_number, line_count });
        }
    }

    let mut skipped_prefix = reader.take(skip_bytes as u64);
    skipped_prefix.skip_until(b'\n')?;
    if skipped_prefix.limit() > 0 {
        return Err(FileError::SkipPastLineEnd { line_number: first_line_number, skip_bytes });
    }
    Ok(())
}

/// Formats `prefix`, the start of a first line that is longer than a page.
fn format_partial_line(prefix: &[u8], range: &LineRange) -> String {
    // The last character may be incomplete, so it moves to the next page.
    let is_character_start = |byte: &u8| byte & 0b1100_0000 != 0b1000_0000;
    let byte_count = prefix.iter().rposition(is_character_start).unwrap_or(0).max(1);

    let text = String::from_utf8_lossy(&prefix[..byte_count]);
    let line_number = range.first_line_number;
    let skip_bytes = range.skip_bytes + byte_count;
    format!(
        "{line_number}\t{text}\n[The line goes on: use offset={line_number} skipBytes={skip_bytes}]"
    )
}
