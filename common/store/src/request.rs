//! The fully resolved launch of a run: `request.json`, which sa-launch writes for the supervisor.
//!
//! The serialized field names and their order are inputs to the `--key` digest.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_model::Budget;
use sa_model::pacing::retry::DEFAULT_RETRY_MAX_TIME;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::grant::Grant;
use crate::id::{Digest, RunId};
use crate::sandbox::SandboxRequest;
use crate::timestamp::Timestamp;

/// Everything that a supervisor needs to execute a run, except the task and the environment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub work: Work,
    pub grant: Grant,
    /// The parent first, the root last.
    #[serde(rename = "ancestors")]
    pub ancestor_ids: Vec<RunId>,
    /// The number of levels of agents that may still be nested below this run.
    #[serde(rename = "depth_left")]
    pub remaining_depth: u32,
    /// The runs that `--after` names.
    #[serde(rename = "after")]
    pub dependency_ids: Vec<RunId>,
    /// Where the answers of `dependency_ids` are inserted. Offsets are stored instead of markers,
    /// so that inserted text is never expanded again.
    #[serde(rename = "holes")]
    pub placeholders: Vec<PlaceholderOffset>,
    /// In the order of the task, where each precedes or follows all placeholders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refreshed_inputs: Vec<RefreshedInput>,
    pub limits: Limits,
    pub launcher: Option<RemoteLauncher>,
    pub worktree: Option<WorktreeRequest>,
    pub schema: Option<Value>,
    pub gate: Option<Gate>,
    pub output: Option<OutputFile>,
    pub hooks: Hooks,
    /// Whether the run may send questions to its parent and mail to its siblings.
    pub intercom: bool,
    /// `None` if the run has no sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxRequest>,
}

impl Request {
    /// Returns the sandbox if it contains the work itself. That of a launcher or a job contains only the gate.
    pub fn get_work_sandbox(&self) -> Option<&SandboxRequest> {
        if self.launcher.is_some() || matches!(self.work, Work::Job { .. }) {
            return None;
        }
        self.sandbox.as_ref()
    }

    /// Returns `template` with `replacement` inserted at each of its placeholders. `template` is the
    /// command's argument at `argument_index`, or the task if that is `None`.
    pub fn substitute_placeholders(
        &self,
        argument_index: Option<usize>,
        template: &[u8],
        replacement: &[u8],
    ) -> Vec<u8> {
        let mut substituted = Vec::new();
        let mut start = 0;
        for placeholder in &self.placeholders {
            if placeholder.argument_index != argument_index {
                continue;
            }
            let end = placeholder.offset.clamp(start, template.len());
            substituted.extend_from_slice(&template[start..end]);
            substituted.extend_from_slice(replacement);
            start = end;
        }
        substituted.extend_from_slice(&template[start..]);
        substituted
    }
}

/// What the supervisor starts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Agent(Box<AgentRequest>),
    /// Reads the task from stdin, and writes the answer to stdout.
    Command {
        argv: Vec<String>,
    },
    /// A job at an external job provider.
    Job {
        provider: String,
        program: PathBuf,
        options: Value,
    },
}

/// The runner's settings for an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentRequest {
    pub runner: String,
    pub program: PathBuf,
    pub model: Option<String>,
    #[serde(rename = "fallbacks")]
    pub fallback_models: Vec<String>,
    pub thinking: Option<String>,
    /// Replaces the runner's default system prompt.
    #[serde(rename = "system")]
    pub system_prompt: Option<String>,
    #[serde(rename = "append_system")]
    pub appended_system_prompt: Option<String>,
    pub project_context: bool,
    /// If `None`, the runner discovers skills itself.
    pub skills: Option<Vec<PathBuf>>,
    pub extensions: Vec<PathBuf>,
    #[serde(rename = "extra_dirs")]
    pub extra_directories: Vec<PathBuf>,
    /// The runner's id or path for the conversation to fork.
    #[serde(rename = "fork")]
    pub fork_source: Option<String>,
    pub ephemeral: bool,
    /// Identifies the servers of `model` and `fallback_models`. A URL may contain a password, so it is not stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_url_digest: Option<Digest>,
    /// The `-i` images, which are sent with the task of the current attempt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<InputImage>,
}

/// An image whose content is in the run's directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputImage {
    pub media_type: String,
    /// The digest of the content.
    pub digest: Digest,
}

