//! The files that a run depends on, and whether it can change them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use sa_config::tool_names::WRITE_TOOLS;
use sa_git::{Fingerprint, FingerprintScope};
use sa_store::{Baseline, Digest, Record, Request, RunKind, Store, Work};

const OUTPUT_STREAM_PATHS: [&str; 2] = ["/dev/fd/1", "/dev/fd/2"];

/// What `--key` identifies a run by.
#[derive(Clone)]
pub struct RunKey {
    /// Covers the key and the request.
    pub digest: Digest,
    pub content: LaunchContent,
}

/// Equal for the runs of a launch that have the same directories and model server.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ContentId {
    pub scope: FingerprintScope,
    pub endpoint_digest: Option<Digest>,
}

/// The current inputs of a run, other than its request.
#[derive(Clone)]
pub struct LaunchContent {
    pub id: ContentId,
    pub fingerprint: Rc<Fingerprint>,
}

impl LaunchContent {
    /// Returns the baseline of a launch that writes `output_paths`, and the files that its stdout and stderr
    /// are redirected to.
    pub fn to_baseline(&self, output_paths: &[PathBuf]) -> Baseline {
        let stream_paths =
            OUTPUT_STREAM_PATHS.map(|path| fs::canonicalize(path).unwrap_or_default());
        let output_names = self.list_entry_names(output_paths.iter().chain(&stream_paths));

        let mut fingerprint = Fingerprint::clone(&self.fingerprint);
        fingerprint.retain(|name, _| !output_names.contains(name));
        Baseline { fingerprint, endpoint_digest: self.id.endpoint_digest, output_names }
    }

    /// Omits the paths that are outside the scope.
    pub fn list_entry_names(
        &self,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for path in paths {
            if self.id.scope.covers_path(path.as_ref()) {
                names.insert(self.id.scope.format_entry_name(path.as_ref()));
            }
        }
        names
    }
}

/// The cause of a file's change during a run.
#[derive(Clone, Copy, PartialEq)]
pub enum ChangeOrigin {
    /// The run reads only its worktree, so no change affects it.
    Irrelevant,
    /// The run may have made the change, which is then part of its result.
    Run,
    /// The run cannot make the change, and may have read either version of the file.
    External,
}

impl ChangeOrigin {
    pub fn from_request(kind: RunKind, request: &Request) -> Self {
        if request.worktree.is_some() {
            let is_isolated = get_extra_directories(request).is_empty();
            return if is_isolated { Self::Irrelevant } else { Self::External };
        }

        let is_limited_by_grant = matches!(kind, RunKind::Agent | RunKind::Workflow);
        let has_write_tool = WRITE_TOOLS.iter().any(|tool| request.grant.allows_tool(tool));
        if !is_limited_by_grant || has_write_tool || request.gate.is_some() {
            Self::Run
        } else {
            Self::External
        }
    }
}

pub fn build_scope(store: &Store, record: &Record, request: &Request) -> FingerprintScope {
    FingerprintScope::new(&record.cwd, get_extra_directories(request), store.get_root())
}

fn get_extra_directories(request: &Request) -> &[PathBuf] {
    match &request.work {
        Work::Agent(agent) => &agent.extra_directories,
        Work::Command { .. } | Work::Job { .. } => &[],
    }
}
