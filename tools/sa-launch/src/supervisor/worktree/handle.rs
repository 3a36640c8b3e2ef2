//! Locates a run's worktree, and the commits that its patch is between.

use std::path::Path;

use sa_git::{CommitId, Repository, RunCommits, RunRepository, Worktree};
use sa_store::{Run, RunFile, WorktreeRecord};

use crate::supervisor::context::AttemptContext;

pub fn get_run_repository(run: &Run) -> RunRepository {
    RunRepository::new(&run.get_file_path(RunFile::Repository))
}

/// `repository_path` is the user's git directory.
pub fn get_worktree(run: &Run, repository_path: &Path) -> Worktree {
    Worktree::new(
        &run.get_file_path(RunFile::Worktree),
        get_run_repository(run),
        Repository::new(repository_path),
    )
}

/// Returns the worktree of the attempt, if it has been prepared.
pub fn find_worktree(context: &AttemptContext) -> Option<Worktree> {
    let record = context.recorder.get_record().worktree.as_ref()?;
    record.path.as_ref()?;
    let confinement = context.sandboxes.get_git_confinement();
    Some(get_worktree(context.run, &record.repository).with_confinement(confinement))
}

/// A run without private commits, as every run of an earlier version is, has both in the user's repository.
/// Returns `None` if its ref has been deleted.
pub fn read_commits(worktree: &Worktree, record: &WorktreeRecord) -> Option<RunCommits> {
    if let Some(commits) = worktree.get_run_repository().read_commits() {
        return Some(commits);
    }
    let result = worktree
        .get_repository()
        .resolve_commit(record.git_ref.as_ref().unwrap_or(&record.base))?;
    Some(RunCommits { base: CommitId::from_stored(&record.base), result })
}

/// Returns the commits of a worktree that exists, and therefore needs only its base.
pub fn read_commits_or_base(worktree: &Worktree, record: &WorktreeRecord) -> RunCommits {
    let base = CommitId::from_stored(&record.base);
    read_commits(worktree, record).unwrap_or(RunCommits { base: base.clone(), result: base })
}

/// Deletes the parts of the run's repository that only the files of `worktree` need.
pub fn compact_repository(worktree: &Worktree, public_base: &CommitId) {
    let _ = worktree.get_run_repository().compact_directory(public_base);
}
