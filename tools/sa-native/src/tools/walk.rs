//! Walks a directory tree in parallel for `grep` and `find`, and collects results in path order.

use std::collections::BTreeSet;
use std::fs::FileType;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, RwLock};

use ignore::{DirEntry, WalkBuilder, WalkState};
use sa_git::{GitError, list_tracked_ignored_files};
use sa_os::checkout::find_checkout_root;
use sa_os::environment;

use crate::tools::error::ToolError;
use crate::tools::glob_filter::GlobFilter;
use crate::tools::ordered_results::OrderedResults;
use crate::tools::page::ResultPage;
use crate::tools::workspace::Workspace;

const POISONED_LOCK: &str = "a search thread panicked";

#[derive(Debug, thiserror::Error)]
enum WalkError {
    #[error(transparent)]
    Traverse(#[from] ignore::Error),
    #[error("{}: {source}", path.display())]
    Visit { path: PathBuf, source: io::Error },
    #[error("the tracked files that .gitignore matches in {}: {source}", directory.display())]
    ListTrackedFiles { directory: PathBuf, source: GitError },
}

pub struct SearchEntry<'a> {
    pub path: &'a Path,
    /// The type of the entry itself, even if it is a symlink.
    pub file_type: FileType,
    pub is_search_root: bool,
}

/// Returns the results of one entry.
pub trait EntryVisitor: FnMut(&SearchEntry) -> io::Result<Vec<String>> + Send {}

impl<V: FnMut(&SearchEntry) -> io::Result<Vec<String>> + Send> EntryVisitor for V {}

/// Builds a walk of `root` that skips `.git`, the store and the paths that ignore files match.
pub fn build_walker(root: &Path, workspace: &Workspace) -> WalkBuilder {
    let store_directory = workspace.get_store_directory().map(Path::to_owned);
    let mut walker = WalkBuilder::new(root);
    // .gitignore files also apply outside a checkout. Inside one, those above its root must not.
    walker.require_git(find_checkout_root(root).is_some());
    // Without `HOME`, the walker calls `getpwuid`, which crashes a static build for an unknown uid.
    walker.git_global(environment::get_path(environment::HOME).is_some());
    walker.hidden(false).filter_entry(move |entry| {
        entry.file_name() != ".git" && Some(entry.path()) != store_directory.as_deref()
    });
    walker
}

pub struct TreeSearch<'a> {
    workspace: &'a Workspace,
    root: PathBuf,
    glob_filter: Option<GlobFilter<'a>>,
    page: ResultPage,
    results: RwLock<OrderedResults>,
    errors: Mutex<Vec<WalkError>>,
}

impl<'a> TreeSearch<'a> {
    /// Prepares a search of the entries that match `glob` under `path`, which defaults to `.`.
    pub fn new(
        workspace: &'a Workspace,
        path: Option<&str>,
        glob: Option<&str>,
        page: ResultPage,
    ) -> Result<Self, ToolError> {
        let root = workspace.resolve_readable_path(path.unwrap_or("."))?;
        let glob_filter = match glob {
            None | Some("") => None,
            Some(glob) => Some(GlobFilter::new(glob, workspace.get_working_directory())?),
        };
        let results = RwLock::new(OrderedResults::new(page.count_required_results()));
        Ok(Self { workspace, root, glob_filter, page, results, errors: Mutex::default() })
    }

    /// Visits the entries on all cores, with one visitor per thread, and formats a page of their
    /// results. The order is by path, so consecutive pages are consistent however threads are scheduled.
    pub fn collect_page<V: EntryVisitor>(self, create_visitor: impl Fn() -> V) -> String {
        let search = &self;
        build_walker(&self.root, self.workspace).build_parallel().run(|| {
            let mut visitor = create_visitor();
            Box::new(move |entry| {
                search.record_error(search.visit_walked_entry(entry, &mut visitor))
            })
        });
        self.format_page()
    }

    fn record_error(&self, result: Result<WalkState, WalkError>) -> WalkState {
        result.unwrap_or_else(|error| {
            self.errors.lock().expect(POISONED_LOCK).push(error);
            WalkState::Continue
        })
    }

