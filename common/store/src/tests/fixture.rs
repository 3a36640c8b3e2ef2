//! Sample values, and a store in a temporary directory.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use sa_model::{Budget, Usage};
use serde_json::json;
use tempfile::TempDir;

use crate::*;

pub const USAGE: Usage =
    Usage { input: 1, output: 2, cache_read: 3, cache_write: 4, cost: Some(0.5) };
pub const USAGE_JSON: &str = r#"{"input":1,"output":2,"cache_read":3,"cache_write":4,"cost":0.5}"#;
pub const DIGEST: &str = "d123456789abcdefghjkmnpq";

pub fn get_timestamp(second: u8) -> Timestamp {
    format!("2001-02-03T04:05:0{second}Z").parse().unwrap()
}

pub fn get_run_id() -> RunId {
    "r123456789".parse().unwrap()
}

/// Returns a record in which only the required fields are set.
pub fn build_minimal_record() -> Record {
    let record = Record::new(RunKind::Command, "exec".into(), "/cwd".into());
    Record { id: get_run_id(), created_at: get_timestamp(0), ..record }
}

/// Returns a request in which every field is set.
pub fn build_full_request() -> Request {
    Request {
        work: Work::Agent(Box::new(AgentRequest {
            runner: "pi".into(),
            program: "/pi".into(),
            model: Some("m".into()),
            fallback_models: vec!["f".into()],
            thinking: Some("low".into()),
            system_prompt: Some("system".into()),
            appended_system_prompt: Some("appended".into()),
            project_context: true,
            skills: Some(vec!["/skill".into()]),
            extensions: vec!["/extension".into()],
            extra_directories: vec!["/extra".into()],
            fork_source: Some("source".into()),
            ephemeral: false,
            base_url_digest: None,
            images: Vec::new(),
        })),
        grant: Grant::Restricted(ToolSet::from_iter(["read", "bash"])),
        ancestor_ids: vec!["a123456789".parse().unwrap()],
        remaining_depth: 2,
        dependency_ids: vec!["b123456789".parse().unwrap()],
        placeholders: vec![PlaceholderOffset { argument_index: Some(1), offset: 2 }],
        refreshed_inputs: Vec::new(),
        limits: Limits {
            timeout: Some(Duration::from_millis(1500)),
            idle_timeout: Some(Duration::from_secs(2)),
            ask_timeout: Some(Duration::from_secs(3)),
            retry_max_time: None,
            max_turns: Some(4),
            budget: Budget { cost: Some(1.0), tokens: Some(5) },
        },
        launcher: Some(RemoteLauncher { command: vec!["ssh".into()], uses_shell: true }),
        worktree: Some(WorktreeRequest {
            snapshot: None,
            repository: "/git".into(),
            subdirectory: "sub".into(),
            base: "base".into(),
            setup_command: Some("make".into()),
            base_run_id: None,
            checks: None,
            cache_directories: Vec::new(),
        }),
        schema: Some(json!({"type": "object", "enum": []})),
        gate: Some(Gate { command: "test".into(), max_retries: 6 }),
        output: Some(OutputFile {
            path: "/out".into(),
            modified_at: get_timestamp(0),
            depfile: None,
        }),
        hooks: Hooks {
            on_start: Some("start".into()),
            on_end: Some("end".into()),
            on_ask: Some("ask".into()),
        },
        intercom: true,
        sandbox: None,
    }
}

pub struct TestStore {
    pub store: Store,
    directory: TempDir,
}

impl TestStore {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { store: Store::open_at(directory.path()).unwrap(), directory }
    }

    /// Publishes the minimal record without locking it, so that the run reads as lost.
    pub fn create_run(&self) -> Run {
        let new_run =
            NewRun { record: &build_minimal_record(), request: &build_full_request(), task: b"" };
        let mut staged_run = self.store.get_staging_area().stage_run(new_run).unwrap();
        staged_run.publish_run().unwrap();
        staged_run.commit_run();
        self.store.get_run(get_run_id())
    }

    /// `path` is absolute, or relative to the store's root.
    pub fn read_file(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.directory.path().join(path)).unwrap()
    }

    pub fn read_last_line(&self, path: impl AsRef<Path>) -> String {
        self.read_file(path).lines().last().unwrap().into()
    }

    pub fn append_line(&self, path: impl AsRef<Path>, line: impl std::fmt::Display) {
        let path = self.directory.path().join(path);
        writeln!(fs::File::options().create(true).append(true).open(path).unwrap(), "{line}")
            .unwrap();
    }
}
