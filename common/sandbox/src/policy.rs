//! What the commands in a sandbox may access.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const LFS_STORE_NAME: &str = "lfs";

/// The granted and hidden paths are canonical, so a symlink in one has been planted since. Of several paths that contain a file, the
/// longest decides whether it is hidden.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SandboxPolicy {
    pub writable_paths: Vec<PathBuf>,
    pub readable_paths: Vec<PathBuf>,
    /// The exceptions to the two lists above.
    pub hidden_paths: Vec<PathBuf>,
    /// The paths with symlinks by which commands find granted files. They grant nothing.
    pub aliases: Vec<PathBuf>,
    /// The writable directories whose `.git` is not the user's, and so needs no protection.
    pub private_checkouts: Vec<PathBuf>,
    /// The git directories of the user's repository. They grant nothing.
    pub git_directories: Vec<PathBuf>,
    /// Globs for the credentials that stay in the environment.
    pub allowed_variables: Vec<String>,
    /// The variables that are credentials whatever their names.
    pub secret_variables: Vec<String>,
    /// Patterns of the form `HOST[:PORT]`.
    pub allowed_hosts: Vec<String>,
}

impl SandboxPolicy {
    /// Does nothing if `path` does not exist.
    pub fn add_writable_path(&mut self, path: impl AsRef<Path>) {
        let canonical_path = self.resolve_alias(path.as_ref());
        add_unique_path(&mut self.writable_paths, canonical_path);
    }

    /// Does nothing if `path` does not exist.
    pub fn add_readable_path(&mut self, path: impl AsRef<Path>) {
        let canonical_path = self.resolve_alias(path.as_ref());
        add_unique_path(&mut self.readable_paths, canonical_path);
    }

    /// Does nothing if `path` does not exist.
    pub fn add_hidden_path(&mut self, path: impl AsRef<Path>) {
        add_unique_path(&mut self.hidden_paths, resolve_path(path.as_ref()));
    }

    /// Does nothing if `path` does not exist.
    pub fn add_git_directory(&mut self, path: &Path) {
        add_unique_path(&mut self.git_directories, resolve_path(path));
    }

    /// Returns the canonical form of `path`, and keeps `path` valid where mounts would hide its symlinks.
    pub fn resolve_alias(&mut self, path: &Path) -> Option<PathBuf> {
        let canonical_path = resolve_path(path)?;
        if canonical_path != path && path.is_absolute() && path.to_str().is_some() {
            self.aliases.push(path.to_owned());
        }
        Some(canonical_path)
    }

    /// Lets git-lfs store objects in `git_directory`, if that has a store for them.
    pub fn add_lfs_store(&mut self, git_directory: &Path) {
        let path = git_directory.join(LFS_STORE_NAME);
        if !path.is_symlink() {
            self.add_writable_path(path);
        }
    }

    /// Returns this policy with read access in place of write access.
    pub fn into_read_only(mut self) -> Self {
        self.readable_paths.append(&mut self.writable_paths);
        self
    }

    pub fn is_writable(&self, canonical_path: &Path) -> bool {
        self.is_granted_by(&self.writable_paths, canonical_path)
    }

    pub fn is_readable(&self, canonical_path: &Path) -> bool {
        self.is_writable(canonical_path) || self.is_granted_by(&self.readable_paths, canonical_path)
    }

    fn is_granted_by(&self, granted_paths: &[PathBuf], path: &Path) -> bool {
        let Some(granted_path) = find_enclosing_path(granted_paths, path) else { return false };
        find_enclosing_path(&self.hidden_paths, path)
            .is_none_or(|hidden_path| granted_path.starts_with(hidden_path))
    }

    /// Returns the hidden paths that a grant of one of their ancestors would expose.
    pub fn list_exposed_paths(&self) -> Vec<&Path> {
        let mut paths = Vec::new();
        for path in &self.hidden_paths {
            if !self.is_readable(path)
                && path.parent().is_some_and(|parent| self.is_readable(parent))
            {
                paths.push(path.as_path());
            }
        }
        paths
    }

    /// Returns the `.git` entries of the user in the writable directories.
    pub(crate) fn list_git_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for directory in &self.writable_paths {
            let path = directory.join(".git");
            if !self.private_checkouts.contains(directory) && path.symlink_metadata().is_ok() {
                paths.push(path);
            }
        }
        paths
    }

    /// Returns whether a git directory of the user is writable even if [`Self::list_git_paths`] are read-only.
    pub(crate) fn is_git_granted(&self) -> bool {
        let protected_paths = self.list_git_paths();
        for directory in &self.git_directories {
            let is_protected = find_enclosing_path(&protected_paths, directory).is_some();
            let lfs_path = directory.join(LFS_STORE_NAME);
            let is_granted_entry =
                |path: &PathBuf| path.starts_with(directory) && *path != lfs_path;
            if (self.is_writable(directory) && !is_protected)
                || self.writable_paths.iter().any(is_granted_entry)
            {
                return true;
            }
        }
        self.writable_paths.iter().any(|path| path.ends_with(".git"))
    }
}

/// Also returns `None` if the path is not UTF-8, because the policy is sent as JSON.
fn resolve_path(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|canonical_path| canonical_path.to_str().is_some())
}

fn add_unique_path(paths: &mut Vec<PathBuf>, path: Option<PathBuf>) {
    if let Some(path) = path
        && !paths.contains(&path)
    {
        paths.push(path);
    }
}

/// Returns the longest of `paths` that is `path` or one of its ancestors.
pub(crate) fn find_enclosing_path<'a>(paths: &'a [PathBuf], path: &Path) -> Option<&'a Path> {
    let enclosing_paths = paths.iter().filter(|candidate| path.starts_with(candidate));
    enclosing_paths.max_by_key(|candidate| candidate.as_os_str().len()).map(PathBuf::as_path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longest_enclosing_path_decides_access() {
        let policy = SandboxPolicy {
            writable_paths: vec!["/work".into(), "/work/store/tree".into()],
            readable_paths: vec!["/usr".into(), "/work/store/git".into()],
            hidden_paths: vec!["/work/store".into(), "/home".into()],
            ..SandboxPolicy::default()
        };

        assert!(policy.is_writable(Path::new("/work/file")));
        assert!(policy.is_writable(Path::new("/work/store/tree/file")));
        assert!(policy.is_readable(Path::new("/work/store/git/file")));
        assert!(!policy.is_writable(Path::new("/work/store/git/file")));
        assert!(!policy.is_readable(Path::new("/work/store/runs")));
        assert!(!policy.is_readable(Path::new("/workspace")));
        assert_eq!(policy.list_exposed_paths(), [Path::new("/work/store")]);
    }
}
