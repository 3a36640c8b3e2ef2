//! The git directory in which sa keeps a run's private commits, from the launch until the run is deleted.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::{GitContext, split_fields};
use crate::error::{GitError, Result};
use crate::git_directory;
use crate::id::CommitId;
use crate::pack::{ObjectRange, PackedCommit, TemporaryObjects};

const BASE_REF: &str = "refs/base";
const RESULT_REF: &str = "refs/result";
/// A commit that adds the ignored files of `--setup` to its parent.
const SETUP_REF: &str = "refs/setup";
/// The NUL-terminated paths that the agent's tools have written, relative to the root of the worktree.
const WRITTEN_PATHS_FILE: &str = "written";

/// The two ends of a run's patch.
#[derive(Clone)]
pub struct RunCommits {
    /// The files before the agent's first change.
    pub base: CommitId,
    /// The files at the last capture, or at the start of the attempt if that is later.
    pub result: CommitId,
}

/// A git directory that borrows the objects of the user's repository. The agent does not write to it.
pub struct RunRepository {
    path: PathBuf,
    context: GitContext,
}

impl RunRepository {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            context: GitContext::new(path).with_variable("GIT_DIR", path),
        }
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn get_context(&self) -> &GitContext {
        &self.context
    }

    /// Returns `None` if the run has no private commits.
    pub fn read_commits(&self) -> Option<RunCommits> {
        Some(RunCommits { base: self.read_ref(BASE_REF)?, result: self.read_ref(RESULT_REF)? })
    }

    pub(crate) fn read_setup_commit(&self) -> Option<CommitId> {
        self.read_ref(SETUP_REF)
    }

    /// The refs of this directory are never packed.
    fn read_ref(&self, name: &str) -> Option<CommitId> {
        Some(CommitId::from_stored(fs::read_to_string(self.path.join(name)).ok()?.trim_end()))
    }

    /// The commits must exist in this repository.
    pub(crate) fn save_commits(&self, commits: &RunCommits) -> Result<()> {
        let commands =
            format!("update {BASE_REF} {}\nupdate {RESULT_REF} {}\n", commits.base, commits.result);
        self.context.run_with_stdin("update-ref", &["--stdin"], commands.as_bytes())?;
        Ok(())
    }

    pub(crate) fn save_setup_commit(&self, commit: &CommitId) -> Result<()> {
        self.context.run_command("update-ref", &[SETUP_REF, commit.as_str()])?;
        Ok(())
    }

    /// Packs the run's final files, as far as `public_commit` lacks them. Returns `None` if it lacks nothing.
    pub fn pack_result(&self, public_commit: &CommitId) -> Result<Option<PackedCommit>> {
        let Some(RunCommits { result, .. }) = self.read_commits() else { return Ok(None) };
        if &result == public_commit {
            return Ok(None);
        }
        let range =
            ObjectRange { included_commits: &[&result], excluded_commits: &[public_commit] };
        PackedCommit::new(TemporaryObjects::new(&self.context, &self.path)?, &result, range)
            .map(Some)
    }

    /// Records that the agent wrote `relative_path`, so that snapshots contain it even if git ignores it.
    pub fn add_written_path(&self, relative_path: &Path) -> Result<()> {
        let list_path = self.path.join(WRITTEN_PATHS_FILE);
        let entry = [relative_path.as_os_str().as_bytes(), b"\0"].concat();
        let file = File::options().create(true).append(true).open(&list_path);
        file.and_then(|mut file| file.write_all(&entry))
            .map_err(GitError::wrap_io("write", &list_path))
    }

    /// Returns the distinct arguments of [`Self::add_written_path`].
    pub(crate) fn read_written_paths(&self) -> Vec<PathBuf> {
        let list = fs::read(self.path.join(WRITTEN_PATHS_FILE)).unwrap_or_default();
        let mut paths: Vec<PathBuf> =
            split_fields(&list).map(|path| OsStr::from_bytes(path).into()).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// Deletes what only a worktree needs. If the user's repository has all the commits, that is everything.
    pub fn compact_directory(&self, public_base: &CommitId) -> Result<()> {
        if self.read_commits().is_some_and(|commits| &commits.base == public_base) {
            return fs::remove_dir_all(&self.path).map_err(GitError::wrap_io("delete", &self.path));
        }
        // The result contains these files, so the next worktree tracks them.
        let _ = fs::remove_file(self.path.join(WRITTEN_PATHS_FILE));
        git_directory::remove_settings(&self.path, public_base)?;
        self.remove_loose_objects()
    }

    /// Every commit that the refs name has been packed, so the loose objects are duplicates or unreachable.
    fn remove_loose_objects(&self) -> Result<()> {
        let object_directory = self.path.join("objects");
        let entries =
            object_directory.read_dir().map_err(GitError::wrap_io("list", &object_directory))?;
        for entry in entries.flatten() {
            if entry.file_name() != "info" && entry.file_name() != "pack" {
                let path = entry.path();
                fs::remove_dir_all(&path).map_err(GitError::wrap_io("delete", &path))?;
            }
        }
        Ok(())
    }
}
