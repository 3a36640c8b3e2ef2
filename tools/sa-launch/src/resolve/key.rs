//! Computes the `--key` digest of a run's request, and the fingerprint of its files.
//!
//! Digests are stored, so a change to the hashed bytes makes every stored key miss.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use sa_cli::launch::workflow::list_key_arguments;
use sa_cli::{Error, Result};
use sa_git::{Fingerprint, FingerprintScope};
use sa_os::command::CommandSpec;
use sa_store::{Digest, Limits, Request, RunId, RunKind, Store, Work, WorktreeRequest};
use serde_json::json;

use crate::resolve::cache::Cache;
use crate::resolve::inputs::RunInputs;
use crate::resolve::resolved::ResolvedRun;
use crate::reuse::content::{ContentId, LaunchContent, RunKey, build_scope};

/// Replaces the path of the checkout, so that all its clones have equal keys.
const CHECKOUT_PLACEHOLDER: &[u8] = b"<checkout>";

#[derive(Default)]
pub(super) struct KeyHasher {
    fingerprints: Cache<FingerprintScope, Rc<Fingerprint>>,
}

impl KeyHasher {
    pub fn compute_key(
        &mut self,
        inputs: RunInputs,
        key: &str,
        run: &ResolvedRun,
    ) -> Result<RunKey> {
        let scope = build_scope(&inputs.context.store, &run.record, &run.request);
        let digest = compute_digest(inputs, key, run, scope.get_checkout_root());

        let fingerprint =
            self.fingerprints.get_or_compute(scope.clone(), || compute_fingerprint(&scope))?;
        let endpoint_digest = match &run.request.work {
            Work::Agent(agent) => agent.base_url_digest,
            Work::Command { .. } | Work::Job { .. } => None,
        };
        let id = ContentId { scope, endpoint_digest };
        Ok(RunKey { digest, content: LaunchContent { id, fingerprint } })
    }
}

/// Ignoring an error could reuse an answer about different files.
fn compute_fingerprint(scope: &FingerprintScope) -> Result<Rc<Fingerprint>> {
    let result = scope.compute_fingerprint(&BTreeSet::new(), &mut CommandSpec::capture_output);
    let fingerprint = result.map_err(|error| Error::new_usage(error).with_context("--key"))?;
    Ok(Rc::new(fingerprint))
}

fn compute_digest(
    inputs: RunInputs,
    key: &str,
    run: &ResolvedRun,
    checkout_root: Option<&Path>,
) -> Digest {
    // The patterns have no `..`, so a new field does not compile until it is hashed or excluded here.
    let Request {
        work,
        grant,
        ancestor_ids: _,
        remaining_depth: _,
        dependency_ids,
        placeholders,
        refreshed_inputs: _,
        limits,
        launcher,
        worktree,
        schema,
        gate,
        output,
        hooks: _,
        intercom,
        sandbox,
    } = &run.request;
    // Time limits and budgets are excluded, so that raising one does not discard completed runs.
    let Limits {
        timeout: _,
        idle_timeout: _,
        ask_timeout: _,
        retry_max_time: _,
        max_turns,
        budget: _,
    } = limits;

    // The baseline has the base URL instead, so that a change of it can be named.
    let mut work = work.clone();
    if let Work::Agent(agent) = &mut work {
        agent.base_url_digest = None;
    }
    if inputs.context.invocation.is_workflow
        && let Work::Command { argv } = &mut work
    {
        *argv = list_key_arguments(&inputs.options.exec);
    }

    let record = &run.record;
    let worktree = worktree.as_ref().map(|worktree| {
        let WorktreeRequest {
            repository: _,
            subdirectory: _,
            base,
            snapshot,
            setup_command,
            base_run_id: _,
            checks,
            cache_directories: _,
        } = worktree;
        // A snapshot has a new id at each launch. The fingerprint covers its content.
        let explicit_base =
            inputs.options.base.is_some().then_some(snapshot.as_ref().unwrap_or(base));
        match checks {
            Some(checks) => json!([setup_command, explicit_base, checks]),
            None => json!([setup_command, explicit_base]),
        }
    });
    let dependency_attempts: Vec<_> = dependency_ids
        .iter()
        .map(|&run_id| json!([run_id, read_attempt(&inputs.context.store, run_id)]))
        .collect();

    let mut settings = json!([
        [key, record.item, record.cwd, record.agent],
        [work, grant, launcher, worktree, intercom],
        [dependency_attempts, placeholders, schema, gate, max_turns],
    ]);
    // The default sandbox adds nothing, so that turning it on or off does not discard completed runs.
    if let Some(sandbox) = sandbox
        && let Some(parts) = settings.as_array_mut()
        && !(sandbox.readable_paths.is_empty()
            && sandbox.allowed_variables.is_empty()
            && sandbox.allowed_hosts.is_empty())
        && record.kind != RunKind::External
    {
        parts.push(json!([
            sandbox.readable_paths,
            sandbox.allowed_variables,
            sandbox.allowed_hosts
        ]));
    }
    let settings = replace_checkout_path(settings.to_string().as_bytes(), checkout_root);
    let task = replace_checkout_path(&run.task, checkout_root);
    let history = skip_header_line(run.transcript.as_deref().unwrap_or_default());
    let mut parts = vec![&settings[..], &task, history];
    // Only a run with a depfile records the files that it reads.
    if output.as_ref().is_some_and(|output| output.depfile.is_some()) {
        parts.push(b"depfile");
    }
    Digest::from_parts(&parts)
}

/// Replaces each occurrence of `checkout_root` in `text` that a slash or a closing quote follows.
fn replace_checkout_path(text: &[u8], checkout_root: Option<&Path>) -> Vec<u8> {
    let Some(root) = checkout_root.map(|root| root.as_os_str().as_bytes()) else {
        return text.to_vec();
    };

    let mut replaced = Vec::with_capacity(text.len());
    let mut start = 0;
    for offset in memchr::memmem::find_iter(text, root) {
        let end = offset + root.len();
        if matches!(text.get(end), Some(b'/' | b'"')) {
            replaced.extend_from_slice(&text[start..offset]);
            replaced.extend_from_slice(CHECKOUT_PLACEHOLDER);
            start = end;
        }
    }
    replaced.extend_from_slice(&text[start..]);
    replaced
}

/// A resumed dependency has a different answer under the same id. The run of an earlier batch line is not in
/// the store yet, and will be at its first attempt.
fn read_attempt(store: &Store, run_id: RunId) -> u32 {
    store.get_run(run_id).read_record().map_or(1, |record| record.attempt)
}

/// The first line of a forked transcript contains the id of the new run.
fn skip_header_line(transcript: &[u8]) -> &[u8] {
    transcript.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replace_checkout_path_keeps_paths_that_only_share_its_prefix() {
        let text = br#"["/src/app", "/src/app/lib", "/src/app2/lib"]"#;
        let expected = br#"["<checkout>", "<checkout>/lib", "/src/app2/lib"]"#;
        assert_eq!(replace_checkout_path(text, Some(Path::new("/src/app"))), expected);
    }
}
