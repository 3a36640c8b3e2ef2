//! Suggests existing files in place of a path that does not exist.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::tools::error::ToolError;
use crate::tools::walk::build_walker;
use crate::tools::workspace::{PathError, Workspace};

const MAX_SUGGESTION_COUNT: usize = 3;
/// Bounds the time that a failed call takes in a large tree.
const MAX_VISITED_ENTRY_COUNT: usize = 20_000;
/// A similar name may differ by one edit per this many bytes.
const BYTES_PER_EDIT: usize = 5;

/// Fails if `canonical_path`, the resolved form of `path`, is missing. The error lists similar files.
pub fn check_file_exists(
    canonical_path: &Path,
    path: &str,
    workspace: &Workspace,
) -> Result<(), ToolError> {
    let Err(source) = canonical_path.metadata() else { return Ok(()) };
    let error = PathError::Inaccessible { path: path.into(), source };

    let similar_paths = find_similar_paths(canonical_path, workspace);
    if similar_paths.is_empty() {
        return Err(error.into());
    }
    Err(ToolError::SimilarFilesExist { source: error, similar_paths })
}

/// Returns the files whose name resembles that of `missing_path`, ordered by the distance of the whole path.
fn find_similar_paths(missing_path: &Path, workspace: &Workspace) -> Vec<String> {
    let format_path = |path| workspace.to_relative_path(path).to_string_lossy();
    let requested_path = format_path(missing_path);

    let candidates: Vec<PathBuf> = list_candidates(missing_path, workspace)
        .filter(|path| has_similar_name(path, missing_path) && path.is_file())
        .collect();
    let mut ranked_paths = BTreeSet::new();
    for candidate in &candidates {
        let path = format_path(candidate);
        ranked_paths.insert((strsim::osa_distance(&path, &requested_path), path));
    }
    ranked_paths.into_iter().take(MAX_SUGGESTION_COUNT).map(|(_, path)| path.into_owned()).collect()
}

/// Lists the siblings of `missing_path`, which may be ignored files, then the working directory.
fn list_candidates(missing_path: &Path, workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
    let directory = missing_path.parent().filter(|parent| workspace.is_readable(parent));
    let siblings = directory.and_then(|directory| directory.read_dir().ok()).into_iter().flatten();
    let sibling_paths = siblings.flatten().map(|entry| entry.path());

    let entries = build_walker(workspace.get_working_directory(), workspace).build();
    let tree_paths = entries.flatten().map(ignore::DirEntry::into_path);
    sibling_paths.chain(tree_paths).take(MAX_VISITED_ENTRY_COUNT)
}

/// Returns whether the file names differ only in case, in their extension or by a few characters.
fn has_similar_name(path: &Path, missing_path: &Path) -> bool {
    if path.file_stem() == missing_path.file_stem() {
        return true;
    }

    let get_name =
        |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = get_name(path);
    let missing_name = get_name(missing_path);
    let max_distance = missing_name.len() / BYTES_PER_EDIT;
    name.len().abs_diff(missing_name.len()) <= max_distance
        && strsim::osa_distance(&name, &missing_name) <= max_distance
}
