//! The `ls` tool, which lists a directory.

use std::io;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::tools::error::ToolError;
use crate::tools::page::{OFFSET_DESCRIPTION, ResultPage, describe_limit};
use crate::tools::workspace::Workspace;

const DEFAULT_ENTRY_LIMIT: usize = 500;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "List a directory, by default the working one. Directories end in /.")]
pub struct LsArguments {
    path: Option<String>,
    #[schemars(description = describe_limit(DEFAULT_ENTRY_LIMIT))]
    limit: Option<usize>,
    #[schemars(description = OFFSET_DESCRIPTION)]
    offset: Option<usize>,
}

pub fn list_directory(arguments: LsArguments, workspace: &Workspace) -> Result<String, ToolError> {
    let page = ResultPage::new(arguments.offset, arguments.limit.unwrap_or(DEFAULT_ENTRY_LIMIT))?;
    let path = arguments.path.as_deref().unwrap_or(".");
    let names = read_sorted_names(&workspace.resolve_readable_path(path)?)
        .map_err(|source| ToolError::List { path: path.to_owned(), source })?;
    Ok(page.format_results(names, workspace.get_max_result_bytes()))
}

fn read_sorted_names(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        let suffix = if entry.file_type()?.is_dir() { "/" } else { "" };
        names.push(format!("{}{suffix}", entry.file_name().display()));
    }
    names.sort_unstable();
    Ok(names)
}
