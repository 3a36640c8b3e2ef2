//! The reasons to keep a run that has expired.

use std::collections::HashSet;
use std::path::PathBuf;

use sa_store::{LaunchId, Record, Result, Run, RunFile, RunId, RunKind, Store, StoreError, Work};

pub enum Protection {
    Pinned,
    /// An ancestor or descendant is live, or a live run refers to it.
    InUse,
    /// A resume of this workflow would replay the run, so the workflow must be deleted first.
    Workflow(RunId),
    /// The worktree at this path may have changes that exist nowhere else.
    UncapturedWorktree(PathBuf),
    /// The run's job may still be running, or have an answer that has not been fetched.
    UnfinishedJob {
        provider: String,
    },
}

/// Returns what protects the ended run in `record`. Ancestors in `deleted_ids` count as deleted,
/// although a dry run leaves them in the store.
pub fn find_protection(
    store: &Store,
    record: &Record,
    references: &LiveReferences,
    deleted_ids: &HashSet<RunId>,
) -> Result<Option<Protection>> {
    let run = store.get_run(record.id);
    if run.get_pin().is_set() {
        return Ok(Some(Protection::Pinned));
    }
    if references.has_run(record) || has_live_descendant(store, &run)? {
        return Ok(Some(Protection::InUse));
    }

    let ancestor_ids =
        if record.parent_id.is_some() { run.read_request()?.ancestor_ids } else { Vec::new() };
    let mut workflow_id = None;
    for ancestor_id in ancestor_ids {
        if deleted_ids.contains(&ancestor_id) {
            continue;
        }
        match store.get_run(ancestor_id).read_record() {
            Ok(ancestor) if ancestor.state.is_live() => return Ok(Some(Protection::InUse)),
            Ok(ancestor) if ancestor.kind != RunKind::Workflow => {}
            Err(StoreError::RunNotFound { .. }) => {}
            // An unreadable ancestor may be a workflow too.
            Ok(_) | Err(_) => workflow_id = Some(ancestor_id),
        }
    }

    if let Some(job) = record.get_unfinished_job() {
        return Ok(Some(Protection::UnfinishedJob { provider: job.provider.clone() }));
    }
    if let Some(path) = find_uncaptured_worktree(&run, record) {
        return Ok(Some(Protection::UncapturedWorktree(path)));
    }
    Ok(workflow_id.map(Protection::Workflow))
}

fn has_live_descendant(store: &Store, run: &Run) -> Result<bool> {
    let may_be_live = |&run_id: &RunId| match store.get_run(run_id).read_record() {
        Ok(record) => record.state.is_live(),
        // The threads that empty the trash may have taken the last descriptor.
        Err(error) => error.is_resource_exhausted(),
    };
    Ok(run.get_descendants().read_ids()?.iter().any(may_be_live))
}

/// Checks the run's directory before the recorded path, which is outdated if the store was moved.
fn find_uncaptured_worktree(run: &Run, record: &Record) -> Option<PathBuf> {
    let recorded_path = record.worktree.as_ref()?.path.clone()?;
    let candidates = [run.get_file_path(RunFile::Worktree), recorded_path];
    candidates.into_iter().find(|path| path.try_exists().unwrap_or(true))
}

/// The ended runs that live runs refer to.
#[derive(Default)]
pub struct LiveReferences {
    /// The `--after` runs. They are leased too, but not on a full disk, and not until the supervisor
    /// has started.
    dependency_ids: HashSet<RunId>,
    /// Deleting the failed runs of a live batch would make the rest of it look like a success.
    launch_ids: HashSet<LaunchId>,
    /// The conversations that a CLI forks only when its run starts.
    forked_session_ids: HashSet<String>,
}

impl LiveReferences {
    pub fn read_from_store(store: &Store) -> Result<Self> {
        let mut references = Self::default();
        for record in store.get_index().list_live_runs()?.records {
            references.launch_ids.extend(record.launch_id);
            if let Ok(request) = store.get_run(record.id).read_request() {
                references.dependency_ids.extend(request.dependency_ids);
                if let Work::Agent(agent) = request.work {
                    references.forked_session_ids.extend(agent.fork_source);
                }
            }
        }
        Ok(references)
    }

    fn has_run(&self, record: &Record) -> bool {
        self.dependency_ids.contains(&record.id)
            || record.launch_id.is_some_and(|launch_id| self.launch_ids.contains(&launch_id))
            || record
                .session_id
                .as_ref()
                .is_some_and(|session_id| self.forked_session_ids.contains(session_id))
    }
}
