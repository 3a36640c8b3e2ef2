//! Writes private git directories, with copies of the user's settings.
//!
//! The files are written directly, because `git init` and `git clone` take longer and apply templates.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::command::quote_path;
use crate::config;
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::repository::Repository;

/// The entries of a git directory that affect a checkout or a commit. `git-crypt` and `crypt` have the keys and
/// scripts of the filters git-crypt and transcrypt.
const COPIED_ENTRIES: [&str; 5] =
    ["info/attributes", "info/exclude", "hooks", "git-crypt", "crypt"];
/// Each worktree of a repository has its own.
const SPARSE_PATTERNS_FILE: &str = "info/sparse-checkout";
/// Without it, git would look for the missing parents of a shallow clone's oldest commits.
const SHALLOW_FILE: &str = "shallow";

/// Returns the git directory that `root/.git` is or points to.
pub(crate) fn find_git_directory(root: &Path) -> Option<PathBuf> {
    let path = root.join(".git");
    if path.is_dir() {
        return Some(path);
    }
    let content = fs::read(path).ok()?;
    let target = content.strip_prefix(b"gitdir: ")?.trim_ascii_end();
    root.join(OsStr::from_bytes(target)).canonicalize().ok()
}

/// The settings that apply in the user's checkout.
pub(crate) struct CheckoutSettings {
    repository_path: PathBuf,
    /// Differs from `repository_path` in a linked worktree.
    checkout_git_directory: PathBuf,
    config: Vec<u8>,
}

impl CheckoutSettings {
    /// Reads the settings of `repository` itself if `checkout_root` is not one of its worktrees.
    pub fn read_settings(repository: &Repository, checkout_root: &Path) -> Result<Self> {
        let repository_path = repository.get_path().to_owned();
        let checkout_git_directory = match find_git_directory(checkout_root) {
            Some(directory) if directory.starts_with(repository_path.join("worktrees")) => {
                directory
            }
            _ => repository_path.clone(),
        };
        let checkout = Repository::new(&checkout_git_directory);
        let config = config::read_settings(checkout.get_context(), &repository_path)?;
        Ok(Self { repository_path, checkout_git_directory, config })
    }

    /// Creates `git_directory` with HEAD detached at `head`, or replaces its settings. It borrows the objects in
    /// `alternate`, which may be relative to its own object directory.
    pub fn write_git_directory(
        &self,
        git_directory: &Path,
        head: &CommitId,
        alternate: &Path,
    ) -> Result<()> {
        self.write_files(git_directory, head, alternate)
            .map_err(GitError::wrap_io("create the git directory", git_directory))
    }

    fn write_files(
        &self,
        git_directory: &Path,
        head: &CommitId,
        alternate: &Path,
    ) -> io::Result<()> {
        remove_copied_entries(git_directory)?;
        for name in ["info", "objects/info", "objects/pack", "refs"] {
            fs::create_dir_all(git_directory.join(name))?;
        }
        fs::write(git_directory.join("HEAD"), format!("{head}\n"))?;
        fs::write(
            git_directory.join("config"),
            [config::format_header(head).as_bytes(), &self.config].concat(),
        )?;

        // Libraries such as libgit2 do not read the quoted form.
        let is_quoted = alternate.as_os_str().as_bytes().contains(&b'\n');
        let mut line = if is_quoted { quote_path(alternate) } else { alternate.into() };
        line.push("\n");
        fs::write(git_directory.join("objects/info/alternates"), line.into_vec())?;

        for name in COPIED_ENTRIES.into_iter().chain([SHALLOW_FILE]) {
            let own_path = self.checkout_git_directory.join(name);
            let source = if own_path.exists() { own_path } else { self.repository_path.join(name) };
            copy_entry(&source, &git_directory.join(name))?;
        }
        let sparse_patterns_path = self.checkout_git_directory.join(SPARSE_PATTERNS_FILE);
        copy_entry(&sparse_patterns_path, &git_directory.join(SPARSE_PATTERNS_FILE))
    }
}

/// Deletes the user's settings, which may contain credentials, from a git directory that contains `commit`.
pub(crate) fn remove_settings(git_directory: &Path, commit: &CommitId) -> Result<()> {
    remove_copied_entries(git_directory)
        .and_then(|()| fs::write(git_directory.join("config"), config::format_header(commit)))
        .map_err(GitError::wrap_io("delete the settings in", git_directory))
}

fn remove_copied_entries(git_directory: &Path) -> io::Result<()> {
    for name in COPIED_ENTRIES.into_iter().chain([SPARSE_PATTERNS_FILE]) {
        let path = git_directory.join(name);
        match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path)?,
            Ok(_) => fs::remove_file(path)?,
            Err(_) => {}
        }
    }
    Ok(())
}

/// Copies the file or directory at `source`, if there is one.
fn copy_entry(source: &Path, destination: &Path) -> io::Result<()> {
    if !source.is_dir() {
        return match fs::copy(source, destination) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.map(|_| ()),
        };
    }

    fs::create_dir(destination)?;
    for entry in source.read_dir()? {
        let entry = entry?;
        let path = entry.path();
        let entry_destination = destination.join(entry.file_name());
        if entry.file_type()?.is_symlink() {
            // A hook that links to `../../scripts/check` then runs the worktree's copy.
            symlink(path.read_link()?, entry_destination)?;
        } else if path.extension() != Some(OsStr::new("sample")) {
            copy_entry(&path, &entry_destination)?;
        }
    }
    Ok(())
}
