//! The typed interface through which other tools call sa-launch.
//!
//! `sa-launch --request` reads a [`LaunchRequest`] as one line of JSON from stdin. It prints a JSON record for
//! each run on stdout, and JSON diagnostics on stderr.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, Write};
use std::num::NonZeroU32;
use std::str::FromStr;

use sa_os::command::ProcessGroup;
use sa_store::{ClientRecord, RunId};
use serde::{Deserialize, Serialize};

use crate::client::tool::{ToolCommand, ToolOutput, build_tool_spec};
use crate::diagnostic::build_diagnostics_flag;
use crate::error::{Error, Result};
use crate::input::{MAX_INPUT_BYTES, read_to_limit};
use crate::launch::options::LaunchOptions;

const TOOL_NAME: &str = "sa-launch";
const REQUEST_FLAG: &str = "--request";

/// What sa-launch is to start.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum LaunchAction {
    /// One run.
    Single { options: LaunchOptions },
    /// All of `runs`, or none. Each entry is trusted like a command line, and its `after` may name an earlier
    /// entry. The location of an error is `InputLocation::Item`.
    Batch {
        runs: Vec<LaunchOptions>,
        /// A model chose the options, so they may select no agent by path, and the caller's tools limit them
        /// more strictly.
        is_delegated: bool,
        /// Identifies the pool of the runs that name none. Batches with equal values share that pool.
        private_pool: Option<String>,
    },
    /// The next attempt of an ended run.
    Resume { run_id: RunId, options: LaunchOptions },
    /// The next attempt of a completed agent, whose first message is already in its inbox.
    ResumeFromInbox { run_id: RunId },
    /// A workflow, or its next attempt. `options.exec` holds the arguments of sa-flow.
    Workflow { options: LaunchOptions, resumed_run_id: Option<RunId> },
}

/// The part of a request that describes the parent agent for which sa-mcp makes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientRequest {
    pub record: ClientRecord,
    /// The value of `sa-mcp --max-cost`, which becomes the budget of `record.budget_pool_id`.
    pub total_cost: Option<f64>,
    /// The call's `jobs`, which must not exceed the default.
    pub jobs: Option<NonZeroU32>,
}

impl FromStr for ClientRequest {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchRequest {
    pub action: LaunchAction,
    /// Restricts the caller's grant to these tools, for a tool that acts for an agent outside any run.
    pub caller_tools: Option<Vec<String>>,
    pub client: Option<ClientRequest>,
    /// The bytes that follow the JSON line, which sa-launch reads where it would read stdin.
    #[serde(skip)]
    pub stdin: Vec<u8>,
}

/// The flags that select what sa-launch prints for a user.
#[derive(Clone, Copy)]
pub struct OutputFlags {
    pub wait: bool,
    pub json: bool,
}

impl LaunchRequest {
    pub fn new(action: LaunchAction) -> Self {
        Self { action, caller_tools: None, client: None, stdin: Vec::new() }
    }

    /// Runs sa-launch to completion. An error of kind `Usage` means that nothing was started.
    pub fn submit_runs(&self, process_group: ProcessGroup) -> Result<LaunchedRuns> {
        let mut command = ToolCommand::new(TOOL_NAME)?;
        command.add_args([REQUEST_FLAG, "--json"]).set_process_group(process_group);
        LaunchedRuns::from_json_records(command.run_tool(&self.to_bytes()?)?)
    }

    /// Replaces this process with sa-launch, so that signals and the exit code need no forwarding.
    pub fn exec_launcher(&self, flags: OutputFlags) -> Result<!> {
        let mut spec = build_tool_spec(TOOL_NAME)?;
        spec.add_args(build_diagnostics_flag());
        spec.add_arg(REQUEST_FLAG);
        if flags.wait {
            spec.add_arg("--wait");
        }
        if flags.json {
            spec.add_arg("--json");
        }

        // A pipe would have no writer after the exec.
        let stdin = write_temporary_file(&self.to_bytes()?).map_err(|error| {
            let directory = tempfile::env::temp_dir();
            Error::from_io(format!("write a temporary file in {}", directory.display()), error)
        })?;
        Err(Error::from_io(format!("execute {TOOL_NAME}"), spec.replace_process(stdin.into())))
    }

    /// Reads the JSON line from `source`, and leaves the bytes after it unread. `stdin` is empty in the result.
    pub fn read_json_line(source: &mut impl BufRead) -> Result<Self> {
        let mut line = Vec::new();
        source
            .take(MAX_INPUT_BYTES as u64 + 1)
            .read_until(b'\n', &mut line)
            .map_err(|error| Error::from_io("read the launch request", error))?;
        let line = read_to_limit(line.as_slice(), "the launch request", MAX_INPUT_BYTES)?;
        serde_json::from_slice(&line)
            .map_err(|error| Error::new_usage(error).with_context("invalid launch request"))
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec(self)
            .map_err(|error| Error::new_usage(error).with_context("invalid launch request"))?;
        bytes.push(b'\n');
        bytes.extend(&self.stdin);
        Ok(bytes)
    }
}

fn write_temporary_file(content: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

/// The result of a successful launch.
pub struct LaunchedRuns {
    /// In the order of the request.
    pub run_ids: Vec<RunId>,
    pub warnings: Vec<String>,
}

impl LaunchedRuns {
    /// Parses the output of a tool that prints one run id on each line, as `sa-flow --detach` does.
    pub fn from_id_lines(output: ToolOutput) -> Result<Self> {
        let mut run_ids = Vec::new();
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            run_ids.push(line.parse().map_err(Error::new_internal)?);
        }
        Ok(Self { run_ids, warnings: output.warnings })
    }

    fn from_json_records(output: ToolOutput) -> Result<Self> {
        #[derive(Deserialize)]
        struct RecordId {
            id: RunId,
        }

        let mut run_ids = Vec::new();
        for record in serde_json::Deserializer::from_slice(&output.stdout).into_iter() {
            let RecordId { id } = record.map_err(|error| {
                Error::new_internal(error).with_context(format!("invalid output of {TOOL_NAME}"))
            })?;
            run_ids.push(id);
        }
        Ok(Self { run_ids, warnings: output.warnings })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn request_round_trips_and_leaves_stdin_unread() {
        let options = LaunchOptions {
            task: Some("line 1\nline 2".into()),
            timeout: Some(Duration::from_millis(1500)),
            ..LaunchOptions::default()
        };
        let mut request = LaunchRequest::new(LaunchAction::Single { options });
        request.stdin = b"script\n".to_vec();

        let bytes = request.to_bytes().unwrap();
        let mut unread_bytes = bytes.as_slice();
        let parsed = LaunchRequest::read_json_line(&mut unread_bytes).unwrap();
        assert_eq!(parsed.action, request.action);
        assert_eq!(unread_bytes, request.stdin);
    }

    #[test]
    fn request_with_unknown_option_is_rejected() {
        let line = r#"{"action": {"single": {"options": {"future-option": true}}}}"#;
        let error = LaunchRequest::read_json_line(&mut line.as_bytes()).unwrap_err();
        assert!(error.to_string().contains("future-option"), "{error}");
    }
}
