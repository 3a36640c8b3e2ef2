//! Resolves the options that name paths in a worktree: `--protect-path` with `--require-changes`, and
//! `--worktree-cache`.

use std::path::{Path, PathBuf};

use sa_cli::{Error, Result};
use sa_git::Checkout;
use sa_store::PatchChecks;

use crate::protected_paths::ProtectedPaths;
use crate::relative_path::join_within_root;
use crate::resolve::cache::Cache;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;

/// The position of a run's working directory in the user's checkout.
#[derive(Clone, Copy)]
pub struct CheckoutLocation<'a> {
    pub root: &'a Path,
    pub subdirectory: &'a Path,
}

impl CheckoutLocation<'_> {
    /// Replaces `root` at the start of `path` with a slash, because the worktree has another root.
    fn anchor_at_root(self, path: &str) -> String {
        match Path::new(path).strip_prefix(self.root) {
            Ok(relative_path) => format!("/{}", relative_path.display()),
            Err(_) => path.to_owned(),
        }
    }
}

/// Returns the checks of the previous attempt, or else those of the options and the agent file, unvalidated.
pub fn find_patch_checks(inputs: RunInputs) -> Option<PatchChecks> {
    let RunInputs { options, defaults, .. } = inputs;
    let mut checks = match &defaults.previous {
        Some(previous) => previous.worktree.as_ref()?.checks.clone()?,
        None => PatchChecks {
            protected_paths: [&defaults.definition.protected_paths[..], &options.protect_path]
                .concat(),
            requires_changes: defaults.definition.requires_changes || options.require_changes,
            max_retries: 0,
        },
    };
    checks.max_retries = options.gate_retries.unwrap_or(checks.max_retries);
    (checks.requires_changes || !checks.protected_paths.is_empty()).then_some(checks)
}

pub fn resolve_patch_checks(
    inputs: RunInputs,
    location: CheckoutLocation,
) -> Result<Option<PatchChecks>> {
    let Some(mut checks) = find_patch_checks(inputs) else { return Ok(None) };
    for pattern in &mut checks.protected_paths {
        *pattern = location.anchor_at_root(pattern);
    }
    ProtectedPaths::from_patterns(&checks.protected_paths, location.subdirectory)
        .map_err(Error::new_usage)?;
    Ok(Some(checks))
}

#[derive(Default)]
pub struct CacheDirectoryResolver {
    /// Whether git ignores a directory, by its absolute path.
    is_ignored: Cache<PathBuf, bool>,
}

impl CacheDirectoryResolver {
    /// Returns the distinct values of `--worktree-cache` and the agent file, sorted and relative to the root.
    pub fn resolve_directories(
        &mut self,
        inputs: RunInputs,
        location: CheckoutLocation,
    ) -> Result<Vec<String>> {
        let mut arguments = inputs.options.worktree_cache.clone();
        // A calling run may lack the permission for the option, and the agent works without a cache too.
        if inputs.context.caller.run.is_none() {
            arguments.extend_from_slice(&inputs.defaults.definition.cache_directories);
        }

        let subdirectory = location.subdirectory.to_string_lossy();
        let mut directories = Vec::new();
        for argument in &arguments {
            let is_outside =
                argument.starts_with('/') && !Path::new(argument).starts_with(location.root);
            let directory =
                match join_within_root(&subdirectory, &location.anchor_at_root(argument)) {
                    Some(directory) if !is_outside && is_valid_directory(&directory) => directory,
                    _ => {
                        return Err(
                            ResolveError::InvalidCacheDirectory { path: argument.clone() }.into()
                        );
                    }
                };

            let is_ignored =
                self.is_ignored.get_or_compute(location.root.join(&directory), || {
                    Ok(Checkout::new(location.root).is_ignored_directory(&directory))
                })?;
            if !is_ignored {
                return Err(
                    ResolveError::CacheDirectoryNotIgnored { path: argument.clone() }.into()
                );
            }
            directories.push(directory);
        }
        directories.sort();
        directories.dedup();
        Ok(directories)
    }
}

/// A newline would end the directory's pattern in an ignore file.
fn is_valid_directory(directory: &str) -> bool {
    !directory.is_empty()
        && !directory.contains('\n')
        && !directory.split('/').any(|name| name == ".git")
}
