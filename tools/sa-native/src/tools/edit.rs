//! The `edit` tool, which replaces text in a file.

use sa_os::fs::replace_file;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::control::Controller;
use crate::known_files::{FileVersion, KnownFiles};
use crate::tools::error::ToolError;
use crate::tools::file::read_editable_file;
use crate::tools::lock::lock_file;
use crate::tools::replacement::{Replacement, apply_replacements};
use crate::tools::similar_path::check_file_exists;
use crate::tools::workspace::Workspace;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(description = "Replace text in a file. Each oldText must occur exactly once in the \
    file as it is now, whitespace included, and overlap no other. All apply or none does.")]
pub struct EditArguments {
    path: String,
    #[serde(default)]
    #[schemars(!default)]
    edits: Vec<Replacement>,
    // Models often pass a single replacement in these two fields instead of `edits`.
    #[schemars(skip)]
    old_text: Option<String>,
    #[schemars(skip)]
    new_text: Option<String>,
}

pub fn edit_file(
    arguments: EditArguments,
    workspace: &Workspace,
    known_files: &mut KnownFiles,
    controller: &mut Controller,
) -> Result<String, ToolError> {
    let EditArguments { path, mut edits, old_text, new_text } = arguments;
    match (old_text, new_text) {
        (Some(old_text), Some(new_text)) => edits.push(Replacement { old_text, new_text }),
        (None, None) if !edits.is_empty() => {}
        _ => return Err(ToolError::MissingEdits),
    }

    let canonical_path = workspace.resolve_writable_path(&path)?;
    check_file_exists(&canonical_path, &path, workspace)?;
    let _lock = lock_file(&canonical_path, &path, controller)?;

    let old_content = read_editable_file(&canonical_path)
        .map_err(|source| ToolError::Read { path: path.clone(), source })?;
    let new_content = apply_replacements(&old_content, &edits)
        .map_err(|source| ToolError::Replacement { path: path.clone(), source })?;
    replace_file(&canonical_path, new_content.as_slice(), None)
        .map_err(|error| ToolError::Write { path: path.clone(), source: error.into() })?;

    // An edit does not show the model what else has changed, so an outdated version stays outdated.
    let relative_path = workspace.to_relative_path(&canonical_path);
    let old_version = FileVersion::from_content(&old_content);
    if known_files.get_version(relative_path).is_none_or(|version| version == old_version) {
        known_files.record_version(relative_path, FileVersion::from_content(&new_content));
    }
    Ok(format!("Edited {path}"))
}
