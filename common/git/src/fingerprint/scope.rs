//! The directories that a fingerprint covers, and the names of its entries.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sa_os::checkout::find_checkout_root;
use sa_os::fs::TEMP_FILE_PREFIX;
use sa_os::parallel;

use crate::command::GitContext;
use crate::error::Result;
use crate::fingerprint::file_digest::compute_file_digest;
use crate::fingerprint::scanner::FileScanner;
use crate::snapshot::FilterCommandRunner;

/// Git tracks no file with this path, so it cannot collide with another entry.
const HEAD_ENTRY: &str = ".git/HEAD";
/// The length of the random part of a temporary file's name.
const TEMP_SUFFIX_BYTES: usize = 6;
/// Hashing fewer files takes less time than starting threads.
const MIN_PARALLEL_FILE_COUNT: usize = 200;

/// Equal scopes have equal fingerprints, so the working directories in one checkout share a scope.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FingerprintScope {
    /// The root of the working directory's checkout, or else that directory itself.
    root: PathBuf,
    is_checkout: bool,
    extra_directories: Vec<PathBuf>,
    store_directory: PathBuf,
}

impl FingerprintScope {
    /// `working_directory` and `extra_directories` must be canonical. The files in `store_directory` are excluded.
    pub fn new(
        working_directory: &Path,
        extra_directories: &[PathBuf],
        store_directory: &Path,
    ) -> Self {
        let checkout_root = find_checkout_root(working_directory);
        Self {
            root: checkout_root.unwrap_or(working_directory).to_owned(),
            is_checkout: checkout_root.is_some(),
            extra_directories: extra_directories.to_vec(),
            store_directory: store_directory.canonicalize().unwrap_or(store_directory.to_owned()),
        }
    }

    /// Returns `None` if the working directory is outside git.
    pub fn get_checkout_root(&self) -> Option<&Path> {
        self.is_checkout.then_some(&self.root)
    }

    /// Returns the name that `path` has, or would have, in a fingerprint.
    pub fn format_entry_name(&self, path: &Path) -> String {
        let name = path.strip_prefix(&self.root).unwrap_or(path);
        match name.to_str() {
            Some(text) => text.to_owned(),
            None => name.as_os_str().as_bytes().escape_ascii().to_string(),
        }
    }

    /// The inverse of [`Self::format_entry_name`], for a path that is UTF-8.
    pub fn get_entry_path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Whether the entry `name` has the commit of a checkout instead of the digest of a file.
    pub fn is_head_entry(&self, name: &str) -> bool {
        Path::new(name).ends_with(HEAD_ENTRY)
    }

    /// Whether a fingerprint could have an entry for `path`.
    pub fn covers_path(&self, path: &Path) -> bool {
        let covers_in = |directory: &PathBuf| {
            path.starts_with(find_checkout_root(directory).unwrap_or(directory))
        };
        path.starts_with(&self.root) || self.extra_directories.iter().any(covers_in)
    }

    /// Returns the fingerprint without the entries in `excluded_names`.
    pub fn compute_fingerprint(
        &self,
        excluded_names: &BTreeSet<String>,
        run_git: FilterCommandRunner,
    ) -> Result<BTreeMap<String, String>> {
        let is_excluded = |path: &Path| {
            self.is_internal_file(path) || excluded_names.contains(&self.format_entry_name(path))
        };
        let mut scanner = FileScanner::new(run_git, &is_excluded);
        let mut roots = BTreeSet::from([self.root.as_path()]);
        for directory in &self.extra_directories {
            match find_checkout_root(directory) {
                Some(root) if root == directory || !scanner.is_ignored(directory) => {
                    roots.insert(root)
                }
                _ => roots.insert(directory),
            };
        }
        for root in roots {
            scanner.scan_directory(root)?;
        }

        let digests =
            parallel::map_on_cores(MIN_PARALLEL_FILE_COUNT, &scanner.file_paths, |path| {
                compute_file_digest(path)
            });
        let mut fingerprint = BTreeMap::new();
        for (path, digest) in scanner.file_paths.iter().zip(digests) {
            fingerprint.insert(self.format_entry_name(path), digest);
        }
        for head in scanner.heads {
            fingerprint.insert(self.format_entry_name(&head.root.join(HEAD_ENTRY)), head.commit);
        }
        Ok(fingerprint)
    }

    /// Whether the entry `name` still has the content that `digest` identifies. Unlike a comparison of
    /// fingerprints, this is also true after the file has been committed, or after HEAD has advanced.
    pub fn has_content(&self, name: &str, digest: &str) -> bool {
        let path = self.get_entry_path(name);
        if self.is_head_entry(name)
            && let Some(checkout_root) = path.ancestors().nth(2)
        {
            let arguments = ["--is-ancestor", "--end-of-options", digest, "HEAD"];
            return GitContext::new(checkout_root)
                .without_transports()
                .run_command("merge-base", &arguments)
                .is_ok();
        }
        compute_file_digest(&path) == digest
    }

    /// Whether sa itself writes `path` while runs are live.
    fn is_internal_file(&self, path: &Path) -> bool {
        // A worktree is inside the store, and a store may share its directory with the user's files.
        let is_in_store = path.starts_with(&self.store_directory)
            && !self.root.starts_with(&self.store_directory);
        let file_name = path.file_name().unwrap_or_default().as_bytes();
        let temp_suffix = file_name.strip_prefix(TEMP_FILE_PREFIX.as_bytes());
        is_in_store || temp_suffix.is_some_and(|suffix| suffix.len() == TEMP_SUFFIX_BYTES)
    }
}
