//! The `find` tool, which lists the paths that match a glob.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::tools::error::ToolError;
use crate::tools::page::{OFFSET_DESCRIPTION, ResultPage, describe_limit};
use crate::tools::walk::{SearchEntry, TreeSearch};
use crate::tools::workspace::Workspace;

const DEFAULT_PATH_LIMIT: usize = 500;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "Find files and directories by name, at any depth, except ignored ones.")]
pub struct FindArguments {
    #[schemars(description = "A glob, like *.rs or src/**/test_*.py")]
    pattern: String,
    #[schemars(description = "Where to look; by default the working directory")]
    path: Option<String>,
    #[schemars(description = describe_limit(DEFAULT_PATH_LIMIT))]
    limit: Option<usize>,
    #[schemars(description = OFFSET_DESCRIPTION)]
    offset: Option<usize>,
}

pub fn find_paths(arguments: FindArguments, workspace: &Workspace) -> Result<String, ToolError> {
    let page = ResultPage::new(arguments.offset, arguments.limit.unwrap_or(DEFAULT_PATH_LIMIT))?;
    let search =
        TreeSearch::new(workspace, arguments.path.as_deref(), Some(&arguments.pattern), page)?;

    let format_path = |entry: &SearchEntry| {
        let suffix = if entry.file_type.is_dir() { "/" } else { "" };
        Ok(vec![format!("{}{suffix}", workspace.to_relative_path(entry.path).display())])
    };
    Ok(search.collect_page(|| format_path))
}
