//! Finds the directories that contain agent files and workflows, and the files in them.
//!
//! A *companion* of an agent directory is its `skills`, `extensions` or `workflows` directory.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use sa_os::environment::get_home_directory;
use sa_os::fs::canonicalize_or_keep;
use walkdir::{DirEntry, WalkDir};

use crate::directories::{
    get_claude_directory, get_codex_directory, get_opencode_directory, get_pi_agent_directory,
    get_user_agent_directory,
};

/// The project's agent directory with the highest precedence, which `sa-agents new` writes to.
pub const PROJECT_AGENT_DIRECTORY: &str = ".sa/agents";
/// Relative to the project root, lowest precedence first.
const PROJECT_AGENT_DIRECTORIES: [&str; 9] = [
    GITHUB_AGENT_DIRECTORY,
    ".gemini/agents",
    ".opencode/agent",
    ".opencode/agents",
    CODEX_AGENT_DIRECTORY,
    ".claude/agents",
    ".agents",
    ".pi/agents",
    PROJECT_AGENT_DIRECTORY,
];
/// Its `workflows` sibling belongs to GitHub Actions.
const GITHUB_AGENT_DIRECTORY: &str = ".github/agents";
const CODEX_AGENT_DIRECTORY: &str = ".codex/agents";

/// Ends the walk of a directory that has a symlink to a very large tree.
const MAX_ENTRY_COUNT: usize = 100_000;
/// walkdir has no default limit. It uses two descriptors per level when it follows symlinks.
const MAX_OPEN_DESCRIPTOR_COUNT: usize = 20;

/// Who controls the files of a [`SearchDirectory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    User,
    /// The files come with a checkout, and are not trusted by default.
    Project,
}

/// A directory that is searched for agent files or skills. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchDirectory {
    pub path: PathBuf,
    pub scope: Scope,
}

/// A saved workflow. `name` is the stem of `path`.
pub struct WorkflowFile {
    pub name: String,
    pub path: PathBuf,
}

/// Why the agent files in a directory cannot all be listed.
#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error("{} has more than {MAX_ENTRY_COUNT} entries; keep only agent files in it", path.display())]
    TooManyEntries { path: PathBuf },
    #[error("cannot list {}: permission denied; make the directory readable", path.display())]
    PermissionDenied { path: PathBuf },
}

impl SearchDirectory {
    /// Lists the saved workflows in the `workflows` companion, sorted by path.
    pub fn list_workflows(&self) -> Vec<WorkflowFile> {
        let Some(Ok(entries)) = find_workflow_directory(&self.path).map(fs::read_dir) else {
            return Vec::new();
        };

        let mut workflows = Vec::new();
        for entry in entries.flatten() {
            let path = entry.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            // A dangling symlink is listed, so that using its name fails with the read error.
            if is_workflow_path(&path) && !is_hidden(&name) && !path.is_dir() {
                workflows.push(WorkflowFile { name, path });
            }
        }
        workflows.sort_by(|left, right| left.path.cmp(&right.path));
        workflows
    }
}

/// Lists the agent directories of the user and of the project that contains `working_directory`,
/// lowest precedence first.
pub fn list_agent_directories(working_directory: &Path) -> Vec<SearchDirectory> {
    let marks_project = |agent_directory: &Path| {
        is_project_marker(agent_directory)
            || find_workflow_directory(agent_directory).is_some_and(|path| is_project_marker(&path))
    };

    let mut directories = Vec::new();
    for path in list_user_directories() {
        directories.push(SearchDirectory { path, scope: Scope::User });
    }

    for root in list_project_root_candidates(working_directory) {
        let paths = PROJECT_AGENT_DIRECTORIES.map(|relative_path| root.join(relative_path));
        if !paths.iter().any(|path| marks_project(path)) {
            continue;
        }
        for path in paths {
            if directories.iter().all(|directory| directory.path != path) {
                directories.push(SearchDirectory { path, scope: Scope::Project });
            }
        }
        break;
    }
    directories
}

/// Lists the user's agent directories, lowest precedence first.
pub(crate) fn list_user_directories() -> Vec<PathBuf> {
    let mut directories = Vec::new();
    if let Some(home) = get_home_directory() {
        directories.push(home.join(".copilot/agents"));
        directories.push(home.join(".gemini/agents"));
        if let Some(directory) = get_opencode_directory() {
            directories.extend(["agent", "agents"].map(|name| directory.join(name)));
        }
        directories.push(get_codex_directory().join("agents"));
        directories.push(get_claude_directory().join("agents"));
        directories.push(home.join(".agents"));
    }
    directories.extend(get_pi_agent_directory().map(|directory| directory.join("agents")));
    directories.extend(get_user_agent_directory());
    directories
}

/// Lists the agent directories of the project at `root`, lowest precedence first.
pub(crate) fn list_project_directories(root: &Path) -> Vec<PathBuf> {
    PROJECT_AGENT_DIRECTORIES.iter().map(|relative_path| root.join(relative_path)).collect()
}