    fn visit_walked_entry(
        &self,
        entry: Result<DirEntry, ignore::Error>,
        visitor: &mut impl EntryVisitor,
    ) -> Result<WalkState, WalkError> {
        let entry = entry?;
        let Some(file_type) = entry.file_type() else { return Ok(WalkState::Continue) };
        let path = entry.path();
        let is_search_root = entry.depth() == 0;
        let state = self.visit_entry(&SearchEntry { path, file_type, is_search_root }, visitor)?;

        if state == WalkState::Continue && file_type.is_dir() {
            // Below the root of the search, only a nested checkout has files that git has not listed yet.
            let has_unlisted_files = if is_search_root {
                path.ancestors().any(has_repository)
            } else {
                has_repository(path)
            };
            if has_unlisted_files {
                self.visit_tracked_ignored_paths(path, visitor)?;
            }
        }
        Ok(state)
    }

    /// Visits the paths under `directory` that the walk skips although git tracks them.
    fn visit_tracked_ignored_paths(
        &self,
        directory: &Path,
        visitor: &mut impl EntryVisitor,
    ) -> Result<(), WalkError> {
        let files = match list_tracked_ignored_files(directory) {
            Ok(files) => files,
            // The search does not require git to be installed.
            Err(GitError::Spawn(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(source) => {
                return Err(WalkError::ListTrackedFiles { directory: directory.into(), source });
            }
        };

        // In this order, a directory precedes its content. Only the content of a visited directory is
        // visited, so a symlink that has replaced a tracked directory is not followed.
        let relative_paths: BTreeSet<&Path> =
            files.iter().flat_map(|file| file.ancestors()).collect();
        let mut visited_directories = BTreeSet::from([Path::new("")]);
        for relative_path in relative_paths {
            let path = directory.join(relative_path);
            if relative_path.parent().is_some_and(|parent| visited_directories.contains(parent))
                && Some(path.as_path()) != self.workspace.get_store_directory()
                && let Ok(metadata) = path.symlink_metadata()
            {
                let entry = SearchEntry {
                    path: &path,
                    file_type: metadata.file_type(),
                    is_search_root: false,
                };
                let state = self.record_error(self.visit_entry(&entry, visitor));
                if state == WalkState::Continue && metadata.is_dir() {
                    visited_directories.insert(relative_path);
                }
            }
        }
        Ok(())
    }

    fn visit_entry(
        &self,
        entry: &SearchEntry,
        visitor: &mut impl EntryVisitor,
    ) -> Result<WalkState, WalkError> {
        let path = entry.path;
        if self.results.read().expect(POISONED_LOCK).is_past_limit(path) {
            return Ok(WalkState::Skip);
        }
        if entry.is_search_root && entry.file_type.is_dir() {
            return Ok(WalkState::Continue);
        }
        if let Some(filter) = &self.glob_filter
            && !filter.is_selected(path)
        {
            // A negated glob excludes a whole directory. Another glob may still match its contents.
            return Ok(if filter.is_negated { WalkState::Skip } else { WalkState::Continue });
        }

        let results =
            visitor(entry).map_err(|source| WalkError::Visit { path: path.into(), source })?;
        if !results.is_empty() {
            self.results.write().expect(POISONED_LOCK).insert_results(path.into(), results);
        }
        Ok(WalkState::Continue)
    }

    fn format_page(self) -> String {
        let results = self.results.into_inner().expect(POISONED_LOCK).into_results();
        let mut text = self.page.format_results(results, self.workspace.get_max_result_bytes());

        let errors = self.errors.into_inner().expect(POISONED_LOCK);
        if let Some(first_error) = errors.iter().map(WalkError::to_string).min() {
            text += &format!("\n[{} could not be searched, such as {first_error}]", errors.len());
        }
        text
    }
}

/// Git ignores a `.git` directory that has no HEAD.
fn has_repository(directory: &Path) -> bool {
    let git_path = directory.join(".git");
    git_path.metadata().is_ok_and(|metadata| metadata.is_file() || git_path.join("HEAD").exists())
}
