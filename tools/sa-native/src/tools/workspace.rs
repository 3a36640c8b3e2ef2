//! Confines the file tools to the allowed directories.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use sa_config::directories::resolve_path;
use sa_store::Store;

const MIN_RESULT_BYTES: usize = 2000;
const MAX_RESULT_BYTES: usize = 50_000;

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("cannot access {}: {source}", path.display())]
    Inaccessible { path: PathBuf, source: io::Error },
    #[error("{path}: outside the working directory, {}", working_directory.display())]
    OutsideWorkspace { path: String, working_directory: PathBuf },
    #[error("cannot write {path}: this tool does not modify files in .git")]
    GitMetadata { path: String },
}

/// All stored paths are canonical.
#[derive(Clone)]
pub struct Workspace {
    working_directory: PathBuf,
    extra_directories: Vec<PathBuf>,
    /// The `$TMPDIR` of a sandboxed shell. The prompt omits it, because its name differs between runs.
    temp_directory: Option<PathBuf>,
    read_only_roots: Vec<PathBuf>,
    /// The store contains the tasks and conversations of other runs, so searches skip it.
    store_directory: Option<PathBuf>,
    context_tokens: usize,
}

impl Workspace {
    pub fn new(extra_directories: &[PathBuf], context_tokens: usize) -> Result<Self, PathError> {
        let mut workspace = Self {
            working_directory: canonicalize_directory(Path::new("."))?,
            extra_directories: Vec::new(),
            temp_directory: None,
            read_only_roots: Vec::new(),
            store_directory: find_store_directory(),
            context_tokens,
        };
        for directory in extra_directories {
            workspace.extra_directories.push(canonicalize_directory(directory)?);
        }
        Ok(workspace)
    }

    pub fn get_working_directory(&self) -> &Path {
        &self.working_directory
    }

    pub fn get_extra_directories(&self) -> &[PathBuf] {
        &self.extra_directories
    }

    pub fn get_store_directory(&self) -> Option<&Path> {
        self.store_directory.as_deref()
    }

    pub fn set_temp_directory(&mut self, canonical_path: PathBuf) {
        self.temp_directory = Some(canonical_path);
    }

    pub fn add_read_only_root(&mut self, canonical_path: PathBuf) {
        self.read_only_roots.push(canonical_path);
    }

    pub fn set_context_tokens(&mut self, context_tokens: usize) {
        self.context_tokens = context_tokens;
    }

    /// Returns the size limit of one tool result. One byte per token of the context window is about
    /// a quarter of the window.
    pub fn get_max_result_bytes(&self) -> usize {
        self.context_tokens.clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES)
    }

    /// Returns the canonical form of `path`, if it exists and the model may read it.
    pub fn resolve_readable_path(&self, path: &str) -> Result<PathBuf, PathError> {
        let canonical_path = self.resolve_confined_path(path)?;
        if let Err(source) = canonical_path.metadata() {
            return Err(PathError::Inaccessible { path: path.into(), source });
        }
        Ok(canonical_path)
    }

    /// Returns the canonical form of `path`, if the model may create or modify it.
    pub fn resolve_writable_path(&self, path: &str) -> Result<PathBuf, PathError> {
        let canonical_path = self.resolve_confined_path(path)?;
        if !self.is_writable(&canonical_path) {
            return Err(self.build_outside_error(path));
        }
        // git executes commands from its hooks and config, which would bypass a grant without `bash`.
        let mut components = self.to_relative_path(&canonical_path).iter();
        if components.any(|component| component.eq_ignore_ascii_case(".git")) {
            return Err(PathError::GitMetadata { path: path.into() });
        }
        Ok(canonical_path)
    }

    /// Returns `canonical_path` relative to the working directory, or unchanged if it is outside.
    pub fn to_relative_path<'a>(&self, canonical_path: &'a Path) -> &'a Path {
        canonical_path.strip_prefix(&self.working_directory).unwrap_or(canonical_path)
    }

    /// Returns the canonical form of `path`, which need not exist, if the model may read it.
    pub fn resolve_confined_path(&self, path: &str) -> Result<PathBuf, PathError> {
        // `~` is expanded as in bash. Otherwise a write would create a directory named `~`.
        let absolute_path = resolve_path(Path::new(path), &self.working_directory);
        let canonical_path = canonicalize_existing_prefix(&absolute_path)
            .map_err(|source| PathError::Inaccessible { path: path.into(), source })?;

        if !self.is_readable(&canonical_path) {
            return Err(self.build_outside_error(path));
        }
        Ok(canonical_path)
    }

    pub fn is_readable(&self, canonical_path: &Path) -> bool {
        self.is_writable(canonical_path)
            || self.read_only_roots.iter().any(|root| self.is_granted_by(root, canonical_path))
    }

    fn is_writable(&self, canonical_path: &Path) -> bool {
        let mut roots = self.extra_directories.iter().chain(&self.temp_directory);
        self.is_granted_by(&self.working_directory, canonical_path)
            || roots.any(|root| self.is_granted_by(root, canonical_path))
    }

    /// A directory that contains the store does not grant it: a run's request has commands that sa executes.
    fn is_granted_by(&self, root: &Path, canonical_path: &Path) -> bool {
        let is_hidden = self.store_directory.as_ref().is_some_and(|store_directory| {
            canonical_path.starts_with(store_directory) && !root.starts_with(store_directory)
        });
        canonical_path.starts_with(root) && !is_hidden
    }

    fn build_outside_error(&self, path: &str) -> PathError {
        let working_directory = self.working_directory.clone();
        PathError::OutsideWorkspace { path: path.into(), working_directory }
    }
}

fn find_store_directory() -> Option<PathBuf> {
    Store::open_default().ok()?.get_root().canonicalize().ok()
}

fn canonicalize_directory(path: &Path) -> Result<PathBuf, PathError> {
    path.canonicalize().map_err(|source| PathError::Inaccessible { path: path.into(), source })
}

/// Canonicalizes the longest existing prefix of `absolute_path`, and appends the other components.
fn canonicalize_existing_prefix(absolute_path: &Path) -> io::Result<PathBuf> {
    let mut prefix = absolute_path;
    let mut missing_components = Vec::new();
    loop {
        let error = match prefix.canonicalize() {
            Ok(mut canonical_path) => {
                canonical_path.extend(missing_components.iter().rev());
                return Ok(canonical_path);
            }
            Err(error) => error,
        };

        // A dangling symlink also gives `NotFound`, but its target could be anywhere.
        if error.kind() == ErrorKind::NotFound
            && fs::read_link(prefix).is_err()
            && let Some(parent) = prefix.parent()
            && let Some(file_name) = prefix.file_name()
        {
            missing_components.push(file_name);
            prefix = parent;
        } else {
            return Err(error);
        }
    }
}