/// Lists the canonical `working_directory` and its ancestors, nearest first. The list ends before
/// the home directory, which is never a project root.
pub fn list_project_root_candidates(working_directory: &Path) -> Vec<PathBuf> {
    let home = get_home_directory().map(|home| canonicalize_or_keep(&home));
    canonicalize_or_keep(working_directory)
        .ancestors()
        .take_while(|ancestor| Some(*ancestor) != home.as_deref())
        .map(Path::to_owned)
        .collect()
}

/// Returns whether `directory` is non-empty or unreadable. An empty directory does not mark a
/// project, because Codex's sandbox creates `.agents` in every writable directory.
fn is_project_marker(directory: &Path) -> bool {
    match directory.read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => directory.is_dir(),
    }
}

/// Returns the root of the project, if `path` is in one of a project's agent directories.
pub(crate) fn find_project_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|root| {
        PROJECT_AGENT_DIRECTORIES.iter().any(|directory| path.starts_with(root.join(directory)))
    })
}

/// Returns the companion `name`, which is inside `.agents` and a sibling of any other directory.
pub(crate) fn get_companion_path(agent_directory: &Path, name: &str) -> PathBuf {
    if agent_directory.ends_with(".agents") {
        agent_directory.join(name)
    } else {
        agent_directory.with_file_name(name)
    }
}

fn find_workflow_directory(agent_directory: &Path) -> Option<PathBuf> {
    if agent_directory.ends_with(GITHUB_AGENT_DIRECTORY) {
        return None;
    }
    Some(get_companion_path(agent_directory, "workflows"))
}

/// Lists the files at any depth of the search directory `directory` that may be agent files, sorted by path.
pub fn list_agent_files(directory: &Path) -> Result<Vec<PathBuf>, DiscoveryError> {
    let is_codex_directory = directory.ends_with(CODEX_AGENT_DIRECTORY)
        || directory == get_codex_directory().join("agents");
    list_files(directory, if is_codex_directory { is_toml_path } else { is_markdown_path })
}

/// Like [`list_agent_files`], for any directory. Lists both Markdown and TOML files.
pub fn list_files_of_any_format(directory: &Path) -> Result<Vec<PathBuf>, DiscoveryError> {
    list_files(directory, |path| is_markdown_path(path) || is_toml_path(path))
}

fn list_files(
    directory: &Path,
    has_agent_extension: fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, DiscoveryError> {
    let walk = build_walk(directory).min_depth(1).into_iter();
    let entries = walk.filter_entry(|entry| !is_excluded(entry, directory));

    let mut files = Vec::new();
    for (index, entry) in entries.enumerate() {
        if index == MAX_ENTRY_COUNT {
            return Err(DiscoveryError::TooManyEntries { path: directory.to_owned() });
        }
        match entry {
            Ok(entry) if entry.file_type().is_file() && has_agent_extension(entry.path()) => {
                files.push(entry.into_path());
            }
            Ok(_) => {}
            Err(error) => {
                let Some(path) = error.path() else { continue };
                let error_kind = error.io_error().map(io::Error::kind);
                if has_agent_extension(path) {
                    // A dangling symlink is listed, so that using its name fails with the read error.
                    files.push(path.to_owned());
                } else if error_kind == Some(io::ErrorKind::PermissionDenied) && path.is_dir() {
                    // The directory may contain a file that overrides the requested agent.
                    return Err(DiscoveryError::PermissionDenied { path: path.to_owned() });
                }
            }
        }
    }
    files.sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    Ok(files)
}

/// Builds a walk of `root` that follows symlinks and keeps a bounded number of descriptors open.
pub(crate) fn build_walk(root: &Path) -> WalkDir {
    WalkDir::new(root).follow_links(true).max_open(MAX_OPEN_DESCRIPTOR_COUNT)
}

/// Returns whether `-a` interprets `reference` as a file path rather than a name.
pub fn is_agent_path(reference: &str) -> bool {
    reference.contains('/')
        || is_markdown_path(reference.as_ref())
        || is_toml_path(reference.as_ref())
}

/// Returns whether `path` has the extension of a workflow script.
pub fn is_workflow_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "js" || extension == "mjs")
}

pub(crate) fn is_markdown_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

pub(crate) fn is_toml_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// Editors and archivers create hidden copies of files, such as `._a.md`.
fn is_hidden(file_name: &str) -> bool {
    file_name.starts_with('.')
}

fn is_excluded(entry: &DirEntry, root: &Path) -> bool {
    let file_name = entry.file_name().to_string_lossy();
    match &*file_name {
        ".git" | "node_modules" | "SKILL.md" => true,
        "skills" | "workflows" => entry.depth() == 1 && root.ends_with(".agents"),
        _ if file_name.ends_with(".chain.md") => true,
        _ => is_hidden(&file_name) && !entry.file_type().is_dir(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn companion_is_inside_only_dot_agents() {
        let get_skills_path = |directory| get_companion_path(Path::new(directory), "skills");
        assert_eq!(get_skills_path("/p/.agents"), Path::new("/p/.agents/skills"));
        assert_eq!(get_skills_path("/p/.pi/agents"), Path::new("/p/.pi/skills"));
    }

    #[test]
    fn find_project_root_requires_agent_directory() {
        assert_eq!(find_project_root(Path::new("/p/.sa/agents/team/a.md")), Some(Path::new("/p")));
        assert_eq!(find_project_root(Path::new("/p/docs/a.md")), None);
    }
}
