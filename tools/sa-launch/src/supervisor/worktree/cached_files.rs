//! Deletes the files of a reused worktree that could carry one run's work into another's build.
//!
//! A build tool that compares modification times notices a rewritten source file. It does not notice a deleted one,
//! or a changed makefile, so these invalidate the artifacts in the cache directories.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sa_git::{ChangeKind, ChangedFile};

use super::artifacts::{self, FileTimes};

const MAKEFILE_NAMES: [&str; 3] = ["GNUmakefile", "Makefile", "makefile"];
const MAKEFILE_EXTENSION: &str = "mk";

/// The files of a worktree with cache directories.
pub struct CachedFiles<'a> {
    root: &'a Path,
    cache_directories: Vec<PathBuf>,
    checkout_time: SystemTime,
}

impl<'a> CachedFiles<'a> {
    pub fn new(root: &'a Path, relative_directories: &[String], checkout_time: SystemTime) -> Self {
        let cache_directories =
            relative_directories.iter().map(|directory| root.join(directory)).collect();
        Self { root, cache_directories, checkout_time }
    }

    /// Deletes the git directory, every file outside the cache directories that was written after the checkout, and
    /// each cache directory that contains one of `changed_files`. Also deletes artifacts with a time in the future.
    pub fn remove_written_files(&self, changed_files: &[ChangedFile]) -> io::Result<()> {
        fs::remove_dir_all(self.root.join(".git"))?;
        self.remove_written_entries(self.root)?;

        for directory in self.list_cache_directories() {
            if changed_files.iter().any(|file| self.root.join(&file.path).starts_with(directory)) {
                fs::remove_dir_all(directory)?;
            }
        }
        let now = SystemTime::now();
        self.remove_artifacts(&|times| times.modified_at > now)
    }

    /// Deletes all artifacts if `changed_files` has a makefile, or a file whose change is `removing_kind`.
    pub fn invalidate_all_artifacts(
        &self,
        changed_files: &[ChangedFile],
        removing_kind: ChangeKind,
    ) -> io::Result<()> {
        if !has_undetectable_change(changed_files, removing_kind) {
            return Ok(());
        }
        self.remove_artifacts(&|_| true)
    }

    /// Deletes the artifacts from before the checkout if `changed_files` has a makefile or a deleted file.
    pub fn invalidate_inherited_artifacts(&self, changed_files: &[ChangedFile]) -> io::Result<()> {
        if !has_undetectable_change(changed_files, ChangeKind::Deleted) {
            return Ok(());
        }
        self.remove_artifacts(&|times| times.changed_at <= self.checkout_time)
    }

    /// Sets the current time on each of `changed_files` that has a time from before the checkout, as after `cp -p`.
    pub fn update_modification_times(&self, changed_files: &[ChangedFile]) -> io::Result<()> {
        for file in changed_files.iter().filter(|file| file.kind != ChangeKind::Deleted) {
            let path = self.root.join(&file.path);
            if let Ok(metadata) = path.symlink_metadata()
                && metadata.is_file()
                && metadata.modified()? <= self.checkout_time
            {
                File::open(path)?.set_modified(SystemTime::now())?;
            }
        }
        Ok(())
    }

    fn remove_written_entries(&self, directory: &Path) -> io::Result<()> {
        for entry in directory.read_dir()? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            // No process can set the change time back.
            let changed_at = artifacts::to_system_time(metadata.ctime(), metadata.ctime_nsec());
            let is_written = changed_at > self.checkout_time;
            if !metadata.is_dir() {
                if is_written {
                    fs::remove_file(entry.path())?;
                }
                continue;
            }

            let path = entry.path();
            if !self.cache_directories.contains(&path) {
                self.remove_written_entries(&path)?;
                if is_written {
                    // This fails unless the directory is empty.
                    let _ = fs::remove_dir(path);
                }
            }
        }
        Ok(())
    }

    /// Omits a missing directory, and one whose path has a symbolic link, which could lead outside the worktree.
    fn list_cache_directories(&self) -> impl Iterator<Item = &PathBuf> {
        self.cache_directories.iter().filter(|directory| {
            let mut paths = directory.ancestors().take_while(|path| *path != self.root);
            paths.all(|path| path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()))
        })
    }

    fn remove_artifacts(&self, is_stale: &dyn Fn(FileTimes) -> bool) -> io::Result<()> {
        for directory in &self.cache_directories {
            if let Ok(relative_path) = directory.strip_prefix(self.root) {
                artifacts::remove_artifacts(self.root, relative_path, is_stale)?;
            }
        }
        Ok(())
    }
}

fn has_undetectable_change(changed_files: &[ChangedFile], removing_kind: ChangeKind) -> bool {
    changed_files.iter().any(|file| file.kind == removing_kind || is_makefile(&file.path))
}

fn is_makefile(path: &Path) -> bool {
    MAKEFILE_NAMES.iter().any(|name| path.ends_with(name))
        || path.extension() == Some(OsStr::new(MAKEFILE_EXTENSION))
}
