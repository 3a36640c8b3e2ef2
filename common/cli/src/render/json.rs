//! The `--json` representation of a run. sa-reference(7) documents the field names.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::{fmt, io};

use sa_model::Usage;
use sa_os::utf8;
use sa_store::{
    Activity, FailureReason, JobRecord, Receipt, Record, Run, RunId, RunKind, RunState, Timestamp,
    VerifiedFile, WaitCondition, WorktreeRecord,
};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::error::{Error, Result};

/// The fields that the `--json` output of every tool contains.
#[derive(Serialize)]
pub struct RunSummary<'a> {
    id: RunId,
    state: RunState,
    reason: Option<&'a FailureReason>,
    error: Option<&'a str>,
    name: Option<&'a str>,
    tags: &'a [String],
    agent: Option<&'a str>,
    runner: &'a str,
    model: Option<&'a str>,
    cwd: &'a Path,
    parent: Option<RunId>,
    attempt: u32,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_at: Option<Timestamp>,
    exit_code: Option<i32>,
    usage: Usage,
    task_summary: &'a str,
    item: Option<&'a str>,
    pool: Option<&'a str>,
    output_path: Option<&'a Path>,
    #[serde(rename = "pinned")]
    is_pinned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_for: Option<WaitCondition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worktree: Option<WorktreeSummary<'a>>,
    #[serde(rename = "reused", skip_serializing_if = "std::ops::Not::not")]
    is_reused: bool,
}

impl<'a> RunSummary<'a> {
    pub fn read_from_run(run: &Run, record: &'a Record) -> Self {
        Self { is_pinned: run.get_pin().is_set(), ..Self::from_record(record) }
    }

    /// Reads no file, for a listing of many runs.
    pub fn from_listing(record: &'a Record, pinned_ids: &HashSet<RunId>) -> Self {
        Self { is_pinned: pinned_ids.contains(&record.id), ..Self::from_record(record) }
    }

    fn from_record(record: &'a Record) -> Self {
        Self {
            id: record.id,
            state: record.state,
            reason: record.get_failure_reason(),
            error: record.failure.as_ref().map(|failure| failure.message.as_str()),
            name: record.name.as_deref(),
            tags: &record.tags,
            agent: record.agent.as_deref(),
            runner: &record.runner,
            model: record.model.as_deref(),
            cwd: &record.cwd,
            parent: record.parent_id,
            attempt: record.attempt,
            created_at: record.created_at,
            started_at: record.started_at,
            ended_at: record.ended_at,
            retry_at: record.retry_at,
            exit_code: record.exit_code,
            usage: record.usage,
            task_summary: &record.title,
            item: record.item.as_deref(),
            pool: record.get_pool_name(),
            output_path: record.output_path.as_deref(),
            is_pinned: false,
            waiting_for: record.get_wait_condition(),
            worktree: record.worktree.as_deref().map(WorktreeSummary::from_record),
            is_reused: record.reused_at.is_some(),
        }
    }
}

/// The summary, the answer, and the optional fields that apply to the run.
/// Serializing it consumes the answer, so it can be serialized only once.
#[derive(Serialize)]
pub struct RunDetail<'a> {
    #[serde(flatten)]
    summary: RunSummary<'a>,
    result: Option<StreamedText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partial: Option<StreamedText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    messages: Vec<Receipt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent_path: Option<&'a Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turns: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wrapped_up: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    denied: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sandbox: Option<SandboxSummary<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<&'a Activity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<JobSummary<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
}

impl<'a> RunDetail<'a> {
    /// Verifies the output of `run`, and reads its message receipts.
    pub fn read_from_run(run: &Run, record: &'a Record) -> Result<Self> {
        let output = run.get_output().open_verified(record)?;
        let mut result = None;
        let mut partial = None;
        let mut value = None;
        if record.state == RunState::Completed {
            result = Some(StreamedText(RefCell::new(output)));
            if record.has_json_output {
                value = Some(read_json_answer(run, record)?);
            }
        } else if output.get_byte_count() > 0 {
            partial = Some(StreamedText(RefCell::new(output)));
        }

        let is_agent = record.kind == RunKind::Agent;
        Ok(Self {
            summary: RunSummary::read_from_run(run, record),
            result,
            partial,
            value,
            messages: run.get_inbox().read_receipts(record)?,
            question: record.question.as_ref().map(|question| question.text.as_str()),
            agent_path: record.agent_path.as_deref(),
            session: record.session_id.as_deref(),
            turns: is_agent.then_some(record.turn_count),
            wrapped_up: is_agent.then_some(record.wrapped_up),
            context_tokens: record.context_tokens,
            denied: record.list_denials(),
            sandbox: record
                .sandbox
                .as_ref()
                .map(|sandbox| SandboxSummary { enforced: &sandbox.enforced }),
            activity: record.activity.as_ref(),
            phase: record.phase.as_deref(),
            job: record.job.as_deref().map(JobSummary::from_record),
            pid: record.pid,
        })
    }
}

#[derive(Serialize)]
struct SandboxSummary<'a> {
    enforced: &'a [String],
}

#[derive(Serialize)]
struct WorktreeSummary<'a> {
    base: &'a str,
    #[serde(rename = "ref")]
    git_ref: Option<&'a str>,
    path: Option<&'a Path>,
    patch_bytes: Option<u64>,
    files_changed: Option<u64>,
    insertions: Option<u64>,
    deletions: Option<u64>,
}

impl<'a> WorktreeSummary<'a> {
    fn from_record(worktree: &'a WorktreeRecord) -> Self {
        Self {
            base: &worktree.base,
            git_ref: worktree.git_ref.as_deref(),
            path: worktree.path.as_deref(),
            patch_bytes: worktree.patch_checksum.map(|checksum| checksum.byte_count),
            files_changed: worktree.patch_stats.map(|stats| stats.files_changed),
            insertions: worktree.patch_stats.map(|stats| stats.insertions),
            deletions: worktree.patch_stats.map(|stats| stats.deletions),
        }
    }
}

#[derive(Serialize)]
struct JobSummary<'a> {
    provider: &'a str,
    id: Option<&'a str>,
}

impl<'a> JobSummary<'a> {
    fn from_record(job: &'a JobRecord) -> Self {
        Self { provider: &job.provider, id: job.id.as_deref() }
    }
}

/// Serializes a file as a JSON string without loading all of it into memory.
struct StreamedText(RefCell<VerifiedFile>);

impl Serialize for StreamedText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // serde_json attributes every `fmt::Error` to its own writer, so a read error is returned separately.
        let read_error = RefCell::new(None);
        let text = fmt::from_fn(|formatter| {
            let mut write_result = Ok(());
            let copy_result = utf8::read_text_chunks(&mut *self.0.borrow_mut(), |chunk| {
                write_result = formatter.write_str(chunk);
                write_result.map_err(io::Error::other)
            });
            if write_result.is_ok() {
                read_error.replace(copy_result.err());
            }
            write_result
        });

        let serialized = serializer.collect_str(&text)?;
        match read_error.take() {
            Some(error) => {
                Err(serde::ser::Error::custom(format!("cannot read the output: {error}")))
            }
            None => Ok(serialized),
        }
    }
}

fn read_json_answer(run: &Run, record: &Record) -> Result<Value> {
    let answer = run.get_output().open_verified(record)?.into_bytes()?;
    serde_json::from_slice(&answer).map_err(|error| {
        Error::new_internal(error)
            .with_context(format!("cannot parse the answer of run {}", record.id))
    })
}
