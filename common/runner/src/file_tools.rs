//! Recognizes the calls of each runner's tools that write files.

use std::path::PathBuf;

use serde::Deserialize;

/// The tools of pi, the native runner and Claude Code that write one file.
const SINGLE_FILE_TOOLS: [&str; 6] =
    ["write", "edit", "Write", "Edit", "MultiEdit", "NotebookEdit"];
/// Codex's tool, whose arguments are a list of changes.
const PATCH_TOOL: &str = "apply_patch";

#[derive(Deserialize)]
struct FileArguments {
    #[serde(alias = "file_path", alias = "notebook_path")]
    path: PathBuf,
}

#[derive(Deserialize)]
struct FileChange {
    path: PathBuf,
    #[serde(default)]
    kind: ChangeKind,
}

#[derive(Default, Deserialize)]
struct ChangeKind {
    move_path: Option<PathBuf>,
}

/// Returns the files that a call of the tool `name` writes. A relative path starts at the working directory.
pub fn list_written_paths(name: &str, arguments: &str) -> Vec<PathBuf> {
    if name == PATCH_TOOL {
        let changes: Vec<FileChange> = serde_json::from_str(arguments).unwrap_or_default();
        return changes
            .into_iter()
            .map(|change| change.kind.move_path.unwrap_or(change.path))
            .collect();
    }
    if SINGLE_FILE_TOOLS.contains(&name)
        && let Ok(FileArguments { path }) = serde_json::from_str(arguments)
    {
        return vec![path];
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patch_lists_added_files_and_destinations_of_moves() {
        let changes = r#"[{"path": "/a", "kind": {"type": "add"}},
            {"path": "/b", "kind": {"type": "update", "move_path": "/c"}}]"#;
        assert_eq!(list_written_paths("apply_patch", changes), ["/a", "/c"].map(PathBuf::from));
    }

    #[test]
    fn reading_tool_and_malformed_arguments_list_no_path() {
        assert!(list_written_paths("read", r#"{"path": "a"}"#).is_empty());
        assert!(list_written_paths("write", r#"{"path": 1}"#).is_empty());
    }
}
