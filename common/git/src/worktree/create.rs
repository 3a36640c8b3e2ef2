//! Creates and removes the directories of a worktree.

use std::fs;
use std::path::{Component, Path, PathBuf};

use sa_os::command::CommandSpec;

use super::handle::Worktree;
use crate::error::{GitError, Result};
use crate::git_directory::CheckoutSettings;
use crate::id::CommitId;
use crate::pack::{self, ObjectRange};
use crate::run_repository::RunCommits;

/// The refs that the agent gets copies of. The stash and the state of a bisection are not among them.
const COPIED_REF_PREFIXES: [&str; 6] =
    ["refs/heads", "refs/notes", "refs/remotes", "refs/replace", "refs/sa", "refs/tags"];

impl Worktree {
    /// Creates the run's repository and the agent's git directory, with the settings of the checkout at
    /// `checkout_root` and HEAD detached at `head`. Checks out no files.
    pub fn create_directories(&self, checkout_root: &Path, head: &CommitId) -> Result<()> {
        let settings = self.write_run_repository(checkout_root, head)?;

        // A relative path stays valid when the store is moved.
        let agent_directory = self.root.join(".git");
        let alternate = to_relative_path(
            &self.run_repository.get_path().join("objects"),
            &agent_directory.join("objects"),
        );
        settings.write_git_directory(&agent_directory, head, &alternate)?;

        let arguments = [&["--format=%(objectname) %(refname)"], &COPIED_REF_PREFIXES[..]].concat();
        let refs = self.repository.get_context().run_command("for-each-ref", &arguments)?;
        let refs_path = agent_directory.join("packed-refs");
        fs::write(&refs_path, refs).map_err(GitError::wrap_io("write", &refs_path))
    }

    /// Prepares a worktree that an earlier attempt has left, with the current settings of the checkout.
    pub fn reopen_directories(&self, checkout_root: &Path, commits: &RunCommits) -> Result<()> {
        self.write_run_repository(checkout_root, &commits.result)?;
        self.run_repository.save_commits(commits)
    }

    fn write_run_repository(
        &self,
        checkout_root: &Path,
        head: &CommitId,
    ) -> Result<CheckoutSettings> {
        let settings = CheckoutSettings::read_settings(&self.repository, checkout_root)?;
        let alternate = self.repository.get_path().join("objects");
        settings.write_git_directory(self.run_repository.get_path(), head, &alternate)?;
        Ok(settings)
    }

    /// Returns the command that checks out the files of HEAD. The caller runs it under a timeout, because a
    /// filter such as git-lfs can block on the network.
    pub fn build_checkout_command(&self) -> CommandSpec {
        self.get_agent_context()
            .build_command("read-tree", &["--reset", "-u", "--no-recurse-submodules", "HEAD"])
    }

    /// Detaches HEAD at `commit`, for the next checkout. No agent may have used the worktree.
    pub fn set_head(&self, commit: &CommitId) -> Result<()> {
        self.get_agent_context()
            .run_command("update-ref", &["--no-deref", "HEAD", commit.as_str()])?;
        Ok(())
    }

    /// Saves `commits`, and creates `ref_name` at `public_commit` in the user's repository. The ref keeps the
    /// borrowed objects from being pruned.
    pub fn start_work(
        &self,
        commits: &RunCommits,
        ref_name: &str,
        public_commit: &CommitId,
    ) -> Result<()> {
        if self.repository.update_ref(ref_name, public_commit).is_err() {
            // The empty base for a repository without commits is only in the run's repository.
            let objects = ObjectRange { included_commits: &[public_commit], excluded_commits: &[] };
            if !self.repository.has_commit(public_commit)? {
                pack::send_objects(
                    self.run_repository.get_context(),
                    self.repository.get_context(),
                    objects,
                )?;
            }
            self.repository.update_ref(ref_name, public_commit)?;
        }
        self.run_repository.save_commits(commits)
    }

    /// Deletes the worktree, as far as it exists.
    pub fn remove_files(&self) {
        let _ = fs::remove_dir_all(&self.root);
        let _ = self.repository.unregister_worktree(&self.root);
    }
}

/// Returns the path that leads from `directory` to `target`.
fn to_relative_path(target: &Path, directory: &Path) -> PathBuf {
    let pairs = target.components().zip(directory.components());
    let common_count = pairs.take_while(|(first, second)| first == second).count();
    let parents = directory.components().skip(common_count).map(|_| Component::ParentDir);
    parents.chain(target.components().skip(common_count)).collect()
}
