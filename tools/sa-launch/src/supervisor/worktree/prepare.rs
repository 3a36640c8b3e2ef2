//! Creates the run's worktree and runs `--setup` in it, or reuses the worktree of an earlier attempt.

use std::fs;
use std::path::Path;

use sa_git::{CommitId, RunCommits, SearchPathRedirects, Worktree};
use sa_os::child::ChildInput;
use sa_store::{FailureReason, RunFile, Store, WorktreeRecord, WorktreeRequest};

use super::cache::{self, WorktreeCache};
use super::{filter_commands, handle};
use crate::supervisor::context::AttemptContext;
use crate::supervisor::environment::UserCommandKind;
use crate::supervisor::error::{AttemptError, AttemptResult, WorktreeError};
use crate::supervisor::user_command;

/// The commits that a new worktree starts from.
struct StartingPoint {
    /// The commit of the user's repository that the run's ref builds on.
    public_base: CommitId,
    /// The worktree gets the files of `commits.result`.
    commits: RunCommits,
}

/// Makes the worktree the working directory of the attempt, if the request has one.
pub fn prepare_worktree(context: &mut AttemptContext) -> AttemptResult<()> {
    let Some(request) = &context.request.worktree else { return Ok(()) };
    let worktree = handle::get_worktree(context.run, &request.repository);
    let checkout_root = request.get_checkout_root(&context.recorder.get_record().cwd).to_owned();

    if let Some(earlier_worktree) = &mut context.recorder.get_record_mut().worktree
        && earlier_worktree.path.take().is_some()
        && worktree.get_root().is_dir()
    {
        // The recorded path is outdated if the store has been moved.
        earlier_worktree.path = Some(worktree.get_root().to_owned());
        let commits = handle::read_commits_or_base(&worktree, earlier_worktree);
        worktree.reopen_directories(&checkout_root, &commits).map_err(WorktreeError::Git)?;
        ignore_cache_directories(&worktree, request)?;
        enter_worktree(context, &worktree, &checkout_root);
        return context.sandboxes.confine_git(&context.environment);
    }

    let start = match &context.recorder.get_record().worktree {
        Some(earlier_worktree) => find_earlier_result(&worktree, earlier_worktree)?,
        None => find_requested_base(context, &worktree, request)?,
    };
    cache::acquire_slot(context, request)?;
    // A slot changes the path of the worktree.
    let worktree = handle::get_worktree(context.run, &request.repository);
    if let Err(error) = create_worktree(context, &worktree, request, &checkout_root, &start) {
        // A process that was populating the worktree must not write to it after its removal.
        sa_os::process::terminate_descendants();
        context.environment.set_search_paths(SearchPathRedirects::default());
        match WorktreeCache::find_for_run(context.run, &worktree, request) {
            Some(cache) => cache.delete_slot(),
            None => worktree.remove_files(),
        }
        handle::compact_repository(&worktree, &start.public_base);
        return Err(error);
    }

    let worktree_record = context.recorder.get_record_mut().worktree.get_or_insert_with(|| {
        Box::new(WorktreeRecord {
            repository: request.repository.clone(),
            base: start.public_base.into(),
            git_ref: None,
            path: None,
            omitted_paths: Vec::new(),
            patch_checksum: None,
            patch_stats: None,
        })
    });
    worktree_record.path = Some(worktree.get_root().to_owned());
    context.recorder.save_record(&mut context.event_loop)
}

fn enter_worktree(context: &mut AttemptContext, worktree: &Worktree, checkout_root: &Path) {
    context.environment.enter_worktree();
    context.environment.set_search_paths(SearchPathRedirects::new(worktree, checkout_root));
}

/// A later attempt keeps the base of the first, so that the patch contains the changes of both.
fn find_earlier_result(
    worktree: &Worktree,
    record: &WorktreeRecord,
) -> Result<StartingPoint, WorktreeError> {
    let Some(commits) = handle::read_commits(worktree, record) else {
        let revision = record.git_ref.as_ref().unwrap_or(&record.base).clone();
        return Err(WorktreeError::MissingBase { revision, repository: record.repository.clone() });
    };
    Ok(StartingPoint { public_base: CommitId::from_stored(&record.base), commits })
}

fn find_requested_base(
    context: &AttemptContext,
    worktree: &Worktree,
    request: &WorktreeRequest,
) -> Result<StartingPoint, WorktreeError> {
    let build_start = |public_base: CommitId, commit: CommitId| StartingPoint {
        public_base,
        commits: RunCommits { base: commit.clone(), result: commit },
    };
    if let Some(snapshot) = &request.snapshot {
        return Ok(build_start(
            CommitId::from_stored(&request.base),
            CommitId::from_stored(snapshot),
        ));
    }

    let Some(public_base) = worktree.get_repository().resolve_commit(&request.base) else {
        let repository = request.repository.clone();
        return Err(WorktreeError::MissingBase { revision: request.base.clone(), repository });
    };
    // The run of `--base` had not ended at the launch, so its private commits are copied only now.
    if let Some(Ok(base_run_id)) = sa_git::parse_run_ref(&request.base).map(str::parse) {
        let base_repository =
            handle::get_run_repository(&Store::from_run(context.run).get_run(base_run_id));
        if let Some(packed) =
            base_repository.pack_result(&public_base).map_err(WorktreeError::Git)?
        {
            packed
                .copy_to(&context.run.get_file_path(RunFile::Repository))
                .map_err(WorktreeError::Git)?;
            return Ok(build_start(public_base, packed.get_commit().clone()));
        }
    }
    Ok(build_start(public_base.clone(), public_base))
}

