//! The typed interface through which other tools call sa-flow.

use std::path::Path;
use std::time::Duration;

use sa_os::command::ProcessGroup;
use sa_store::RunId;

use crate::args::STDIN_ARGUMENT;
use crate::client::launch::{ClientRequest, LaunchedRuns};
use crate::client::tool::ToolCommand;
use crate::error::{Error, Result};
use crate::launch::workflow::{ScriptReference, WorkflowSettings};

const TOOL_NAME: &str = "sa-flow";

#[derive(Debug, thiserror::Error)]
#[error("name '{name}' must be that of a saved workflow, not of a file")]
struct SavedNameError {
    name: String,
}

#[derive(Clone, Copy)]
pub enum ScriptSource<'a> {
    /// JavaScript source code.
    Text(&'a str),
    /// An absolute path.
    File(&'a Path),
    /// A saved or built-in workflow. A path is rejected, because it would bypass the trust check.
    SavedName(&'a str),
}

#[derive(Clone, Copy)]
pub enum WorkflowAction<'a> {
    Start(ScriptSource<'a>),
    /// The next attempt of an ended workflow. `script` replaces the stored one.
    Resume {
        run_id: RunId,
        script: Option<ScriptSource<'a>>,
    },
}

/// One launch of a workflow.
pub struct WorkflowRequest<'a> {
    pub action: WorkflowAction<'a>,
    /// On a resume, each unset field keeps its stored value.
    pub settings: WorkflowSettings,
    /// Whether the workflow's agents may change files and run commands.
    pub allows_write: bool,
    /// Restricts the caller's grant to these tools, for a tool that acts for an agent outside any run.
    pub caller_tools: Option<Vec<String>>,
    pub client: ClientRequest,
    pub timeout: Option<Duration>,
}

impl WorkflowRequest<'_> {
    /// Launches the workflow without waiting for it. An error of kind `Usage` means that nothing was started.
    pub fn submit_workflow(&self, process_group: ProcessGroup) -> Result<LaunchedRuns> {
        let mut command = ToolCommand::new(TOOL_NAME)?;
        command.set_process_group(process_group);
        command.add_arg("--detach").add_args(self.settings.to_args());
        if self.allows_write {
            command.add_arg("--write");
        }
        if let Some(tools) = &self.caller_tools {
            command.add_arg(format!("--within={}", tools.join(",")));
        }
        let client_json = serde_json::to_string(&self.client).map_err(Error::new_internal)?;
        command.add_arg(format!("--client={client_json}"));
        if let Some(timeout) = self.timeout {
            command.add_arg(format!("--timeout={}", timeout.as_secs_f64()));
        }

        let script = match self.action {
            WorkflowAction::Start(script) => Some(script),
            WorkflowAction::Resume { run_id, script } => {
                command.add_arg(format!("--resume={run_id}"));
                script
            }
        };
        let output = match script {
            None => command.run_tool(&[])?,
            Some(ScriptSource::Text(text)) => {
                command.add_arg(STDIN_ARGUMENT).run_tool(text.as_bytes())?
            }
            Some(ScriptSource::File(path)) => command.add_arg(path).run_tool(&[])?,
            Some(ScriptSource::SavedName(name)) => {
                check_saved_name(name)?;
                command.add_args(["--", name]).run_tool(&[])?
            }
        };
        LaunchedRuns::from_id_lines(output)
    }
}

/// Returns the output of `sa-flow --guide`.
pub fn read_workflow_guide(process_group: ProcessGroup) -> Result<String> {
    read_tool_output("--guide", process_group)
}

/// Returns the output of `sa-flow --list`: one line for each saved or built-in workflow.
pub fn read_workflow_list(process_group: ProcessGroup) -> Result<String> {
    read_tool_output("--list", process_group)
}

fn read_tool_output(flag: &str, process_group: ProcessGroup) -> Result<String> {
    let mut command = ToolCommand::new(TOOL_NAME)?;
    let output = command.add_arg(flag).set_process_group(process_group).run_tool(&[])?;
    Ok(String::from_utf8_lossy_owned(output.stdout))
}

fn check_saved_name(name: &str) -> Result<()> {
    match ScriptReference::from_argument(name) {
        ScriptReference::SavedName(_) => Ok(()),
        ScriptReference::Stdin | ScriptReference::Path(_) => {
            Err(Error::new_usage(SavedNameError { name: name.to_owned() }))
        }
    }
}
