//! Derives the sandbox of the gate from the config and from the sandboxes of the runs.

use sa_cli::sandbox::read_sandbox_config;
use sa_config::Config;
use sa_sandbox_core::is_supported;
use sa_store::{SandboxRequest, Store, Work};

use crate::candidate::MergeCandidate;
use crate::error::{MergeError, MergeResult};

/// The gate runs the code of all `candidates`, so it gets only what the config allows or every one of them had.
/// Returns `None` if the gate has no sandbox.
pub fn resolve_sandbox(
    store: &Store,
    candidates: &[MergeCandidate],
) -> MergeResult<Option<SandboxRequest>> {
    let config = Config::load_file()?;
    let mut sandboxes = Vec::new();
    let mut has_command_run = false;
    for candidate in candidates {
        let request = store.get_run(candidate.run_id).read_request()?;
        has_command_run |= matches!(request.work, Work::Command { .. });
        sandboxes.extend(request.sandbox);
    }
    // Unlike a command, an agent lacks a sandbox only by the user's choice.
    let is_required = !sandboxes.is_empty() || (has_command_run && config.sandbox.enabled);
    if !is_required || !(is_supported() || config.sandbox.enabled) {
        return Ok(None);
    }
    if !is_supported() {
        return Err(MergeError::SandboxUnsupported);
    }

    let mut sandbox = read_sandbox_config(&config);
    sandbox.readable_paths.extend(list_common_items(&sandboxes, |run| &run.readable_paths));
    sandbox.writable_paths.extend(list_common_items(&sandboxes, |run| &run.writable_paths));
    sandbox.allowed_variables.extend(list_common_items(&sandboxes, |run| &run.allowed_variables));
    sandbox.allowed_hosts.extend(list_common_items(&sandboxes, |run| &run.allowed_hosts));
    Ok(Some(sandbox))
}

fn list_common_items<T: Clone + PartialEq>(
    sandboxes: &[SandboxRequest],
    get_items: fn(&SandboxRequest) -> &Vec<T>,
) -> Vec<T> {
    let mut items = sandboxes.first().map(get_items).cloned().unwrap_or_default();
    items.retain(|item| sandboxes.iter().all(|sandbox| get_items(sandbox).contains(item)));
    items
}