impl InputImage {
    pub fn from_content(media_type: &str, content: &[u8]) -> Self {
        Self { media_type: media_type.to_owned(), digest: Digest::from_parts(&[content]) }
    }
}

/// The position of a placeholder in the task or in a command's argument.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaceholderOffset {
    /// `None` for the task.
    #[serde(rename = "argument")]
    pub argument_index: Option<usize>,
    /// In bytes.
    pub offset: usize,
}

/// An `-i` file that is read again when the run starts, because a dependency may have written it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefreshedInput {
    /// A canonical path.
    pub path: PathBuf,
    /// The position in the task of the content that the file had at launch.
    pub byte_range: Range<usize>,
    pub allows_empty: bool,
}

/// The time, turn and usage limits of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub ask_timeout: Option<Duration>,
    /// `None` selects the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_max_time: Option<Duration>,
    pub max_turns: Option<u32>,
    pub budget: Budget,
}

impl Limits {
    pub fn get_retry_max_time(&self) -> Duration {
        self.retry_max_time.unwrap_or(DEFAULT_RETRY_MAX_TIME)
    }
}

/// A command prefix, such as `srun` or `ssh host`, that starts the agent on another host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteLauncher {
    pub command: Vec<String>,
    /// Whether `command` passes its arguments to a shell, so that they need quoting.
    #[serde(rename = "shell")]
    pub uses_shell: bool,
}

/// The git worktree to create for a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeRequest {
    pub repository: PathBuf,
    /// The working directory, relative to the root of the worktree.
    pub subdirectory: PathBuf,
    /// A commit in `repository`, or the ref of a run that may still be live.
    pub base: String,
    /// The commit with the files to start from, if they are not those of `base`. It is in the run's own repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    #[serde(rename = "setup")]
    pub setup_command: Option<String>,
    /// The run that `--base` names.
    #[serde(rename = "base_run", default, skip_serializing_if = "Option::is_none")]
    pub base_run_id: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<PatchChecks>,
    /// The directories of `--worktree-cache`, relative to the root of the worktree.
    #[serde(rename = "cache", default, skip_serializing_if = "Vec::is_empty")]
    pub cache_directories: Vec<String>,
}

/// The conditions that a run's patch must meet for the run to complete.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PatchChecks {
    /// The globs of `--protect-path`.
    pub protected_paths: Vec<String>,
    pub requires_changes: bool,
    /// Applies only to a run without a gate, whose own limit otherwise covers both.
    #[serde(rename = "retries")]
    pub max_retries: u32,
}

impl WorktreeRequest {
    /// `launch_directory` is the directory in the checkout that the run was launched for.
    pub fn get_checkout_root<'a>(&self, launch_directory: &'a Path) -> &'a Path {
        let depth = self.subdirectory.components().count();
        launch_directory.ancestors().nth(depth).unwrap_or(launch_directory)
    }

    /// Joins `worktree_path` and `subdirectory`, without a trailing slash if the latter is empty.
    pub fn get_working_directory(&self, worktree_path: &Path) -> PathBuf {
        worktree_path.components().chain(self.subdirectory.components()).collect()
    }
}

/// A shell command that must succeed for the run to complete.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gate {
    pub command: String,
    #[serde(rename = "retries")]
    pub max_retries: u32,
}

/// The file that `--output` names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputFile {
    pub path: PathBuf,
    /// The modification time to set. It precedes reading the inputs, so Make detects later edits.
    #[serde(rename = "dated")]
    pub modified_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub depfile: Option<Box<Depfile>>,
}

impl OutputFile {
    /// Iterates over the files that are written: the answer and the depfile.
    pub fn iter_paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.path].into_iter().chain(self.depfile.as_ref().map(|depfile| &depfile.path))
    }
}

/// The make rule that `--depfile` names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Depfile {
    pub path: PathBuf,
    /// The output file as the launch named it, because make compares names and not files.
    pub target: PathBuf,
    /// The current directory of the launch, to which the names in the rule are relative.
    pub directory: PathBuf,
    /// The directory to which the paths in the run's `ReadLog` are relative.
    pub root: PathBuf,
    /// The absolute paths of the files that the launch has read.
    #[serde(rename = "inputs")]
    pub input_paths: Vec<PathBuf>,
}

/// Shell commands that the supervisor runs on lifecycle events.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hooks {
    pub on_start: Option<String>,
    pub on_end: Option<String>,
    pub on_ask: Option<String>,
}
