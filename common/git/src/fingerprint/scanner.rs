//! Lists the files and checkouts below a directory that a fingerprint covers.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sa_os::checkout::is_checkout_root;
use sa_sandbox_core::{CommandConfinement, SandboxPolicy, is_supported};

use crate::command::{GitContext, check_output};
use crate::error::{GitError, Result};
use crate::fingerprint::status::{
    INDEX_FLAG_ARGUMENTS, STATUS_ARGUMENTS, parse_hidden_paths, parse_status,
};
use crate::git_directory::find_git_directory;
use crate::snapshot::FilterCommandRunner;

/// The limit for files outside git, where no ignore rule excludes caches and build products.
const MAX_PLAIN_FILE_COUNT: usize = 100_000;

pub(super) struct CheckoutHead {
    pub root: PathBuf,
    pub commit: String,
}

pub(super) struct FileScanner<'a> {
    run_git: FilterCommandRunner<'a>,
    is_excluded: &'a dyn Fn(&Path) -> bool,
    pub heads: Vec<CheckoutHead>,
    pub file_paths: Vec<PathBuf>,
}

impl<'a> FileScanner<'a> {
    pub fn new(run_git: FilterCommandRunner<'a>, is_excluded: &'a dyn Fn(&Path) -> bool) -> Self {
        Self { run_git, is_excluded, heads: Vec::new(), file_paths: Vec::new() }
    }

    /// Lists every file below `root`, and only the changed ones in each checkout.
    pub fn scan_directory(&mut self, root: &Path) -> Result<()> {
        let mut plain_file_count = 0;
        let mut pending_directories = vec![root.to_owned()];
        while let Some(directory) = pending_directories.pop() {
            if is_checkout_root(&directory) {
                self.scan_checkout(&directory)?;
                continue;
            }

            let entries = match fs::read_dir(&directory) {
                Ok(entries) => entries,
                Err(error) if is_inaccessible(&error) => continue,
                Err(error) => return Err(GitError::wrap_io("list", &directory)(error)),
            };
            for entry in entries {
                let entry = entry.map_err(GitError::wrap_io("list", &directory))?;
                let path = entry.path();
                if (self.is_excluded)(&path) {
                    continue;
                }
                if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                    pending_directories.push(path);
                } else {
                    self.file_paths.push(path);
                    plain_file_count += 1;
                }
            }

            if plain_file_count > MAX_PLAIN_FILE_COUNT {
                let directory = root.to_owned();
                return Err(GitError::TooManyFiles { directory, max_count: MAX_PLAIN_FILE_COUNT });
            }
        }
        Ok(())
    }

    /// Whether the checkout that contains `directory` ignores it.
    pub fn is_ignored(&mut self, directory: &Path) -> bool {
        let context = GitContext::new(directory).without_transports();
        self.run_command(&context, "check-ignore", &["--quiet", "."]).is_ok()
    }

    fn scan_checkout(&mut self, root: &Path) -> Result<()> {
        let context = create_confined_context(root)?;
        let status_listing = self.run_command(&context, "status", &STATUS_ARGUMENTS)?;
        let status = parse_status(&status_listing);
        self.heads.push(CheckoutHead { root: root.to_owned(), commit: status.head });
        let mut paths: Vec<PathBuf> = status.paths.iter().map(|path| root.join(path)).collect();

        let index_listing = self.run_command(&context, "ls-files", &INDEX_FLAG_ARGUMENTS)?;
        let hidden_paths = parse_hidden_paths(&index_listing).map(|path| root.join(path));
        // A missing one is outside the sparse checkout.
        paths.extend(hidden_paths.filter(|path| path.symlink_metadata().is_ok()));

        for path in paths {
            if (self.is_excluded)(&path) {
                continue;
            }
            // A submodule or a nested repository is listed as one entry.
            if !path.is_symlink() && is_checkout_root(&path) {
                self.scan_checkout(&path)?;
            } else {
                self.file_paths.push(path);
            }
        }
        Ok(())
    }

    fn run_command(
        &mut self,
        context: &GitContext,
        subcommand: &'static str,
        arguments: &[&str],
    ) -> Result<Vec<u8>> {
        let command = context.build_command(subcommand, arguments);
        check_output(subcommand, (self.run_git)(&command))
    }
}

/// An agent may have created the checkout at `root`, or edited its filters, which `git status` runs. They get no
/// network and no credentials, and can write only git-lfs's objects.
fn create_confined_context(root: &Path) -> Result<GitContext> {
    if !is_supported() {
        return Ok(GitContext::new(root));
    }
    let mut policy = SandboxPolicy { readable_paths: vec!["/".into()], ..SandboxPolicy::default() };
    if let Some(git_directory) = find_git_directory(root) {
        let is_linked_worktree = git_directory.join("commondir").exists();
        policy.add_lfs_store(&git_directory.join(if is_linked_worktree { "../.." } else { "." }));
    }
    let confinement = CommandConfinement::from_policy(policy)?;
    Ok(GitContext::new(root).with_confinement(Some(Arc::new(confinement))))
}

/// A run cannot read such a directory either.
fn is_inaccessible(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound)
}
