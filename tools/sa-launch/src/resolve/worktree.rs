//! Resolves `--worktree`: the repository, and the commit that the worktree starts from.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use sa_cli::Result;
use sa_config::Isolation;
use sa_git::PackedCommit;
use sa_store::{RunId, WorktreeRequest};

use crate::resolve::cache::Cache;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;
use crate::resolve::sandbox_nesting::check_nested_repository;
use crate::resolve::worktree_base::{SourceCheckout, WorktreeBase};
use crate::resolve::worktree_options::{
    CacheDirectoryResolver, CheckoutLocation, find_patch_checks, resolve_patch_checks,
};

/// Replaces the snapshot's id under `--dry-run`, which does not read the checkout's files.
const DRY_RUN_BASE: &str = "a snapshot of the checkout";

#[derive(Clone)]
struct WorktreeSource {
    root: PathBuf,
    repository: PathBuf,
    subdirectory: PathBuf,
    base: WorktreeBase,
}

#[derive(Default)]
pub struct WorktreeResolver {
    /// By the working directory and the value of `--base`, so that all items share one snapshot.
    sources: Cache<(PathBuf, Option<String>), WorktreeSource>,
    cache_directories: CacheDirectoryResolver,
}

impl WorktreeResolver {
    /// `base_run_id` is the earlier line of the batch that `--base` names, if any.
    pub fn resolve_worktree(
        &mut self,
        inputs: RunInputs,
        base_run_id: Option<RunId>,
        dependency_ids: &[RunId],
    ) -> Result<Option<WorktreeRequest>> {
        let RunInputs { options, defaults, .. } = inputs;
        if let Some(previous) = &defaults.previous {
            let checks = find_patch_checks(inputs);
            return Ok(previous
                .worktree
                .clone()
                .map(|worktree| WorktreeRequest { checks, ..worktree }));
        }
        if !is_worktree_requested(inputs)? {
            return Ok(None);
        }

        let cache_key = (defaults.record.cwd.clone(), options.base.clone());
        let source = self.sources.get_or_compute(cache_key, || {
            find_source(inputs, base_run_id).map_err(|error| error.with_context("--worktree"))
        })?;
        if let Some(run_id) = source.base.pending_run_id
            && !dependency_ids.contains(&run_id)
        {
            return Err(ResolveError::BaseRunIsLive { run_id }.into());
        }

        let location = CheckoutLocation { root: &source.root, subdirectory: &source.subdirectory };
        let checks = resolve_patch_checks(inputs, location)?;
        let cache_directories = self.cache_directories.resolve_directories(inputs, location)?;

        Ok(Some(WorktreeRequest {
            repository: source.repository,
            subdirectory: source.subdirectory,
            base: source.base.revision,
            snapshot: source.base.snapshot.map(|snapshot| snapshot.get_commit().to_string()),
            setup_command: options.setup.clone(),
            base_run_id: source.base.run_id,
            checks,
            cache_directories,
        }))
    }

    /// Returns the objects of `request.snapshot`, if this invocation created it.
    pub fn find_snapshot(&self, request: &WorktreeRequest) -> Option<Rc<PackedCommit>> {
        let commit = request.snapshot.as_deref()?;
        let mut snapshots =
            self.sources.list_values().filter_map(|source| source.base.snapshot.as_ref());
        snapshots.find(|snapshot| snapshot.get_commit().as_str() == commit).cloned()
    }
}

fn is_worktree_requested(inputs: RunInputs) -> Result<bool, ResolveError> {
    let options = inputs.options;
    let definition = &inputs.defaults.definition;
    if options.worktree && definition.isolation == Some(Isolation::Forbidden) {
        return Err(ResolveError::WorktreeForbidden { agent: definition.name.clone() });
    }
    if options.worktree || definition.isolation == Some(Isolation::Worktree) {
        return Ok(true);
    }

    if options.base.is_some() {
        return Err(ResolveError::RequiresWorktree { name: "base" });
    }
    if options.setup.is_some() {
        return Err(ResolveError::RequiresWorktree { name: "setup" });
    }
    if !options.worktree_cache.is_empty() {
        return Err(ResolveError::RequiresWorktree { name: "worktree-cache" });
    }
    if let Some(checks) = find_patch_checks(inputs) {
        let name =
            if checks.protected_paths.is_empty() { "require-changes" } else { "protect-path" };
        return Err(ResolveError::PatchCheckWithoutWorktree { name });
    }
    Ok(false)
}

fn find_source(inputs: RunInputs, base_run_id: Option<RunId>) -> Result<WorktreeSource> {
    let store = &inputs.context.store;
    let working_directory = &inputs.defaults.record.cwd;
    let mut checkout = SourceCheckout::find_checkout(store, working_directory)?;
    check_nested_repository(inputs.context, checkout.repository.get_path())?;
    if let Some(policy) = inputs.context.caller.get_policy() {
        checkout.confine_git(policy)?;
    }

    let base = match (base_run_id, &inputs.options.base) {
        (Some(run_id), _) => WorktreeBase::from_pending_run(run_id),
        (None, Some(reference)) => checkout.find_base(store, reference)?,
        (None, None) if inputs.context.invocation.is_dry_run => {
            WorktreeBase::from_commit(DRY_RUN_BASE)
        }
        (None, None) => {
            store.hide_from_git();
            checkout.snapshot_files()?
        }
    };

    Ok(WorktreeSource {
        repository: checkout.repository.get_path().to_owned(),
        subdirectory: working_directory.strip_prefix(&checkout.root).map_or_default(Path::to_owned),
        base,
        root: checkout.root,
    })
}
