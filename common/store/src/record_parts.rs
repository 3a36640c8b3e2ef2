//! The objects that are nested in a run's record.

use std::path::PathBuf;

use sa_model::Usage;
use serde::{Deserialize, Serialize};

use crate::checksum::FileChecksum;
use crate::id::{Digest, MessageId};
use crate::patch_stats::PatchStats;
use crate::timestamp::Timestamp;

/// A run's git worktree, and the changes captured from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorktreeRecord {
    /// The git directory that contains `git_ref`.
    pub repository: PathBuf,
    /// The commit in `repository` that `git_ref` builds on.
    pub base: String,
    /// Set after changes have been captured.
    #[serde(rename = "ref")]
    pub git_ref: Option<String>,
    /// Set while the worktree exists and may contain uncaptured changes.
    pub path: Option<PathBuf>,
    /// The files whose changes are in the patch and not in `git_ref`, because they depend on private content.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted_paths: Vec<String>,
    #[serde(rename = "patch")]
    pub patch_checksum: Option<FileChecksum>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch_stats: Option<PatchStats>,
}

/// The question of a run in state `asking`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingQuestion {
    pub id: MessageId,
    pub text: String,
    /// Whether an `--on-ask` hook is processing the question, in which case waiters ignore it.
    #[serde(rename = "is_with_hook")]
    pub is_handled_by_hook: bool,
}

/// A job at an external job provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobRecord {
    pub provider: String,
    /// `None` from just before the provider's `start` command until its reply.
    pub id: Option<String>,
    #[serde(rename = "digest")]
    pub prompt_digest: Digest,
    /// Whether the provider reported the end. Until then the job may be running, in any run state.
    #[serde(default)]
    pub has_ended: bool,
}

/// The usage of one model in one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsagePart {
    /// The start of the attempt.
    pub started_at: Timestamp,
    pub model: Option<String>,
    pub usage: Usage,
}
