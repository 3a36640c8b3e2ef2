//! The `write` tool, which creates or replaces a file.

use std::path::Path;

use sa_os::fs::replace_file;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::control::Controller;
use crate::known_files::{FileVersion, KnownFiles};
use crate::tools::error::{FileError, ToolError};
use crate::tools::file::{read_editable_file, try_create_file};
use crate::tools::lock::lock_file;
use crate::tools::replacement::ReplacementError;
use crate::tools::workspace::Workspace;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "Create a file and its directories, or replace all of a file's content.")]
pub struct WriteArguments {
    path: String,
    content: String,
}

pub fn write_file(
    arguments: WriteArguments,
    workspace: &Workspace,
    known_files: &mut KnownFiles,
    controller: &mut Controller,
) -> Result<String, ToolError> {
    let WriteArguments { path, content } = arguments;
    if path.ends_with('/') {
        return Err(ToolError::Write { path, source: FileError::TrailingSlash });
    }
    let canonical_path = workspace.resolve_writable_path(&path)?;

    // `read` returns U+FFFD for invalid UTF-8, so writing that character back would lose those bytes.
    if content.contains(char::REPLACEMENT_CHARACTER)
        && let Ok(old_content) = read_editable_file(&canonical_path)
        && str::from_utf8(&old_content).is_err()
    {
        return Err(ToolError::Replacement { path, source: ReplacementError::NotUtf8 });
    }

    let wrap_error = |source| ToolError::Write { path: path.clone(), source };
    let relative_path = workspace.to_relative_path(&canonical_path);
    let is_created = try_create_file(&canonical_path, content.as_bytes())
        .map_err(|error| wrap_error(error.into()))?;
    if !is_created {
        let _lock = lock_file(&canonical_path, &path, controller)?;
        let known_version = known_files.get_version(relative_path);
        replace_unchanged_file(&canonical_path, &content, known_version).map_err(wrap_error)?;
    }

    known_files.record_version(relative_path, FileVersion::from_content(content.as_bytes()));
    Ok(format!("Wrote {} bytes to {path}", content.len()))
}

/// Without a `known_version`, `content` is not derived from an earlier read, so any version is replaced.
fn replace_unchanged_file(
    path: &Path,
    content: &str,
    known_version: Option<FileVersion>,
) -> Result<(), FileError> {
    if let Some(known_version) = known_version
        && FileVersion::from_path(path)? != known_version
    {
        return Err(FileError::ChangedSinceRead);
    }
    Ok(replace_file(path, content.as_bytes(), None)?)
}
