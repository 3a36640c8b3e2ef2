//! The limits that apply to both instruction files and skills.

use std::io;
use std::path::{Path, PathBuf};

use crate::text_file::ReadError;

pub(super) const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ProjectFileError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("cannot resolve {}: {source}", path.display())]
    ResolvePath { path: PathBuf, source: io::Error },
    #[error("no skill found at {}; specify a SKILL.md or its directory", path.display())]
    SkillNotFound { path: PathBuf },
    #[error("{} resolves to a path outside the project {}", path.display(), project_root.display())]
    OutsideProject { path: PathBuf, project_root: PathBuf },
}

impl ProjectFileError {
    pub fn is_outside_project(&self) -> bool {
        matches!(self, Self::OutsideProject { .. })
    }
}

pub(super) fn canonicalize_path(path: &Path) -> Result<PathBuf, ProjectFileError> {
    path.canonicalize()
        .map_err(|source| ProjectFileError::ResolvePath { path: path.into(), source })
}

/// Returns the canonical form of `path`, if that is under `project_root` and not in `.git`, whose config can contain
/// a token. Otherwise a symlink or an import in a checkout could send a private file to the provider.
pub(super) fn resolve_inside_project(
    path: &Path,
    project_root: &Path,
) -> Result<PathBuf, ProjectFileError> {
    let canonical_path = canonicalize_path(path)?;
    if let Ok(relative_path) = canonical_path.strip_prefix(project_root)
        && relative_path.iter().all(|component| component != ".git")
    {
        return Ok(canonical_path);
    }
    Err(ProjectFileError::OutsideProject { path: path.into(), project_root: project_root.into() })
}

/// Returns `path` relative to `working_directory` if both are under `project_root`, and otherwise unchanged. The
/// prompt is then identical in every worktree, which the provider's cache requires.
pub(super) fn to_prompt_path(
    path: &Path,
    working_directory: &Path,
    project_root: &Path,
) -> PathBuf {
    let mut prefix = PathBuf::new();
    for directory in working_directory.ancestors() {
        if let Ok(relative_path) = path.strip_prefix(directory) {
            return prefix.join(relative_path);
        }
        if directory == project_root {
            break;
        }
        prefix.push("..");
    }
    path.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompt_path_is_relative_only_inside_project() {
        for (path, expected) in
            [("/p/sub/a", "a"), ("/p/.claude/a", "../.claude/a"), ("/home/a", "/home/a")]
        {
            let prompt_path = to_prompt_path(path.as_ref(), "/p/sub".as_ref(), "/p".as_ref());
            assert_eq!(prompt_path, Path::new(expected));
        }
    }
}