/// Checks out the files of `start`, and runs `--setup`.
fn create_worktree(
    context: &mut AttemptContext,
    worktree: &Worktree,
    request: &WorktreeRequest,
    checkout_root: &Path,
    start: &StartingPoint,
) -> AttemptResult<()> {
    let create_directories = || {
        worktree
            .create_directories(checkout_root, &start.commits.result)
            .map_err(WorktreeError::Git)?;
        ignore_cache_directories(worktree, request)
    };
    if let Some(cache) = WorktreeCache::find_for_run(context.run, worktree, request) {
        check_out_in_slot(context, worktree, &cache, create_directories)?;
    } else {
        if worktree.get_root().exists() {
            worktree.remove_files();
        }
        create_directories()?;
        check_out_files(context, worktree)?;
    }
    create_working_directory(&request.get_working_directory(worktree.get_root()))?;
    enter_worktree(context, worktree, checkout_root);

    let mut commits = start.commits.clone();
    if let Some(setup_command) = &request.setup_command {
        run_setup(context, setup_command)?;
        commits = filter_commands::run_within_attempt(context, |run_git| {
            worktree.commit_setup(&commits, run_git)
        })?;
        // `--setup` may have created directories that the search paths list.
        enter_worktree(context, worktree, checkout_root);
    }

    context.sandboxes.confine_git(&context.environment)?;

    let git_ref = sa_git::format_run_ref(context.run.get_id());
    let has_ref = context.recorder.get_record().worktree.is_some();
    let earlier_commit =
        if has_ref { worktree.get_repository().resolve_commit(&git_ref) } else { None };
    let public_commit = earlier_commit.as_ref().unwrap_or(&start.public_base);
    Ok(worktree.start_work(&commits, &git_ref, public_commit).map_err(WorktreeError::Git)?)
}

fn ignore_cache_directories(
    worktree: &Worktree,
    request: &WorktreeRequest,
) -> Result<(), WorktreeError> {
    if request.cache_directories.is_empty() {
        return Ok(());
    }
    worktree.ignore_directories(&request.cache_directories).map_err(WorktreeError::Git)
}

/// Checks out over the files of the slot's previous run. If that fails, it starts again without them.
fn check_out_in_slot(
    context: &mut AttemptContext,
    worktree: &Worktree,
    cache: &WorktreeCache,
    create_directories: impl Fn() -> Result<(), WorktreeError>,
) -> AttemptResult<()> {
    if cache.has_checkout() {
        let mut reuse_files = || -> AttemptResult<()> {
            create_directories()?;
            cache.begin_checkout()?;
            check_out_files(context, worktree)?;
            Ok(cache.finish_checkout()?)
        };
        match reuse_files() {
            Ok(()) => return Ok(cache.save_checkout()?),
            Err(AttemptError::Worktree(error)) => {
                context
                    .recorder
                    .log_diagnostic(&format!("discarding the --worktree-cache: {error}"));
            }
            Err(error) => return Err(error),
        }
    }

    cache.clear_files()?;
    create_directories()?;
    check_out_files(context, worktree)?;
    Ok(cache.save_checkout()?)
}

fn check_out_files(context: &mut AttemptContext, worktree: &Worktree) -> AttemptResult<()> {
    let mut command = worktree.build_checkout_command();
    // The files of a nested run are those of an agent, and may include the scripts of the user's filters.
    if context.request.sandbox.as_ref().is_some_and(|sandbox| sandbox.is_nested) {
        context.sandboxes.confine_git(&context.environment)?;
        if let Some(confinement) = context.sandboxes.get_git_confinement() {
            confinement.restrict_command(&mut command);
        }
    }

    // A filter such as git-lfs can block on the network, so a stop and `--timeout` must apply.
    let child = context.environment.spawn_child(
        &command,
        ChildInput::Empty,
        FailureReason::Worktree,
        &mut context.event_loop,
    )?;
    let checkout = user_command::wait_for_exit(context, child, None)?;
    if !checkout.child.has_succeeded() {
        return Err(WorktreeError::CheckoutFailed { summary: checkout.format_summary() }.into());
    }
    Ok(())
}

/// The working directory may have no tracked files.
fn create_working_directory(directory: &Path) -> Result<(), WorktreeError> {
    fs::create_dir_all(directory).map_err(|source| WorktreeError::CreateDirectory {
        directory: directory.to_owned(),
        source,
    })
}

fn run_setup(context: &mut AttemptContext, setup_command: &str) -> AttemptResult<()> {
    let setup = user_command::run_user_command(
        context,
        UserCommandKind::Setup,
        setup_command,
        ChildInput::Empty,
        None,
    )?;
    if !setup.child.has_succeeded() {
        return Err(WorktreeError::SetupFailed { summary: setup.format_summary() }.into());
    }
    Ok(())
}
