//! Records the files that an agent's tools write, so that the patch has them even if git ignores them.

use std::path::{Path, PathBuf};

use sa_runner::file_tools::list_written_paths;

use super::handle;
use crate::supervisor::context::AttemptContext;
use crate::supervisor::error::{AttemptResult, WorktreeError};

/// `arguments` are those of a call of the tool `tool_name` that is starting.
pub fn record_written_files(
    context: &AttemptContext,
    tool_name: &str,
    arguments: &str,
) -> AttemptResult<()> {
    let Some(worktree) = handle::find_worktree(context) else { return Ok(()) };
    let root = resolve_links(worktree.get_root());
    for path in list_written_paths(tool_name, arguments) {
        let path = resolve_links(&context.environment.get_working_directory().join(path));
        if let Ok(relative_path) = path.strip_prefix(&root) {
            worktree
                .get_run_repository()
                .add_written_path(relative_path)
                .map_err(WorktreeError::Git)?;
        }
    }
    Ok(())
}

/// Canonicalizes the part of `path` that exists.
fn resolve_links(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(resolved) = ancestor.canonicalize() {
            return resolved
                .components()
                .chain(path.components().skip(ancestor.components().count()))
                .collect();
        }
    }
    path.to_owned()
}
