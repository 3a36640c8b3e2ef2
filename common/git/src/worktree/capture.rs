//! Saves the work in a worktree as commits, a ref and a patch.

use std::fmt::{self, Display};
use std::process::{ChildStdout, Stdio};

use sa_os::command::StandardStreams;

use super::handle::Worktree;
use crate::error::{GitError, Result};
use crate::id::CommitId;
use crate::pack::{self, ObjectRange};
use crate::publish::{self, PublishRange};
use crate::run_repository::RunCommits;
use crate::snapshot::Snapshot;
use crate::{reflog, submodule};

pub struct RecoveredWork {
    /// A commit with the snapshot's files, from which the abandoned commits are reachable too.
    pub tip: CommitId,
    pub missing_work: Option<MissingWork>,
}

/// Work that a patch up to the snapshot does not contain.
#[derive(Debug)]
pub enum MissingWork {
    /// The newest abandoned commit.
    Commit(CommitId),
    Stash(CommitId),
    /// The path of a submodule or nested repository with changes.
    NestedRepository(String),
}

impl Display for MissingWork {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Commit(id) => {
                write!(formatter, "the patch lacks commit {id}, which HEAD does not contain")
            }
            Self::Stash(id) => write!(formatter, "the patch lacks stash {id}"),
            Self::NestedRepository(path) => {
                write!(formatter, "{path} is a submodule or a nested repository with changes")
            }
        }
    }
}

/// The result of [`Worktree::save_work`].
pub struct SavedWork {
    pub commits: RunCommits,
    /// The paths whose changes are only in the patch, because they depend on private content.
    pub omitted_paths: Vec<String>,
}

impl Worktree {
    /// Finds the work since `base` that `snapshot` does not contain.
    pub fn recover_work(&self, snapshot: &Snapshot, base: &CommitId) -> Result<RecoveredWork> {
        let agent_context = self.get_agent_context();
        let abandoned_commits = reflog::find_abandoned_commits(&agent_context)?;
        if let Some(newest_commit) = abandoned_commits.first() {
            let tree = format!("{}^{{tree}}", snapshot.commit);
            let parents = [&snapshot.commit].into_iter().chain(&abandoned_commits);
            return Ok(RecoveredWork {
                tip: self.get_context().create_commit(
                    &tree,
                    parents,
                    "Commits that HEAD does not contain",
                )?,
                missing_work: Some(MissingWork::Commit(newest_commit.clone())),
            });
        }

        // The stash of a linked worktree is the user's, and outlives the worktree.
        let has_own_stash = self.root.join(".git").is_dir();
        let missing_work = if has_own_stash
            && let Some(stash) = agent_context.resolve_commit("refs/stash")
        {
            Some(MissingWork::Stash(stash))
        } else {
            submodule::find_changed_repository(snapshot, base)?.map(MissingWork::NestedRepository)
        };
        Ok(RecoveredWork { tip: snapshot.commit.clone(), missing_work })
    }

    /// Saves `tip` as the result after `previous`, and adds its public counterpart to `ref_name`, which started at
    /// `public_base`.
    pub fn save_work(
        &self,
        previous: &RunCommits,
        tip: &CommitId,
        ref_name: &str,
        public_base: &CommitId,
    ) -> Result<SavedWork> {
        let context = self.get_context();
        let commits = RunCommits {
            base: self.add_edited_setup_files(&previous.base, tip)?,
            result: tip.clone(),
        };

        let public_start =
            self.repository.resolve_commit(ref_name).unwrap_or_else(|| public_base.clone());
        let range = PublishRange {
            public_base,
            private_base: &commits.base,
            private_start: &previous.result,
            public_start: &public_start,
            private_tip: tip,
        };
        let published = publish::publish_commits(&context, &self.repository, range)?;
        self.repository.update_ref(ref_name, &published.commit)?;

        if tip != &previous.result {
            // The agent's commits are in its own git directory, which is deleted with the worktree.
            let objects = ObjectRange {
                included_commits: &[tip, &commits.base],
                excluded_commits: &[&previous.result],
            };
            pack::write_pack(&context, self.run_repository.get_path(), objects)?;
            self.run_repository.save_commits(&commits)?;
        }
        Ok(SavedWork { commits, omitted_paths: published.omitted_paths })
    }

    /// Passes the binary patch between `commits` to `consume_patch`, and returns its result.
    /// The outer error is that of `consume_patch`, and takes precedence because it also makes git fail.
    pub fn stream_patch<T, E>(
        &self,
        commits: &RunCommits,
        consume_patch: impl FnOnce(ChildStdout) -> std::result::Result<T, E>,
    ) -> std::result::Result<Result<T>, E> {
        // A plumbing command, so that no user setting can produce a patch that does not apply.
        let arguments = [
            "-r",
            "--patch",
            "--binary",
            "--full-index",
            commits.base.as_str(),
            commits.result.as_str(),
        ];
        let streams = StandardStreams { stderr: Stdio::null(), ..StandardStreams::new_captured() };
        // Without the worktree, the agent's `.gitattributes` cannot change the format.
        let context =
            self.get_context().with_variable("GIT_WORK_TREE", self.run_repository.get_path());
        let context = context.with_directory(self.run_repository.get_path());
        let mut child = match context.build_command("diff-tree", &arguments).spawn_process(streams)
        {
            Ok(child) => child,
            Err(error) => return Ok(Err(GitError::Spawn(error))),
        };

        let consumed = consume_patch(child.stdout.take().expect("stdout is piped"));
        let status = child.wait();
        let value = consumed?;
        Ok(match status {
            Ok(status) if status.success() => Ok(value),
            Ok(status) => {
                Err(GitError::Failed { subcommand: "diff-tree", cause: status.to_string() })
            }
            Err(error) => Err(GitError::Spawn(error)),
        })
    }
}
