//! The `workflow` tool, which runs a script of many agents through sa-flow.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_cli::client::flow::{
    ScriptSource, WorkflowAction, WorkflowRequest, read_workflow_guide, read_workflow_list,
};
use sa_cli::launch::workflow::{DEFAULT_MAX_CALL_COUNT, WorkflowSettings};
use sa_cli::{Error, Result};
use sa_os::command::ProcessGroup;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::context::ToolContext;
use super::definition::{Tool, ToolDefinition, ToolEffect};
use super::error::ToolError;
use super::launch_result::{list_launched_runs, wait_for_launched_runs};
use super::limits::{
    deserialize_count, deserialize_dollars, deserialize_seconds, deserialize_tokens,
};
use super::result::ToolResult;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkflowTool {
    /// The JavaScript to run
    script: Option<String>,
    /// Instead of script: its file
    script_path: Option<PathBuf>,
    /// Instead of script: a saved workflow
    name: Option<String>,
    // Some models pass a JSON value although the schema specifies a string.
    /// The script's args: JSON, or plain text
    #[schemars(with = "Option<String>")]
    args: Option<Value>,
    /// An ended workflow's run: continue it, optionally with a fixed script, reusing its agents' answers
    resume: Option<String>,
    #[serde(rename = "timeout_seconds", deserialize_with = "deserialize_seconds")]
    #[schemars(with = "Option<u32>")]
    timeout: Option<Duration>,
    /// Start no more agents after this many dollars in total
    #[serde(deserialize_with = "deserialize_dollars")]
    max_cost: Option<f64>,
    #[serde(deserialize_with = "deserialize_tokens")]
    max_tokens: Option<u64>,
    /// In total
    #[serde(deserialize_with = "deserialize_count")]
    max_agents: Option<NonZeroU32>,
    /// Agents at once
    #[serde(deserialize_with = "deserialize_count")]
    jobs: Option<NonZeroU32>,
    /// Return at once, as for launch
    background: bool,
    /// Let its agents have bash, edit and write
    write: bool,
}

impl WorkflowTool {
    fn get_script_source(&self) -> Result<Option<ScriptSource<'_>>, ToolError> {
        match (&self.script, &self.script_path, &self.name) {
            (None, None, None) => Ok(None),
            (Some(script), None, None) => Ok(Some(ScriptSource::Text(script))),
            (None, Some(path), None) => Ok(Some(ScriptSource::File(path))),
            (None, None, Some(name)) => Ok(Some(ScriptSource::SavedName(name))),
            _ => Err(ToolError::SeveralScripts),
        }
    }

    fn check_limits(&self, context: &ToolContext) -> Result<()> {
        let max_count = DEFAULT_MAX_CALL_COUNT;
        if let Some(count) = self.max_agents.map(u32::from)
            && count > max_count
        {
            return Err(ToolError::TooManyAgents { count, max_count }.into());
        }
        context.check_max_cost(self.max_cost)
    }

    /// Returns `None` for blank text, which some models pass instead of omitting `args`.
    fn format_script_args(&self) -> Option<String> {
        match self.args.as_ref()? {
            Value::String(text) if text.trim().is_empty() => None,
            Value::String(text) => Some(text.clone()),
            value => Some(value.to_string()),
        }
    }
}

impl Tool for WorkflowTool {
    const NAME: &str = "workflow";

    fn build_definition(context: &ToolContext) -> ToolDefinition {
        let description = "Run a script that controls many agents, with loops, stages or a wide fan-out, and \
                           return its result. Call it with no arguments first, for the script API and the \
                           saved workflows.";
        let effect = ToolEffect::from_child_permissions(context.session);
        let mut definition = ToolDefinition::new::<Self>(effect, description);
        if !context.session.can_write() {
            definition.hide_argument("write");
        }
        definition
    }

    fn execute_call(mut self, context: &ToolContext) -> Result<ToolResult> {
        self.check_limits(context)?;
        self.script_path = self.script_path.as_deref().map(resolve_script_path).transpose()?;

        let action = match (&self.resume, self.get_script_source()?) {
            (None, None) => return build_guide_result(),
            (None, Some(script)) => WorkflowAction::Start(script),
            (Some(reference), script) => {
                let run_id = context.conversation.own_runs.find_run(reference)?.get_id();
                WorkflowAction::Resume { run_id, script }
            }
        };
        let request = WorkflowRequest {
            action,
            settings: WorkflowSettings {
                args: self.format_script_args(),
                jobs: self.jobs,
                max_agents: self.max_agents,
                max_cost: self.max_cost,
                max_tokens: self.max_tokens,
                is_delegated: true,
                ..WorkflowSettings::default()
            },
            allows_write: self.write,
            caller_tools: context.session.caller_tools.clone(),
            client: context.build_client_request(self.jobs)?,
            timeout: self.timeout,
        };
        let launched_runs = request.submit_workflow(ProcessGroup::Supervised)?;
        context.notifier.request_check();

        if self.background {
            return list_launched_runs(context, launched_runs);
        }
        wait_for_launched_runs(context, launched_runs)
    }
}

/// Returns the canonical form of `path`, which must be a regular file inside the working directory.
fn resolve_script_path(path: &Path) -> Result<PathBuf> {
    let directory = Path::new(".")
        .canonicalize()
        .map_err(|error| Error::from_io("get the working directory", error))?;
    let canonical_path = path
        .canonicalize()
        .map_err(|source| ToolError::UnreadableScript { path: path.into(), source })?;
    if !canonical_path.starts_with(&directory) || !canonical_path.is_file() {
        return Err(ToolError::ScriptOutsideDirectory { path: path.into(), directory }.into());
    }
    Ok(canonical_path)
}

/// Returns the guide to the script API, followed by the list of saved workflows.
pub fn format_workflow_guide() -> Result<String> {
    let guide = read_workflow_guide(ProcessGroup::Supervised)?;
    let workflow_list = read_workflow_list(ProcessGroup::Supervised)?;
    let list_heading =
        if workflow_list.is_empty() { "There are no saved workflows." } else { "Saved workflows:" };

    Ok(format!("{}\n\n{list_heading}\n{workflow_list}", guide.trim_end()))
}

fn build_guide_result() -> Result<ToolResult> {
    let lines: Vec<String> = format_workflow_guide()?.lines().map(String::from).collect();
    Ok(ToolResult::from_lines(&lines, |_| "sa-flow --list shows the rest.".into()))
}
