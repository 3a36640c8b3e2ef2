//! The state of a run at one point in time: a line of `record.jsonl`.

use std::path::{Path, PathBuf};

use sa_model::Usage;
use serde::{Deserialize, Serialize};

use crate::checksum::FileChecksum;
use crate::client::ClientRecord;
use crate::error::{Result, StoreError};
use crate::failure::{Failure, FailureReason};
use crate::format::{FORMAT_VERSION, check_format_version};
use crate::id::{AttemptId, BatchId, Digest, LaunchId, PoolId, RunId};
use crate::record_parts::{JobRecord, PendingQuestion, UsagePart, WorktreeRecord};
use crate::run_state::{Activity, RunKind, RunState, WaitCondition};
use crate::sandbox::SandboxRecord;
use crate::timestamp::Timestamp;
use crate::unknown_keys::UnknownKeys;

/// The complete state of a run. Fields after `created_at` are omitted from the file while unset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub id: RunId,
    pub attempt: u32,
    pub state: RunState,
    pub kind: RunKind,
    pub runner: String,
    pub cwd: PathBuf,
    pub created_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub started_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// The start of the task or command, for listings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub title: String,
    /// The input line of `--each`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub item: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent_path: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(rename = "parent", default, skip_serializing_if = "is_default")]
    pub parent_id: Option<RunId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: Option<Box<ClientRecord>>,
    /// The total of all attempts, excluding descendants.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// Divides `usage`. Empty while all of it belongs to the current attempt and `model`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage_parts: Vec<UsagePart>,
    /// `None` if this attempt has no task.
    #[serde(rename = "task", default, skip_serializing_if = "is_default")]
    pub task_checksum: Option<FileChecksum>,
    /// Covers this attempt's output, which is the answer only if the run completed.
    #[serde(rename = "output", default, skip_serializing_if = "is_default")]
    pub output_checksum: Option<FileChecksum>,
    /// Whether the answer was validated against a schema, and is therefore JSON.
    #[serde(rename = "has_value", default, skip_serializing_if = "is_default")]
    pub has_json_output: bool,
    /// The digest of `--key` and the request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<Digest>,
    /// When `--key` last reused the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused_at: Option<Timestamp>,
    /// Set for the runs of a launch with several items. Unlike `batch_id`, it is never cleared.
    #[serde(rename = "launch", default, skip_serializing_if = "is_default")]
    pub launch_id: Option<LaunchId>,
    #[serde(rename = "pool", default, skip_serializing_if = "is_default")]
    pub pool_id: Option<PoolId>,
    /// The name that the launch gave for `pool_id`. Read it with [`Self::get_pool_name`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub pool_name: Option<String>,
    /// The file that this attempt's answer is written to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output_path: Option<PathBuf>,
    /// Set while the run is queued in a batch and has no supervisor.
    #[serde(rename = "batch", default, skip_serializing_if = "is_default")]
    pub batch_id: Option<BatchId>,
    /// The supervisor's process id, for display. Liveness is determined by the lock alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pid: Option<u32>,
    /// The runner's id for the conversation.
    #[serde(rename = "session", default, skip_serializing_if = "is_default")]
    pub session_id: Option<String>,
    #[serde(rename = "turns", default, skip_serializing_if = "is_default")]
    pub turn_count: u32,
    /// Whether the agent neared a limit and was prompted for its final answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wrapped_up: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub context_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub activity: Option<Activity>,
    /// Read it with [`Self::get_wait_condition`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting_for: Option<WaitCondition>,
    /// When a live run retries its provider, or when the limit that failed a run is reset.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_at: Option<Timestamp>,
    /// The current phase of a workflow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub phase: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub question: Option<PendingQuestion>,
    /// The tools that the agent called without permission.
    #[serde(rename = "denied", default, skip_serializing_if = "is_default")]
    pub denied_tools: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub worktree: Option<Box<WorktreeRecord>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub job: Option<Box<JobRecord>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sandbox: Option<Box<SandboxRecord>>,
    /// Keys from a newer sa, which are written back unchanged. Empty in a record from the index.
    #[serde(skip)]
    pub unknown_keys: UnknownKeys,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Record {
    /// Returns the record of a new, queued run with a random id.
    pub fn new(kind: RunKind, runner: String, cwd: PathBuf) -> Self {
        Self {
            format: FORMAT_VERSION,
            id: RunId::generate_random(),
            attempt: 1,
            state: RunState::Queued,
            kind,
            runner,
            cwd,
            created_at: Timestamp::from_current_time(),
            started_at: None,
            ended_at: None,
            failure: None,
            exit_code: None,
            name: None,
            tags: Vec::new(),
            title: String::new(),
            item: None,
            agent: None,
            agent_path: None,
            model: None,
            parent_id: None,
            client: None,
            usage: Usage::default(),
            usage_parts: Vec::new(),
            task_checksum: None,
            output_checksum: None,
            has_json_output: false,
            key: None,
            reused_at: None,
            launch_id: None,
            pool_id: None,
            pool_name: None,
            output_path: None,
            batch_id: None,
            pid: None,
            session_id: None,
            turn_count: 0,
            wrapped_up: false,
            context_tokens: None,
            activity: None,
            waiting_for: None,
            retry_at: None,
            phase: None,
            question: None,
            denied_tools: Vec::new(),
            worktree: None,
            job: None,
            sandbox: None,
            unknown_keys: UnknownKeys::default(),
        }
    }

    /// Returns the pool that holds the budget of the sa-mcp that started this attempt.
    pub fn get_budget_pool_id(&self) -> Option<PoolId> {
        self.client.as_ref()?.budget_pool_id
    }

    /// Parses a line that was read from `path`, and keeps its unknown keys.
    pub(crate) fn parse_line(path: &Path, line: &[u8]) -> Result<Self> {
        let parse_result = UnknownKeys::parse_document::<Self>(line);
        // A newer format takes precedence over a parse error, which it may have caused.
        if !parse_result.as_ref().is_ok_and(|(record, _)| record.format <= FORMAT_VERSION) {
            check_format_version(path, line)?;
        }

        let (mut record, unknown_keys) =
            parse_result.map_err(|error| StoreError::from_corruption(path, error))?;
        record.unknown_keys = unknown_keys;
        Ok(record)
    }

    pub(crate) fn encode_line(&self) -> Vec<u8> {
        self.unknown_keys.encode_document(self)
    }

    pub fn get_failure_reason(&self) -> Option<&FailureReason> {
        self.failure.as_ref().map(|failure| &failure.reason)
    }

    /// Whether the supervisor exited without writing a final record.
    pub fn is_lost(&self) -> bool {
        self.get_failure_reason() == Some(&FailureReason::Lost)
    }

    /// Returns what blocks the run. A queued run with no stored condition waits for its pool, if it has one.
    pub fn get_wait_condition(&self) -> Option<WaitCondition> {
        let is_in_pool_queue = self.state == RunState::Queued && self.pool_id.is_some();
        self.waiting_for.or(is_in_pool_queue.then_some(WaitCondition::Pool))
    }

    /// Returns `None` if the run has no pool, or the unnamed pool of one launch.
    pub fn get_pool_name(&self) -> Option<&str> {
        if self.pool_name.is_none() && self.pool_id? == PoolId::from_default_name(self.parent_id) {
            return Some(PoolId::DEFAULT_NAME);
        }
        self.pool_name.as_deref()
    }

    pub fn get_attempt_id(&self) -> AttemptId {
        AttemptId { run_id: self.id, attempt: self.attempt }
    }

    /// Returns each `HOST:PORT` that the sandbox denied.
    pub fn get_denied_hosts(&self) -> &[String] {
        self.sandbox.as_ref().map_or(&[], |sandbox| &sandbox.denied_hosts)
    }

    /// Returns the denied tools, followed by the denied hosts.
    pub fn list_denials(&self) -> Vec<String> {
        [&self.denied_tools, self.get_denied_hosts()].concat()
    }

    /// Returns the external job, unless its provider reported that it ended.
    pub fn get_unfinished_job(&self) -> Option<&JobRecord> {
        self.job.as_deref().filter(|job| !job.has_ended)
    }

    /// Whether the run has ended while its external job may be running or have an unfetched answer.
    pub fn has_orphaned_job(&self) -> bool {
        !self.state.is_live() && self.get_unfinished_job().is_some()
    }

    /// Returns the id, followed by the item or the name in parentheses if there is one.
    pub fn format_label(&self) -> String {
        match self.item.as_ref().or(self.name.as_ref()) {
            Some(description) => format!("{} ({description})", self.id),
            None => self.id.to_string(),
        }
    }

    /// Adds `usage` of the current attempt and model.
    pub fn add_usage(&mut self, usage: Usage) {
        self.usage += usage;
        let part = self.build_usage_part(usage);
        let Some(last_part) = self.usage_parts.last_mut() else { return };
        if last_part.started_at == part.started_at && last_part.model == part.model {
            last_part.usage += usage;
        } else if !usage.is_zero() {
            self.usage_parts.push(part);
        }
    }

    /// Changes the model. The usage so far stays with the previous one.
    pub fn set_model(&mut self, model: String) {
        if self.model.as_ref() != Some(&model) {
            self.save_usage_parts();
            self.model = Some(model);
        }
    }

    /// Returns at least one part. The parts add up to `usage`.
    pub fn list_usage_parts(&self) -> Vec<UsagePart> {
        if self.usage_parts.is_empty() {
            return vec![self.build_usage_part(self.usage)];
        }
        self.usage_parts.clone()
    }

    /// Must precede a change of `started_at` or `model`.
    fn save_usage_parts(&mut self) {
        if !self.usage.is_zero() {
            self.usage_parts = self.list_usage_parts();
        }
    }

    fn build_usage_part(&self, usage: Usage) -> UsagePart {
        let started_at = self.started_at.unwrap_or(self.created_at);
        UsagePart { started_at, model: self.model.clone(), usage }
    }

    pub fn mark_started(&mut self) {
        self.state = RunState::Running;
        self.waiting_for = None;
        self.started_at = Some(Timestamp::from_current_time());
    }

    /// Sets the final `state`, and clears the fields that apply only to a live run.
    pub fn mark_ended(&mut self, state: RunState, failure: Option<Failure>) {
        self.state = state;
        self.retry_at = failure.as_ref().and_then(Failure::get_reset_time);
        self.failure = failure;
        self.ended_at = Some(Timestamp::from_current_time());
        self.batch_id = None;
        self.pid = None;
        self.activity = None;
        self.waiting_for = None;
        self.question = None;
    }

    /// Increments `attempt`, and clears the outcome of the previous attempt.
    pub fn queue_next_attempt(&mut self) {
        self.save_usage_parts();
        self.attempt += 1;
        self.state = RunState::Queued;
        self.started_at = None;
        self.ended_at = None;
        self.failure = None;
        self.retry_at = None;
        self.exit_code = None;
        self.output_checksum = None;
        self.has_json_output = false;
        self.wrapped_up = false;
        self.phase = None;
        self.denied_tools.clear();
        self.sandbox = None;
        self.unknown_keys.discard_nested(&["failure", "question", "task", "output"]);
    }
}
