//! The `launch` tool, which starts one task, several in parallel, or a chain.

use std::num::NonZeroU32;

use sa_cli::client::launch::{LaunchAction, LaunchRequest};
use sa_cli::launch::options::LaunchOptions;
use sa_cli::{Error, InputLocation, Result};
use sa_os::environment;
use sa_store::{RunId, Store};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::{RawArguments, parse_arguments, remove_empty_values};
use super::context::ToolContext;
use super::definition::{Tool, ToolDefinition, ToolEffect};
use super::error::ToolError;
use super::launch_result::{list_launched_runs, wait_for_launched_runs};
use super::limits::deserialize_count;
use super::result::ToolResult;
use super::task::TaskArguments;
use crate::session::Session;

const MAX_TASK_COUNT: usize = 32;
const PREVIOUS_PLACEHOLDER: &str = "{previous}";

#[derive(Deserialize, JsonSchema)]
pub struct LaunchTool {
    // The only task, or the defaults of each item of `tasks`. They are parsed after the two are merged.
    #[serde(flatten)]
    #[schemars(with = "TaskArguments")]
    shared_arguments: RawArguments,
    /// Instead of task: several, run in parallel. Each may override the other options
    #[serde(default)]
    tasks: Vec<Value>,
    /// Run the tasks in sequence; {previous} in each is replaced by the preceding answer
    #[serde(default)]
    chain: bool,
    /// Run at most this many tasks at once
    #[serde(default, deserialize_with = "deserialize_count")]
    jobs: Option<NonZeroU32>,
    // `describe_background` supplies the description.
    #[serde(default)]
    background: bool,
}

impl LaunchTool {
    fn build_run_options(&self, warnings: &mut Vec<String>) -> Result<Vec<LaunchOptions>> {
        if self.tasks.len() > MAX_TASK_COUNT {
            let count = self.tasks.len();
            return Err(ToolError::TooManyTasks { count, max_count: MAX_TASK_COUNT }.into());
        }
        let has_task_list = !self.tasks.is_empty();
        if has_task_list == self.shared_arguments.contains_key("task") {
            return Err(ToolError::TaskAndTasksConflict.into());
        }

        let mut runs = Vec::new();
        if !has_task_list {
            runs.push(self.parse_task(self.shared_arguments.clone(), warnings)?);
        }
        for (task_number, item) in (1..).zip(&self.tasks) {
            let options = self
                .parse_task(self.merge_task_item(item), warnings)
                .map_err(|error| self.add_task_number(error, task_number))?;
            runs.push(options);
        }

        if self.chain {
            link_chain_steps(&mut runs);
        }
        Ok(runs)
    }

    fn parse_task(
        &self,
        arguments: RawArguments,
        warnings: &mut Vec<String>,
    ) -> Result<LaunchOptions> {
        let mut task: TaskArguments = parse_arguments(arguments)?;
        if let Some(warning) = task.resolve_agent_label()
            && !warnings.contains(&warning)
        {
            warnings.push(warning);
        }
        Ok(LaunchOptions { jobs: self.jobs, ..task.into_launch_options() })
    }

    /// Returns the shared arguments overridden by `item`, which is an object or only the task's text.
    fn merge_task_item(&self, item: &Value) -> RawArguments {
        let mut arguments = self.shared_arguments.clone();
        match item.clone() {
            Value::Object(mut overrides) => {
                remove_empty_values(&mut overrides);
                arguments.extend(overrides);
            }
            task => {
                arguments.insert("task".into(), task);
            }
        }
        arguments
    }

    /// Replaces the batch position in an error of sa-launch with the position in `tasks`.
    fn convert_error_location(&self, mut error: Error) -> Error {
        match error.take_location() {
            Some(InputLocation::Item(number) | InputLocation::Line(number)) => {
                self.add_task_number(error, number)
            }
            None => error,
        }
    }

    fn add_task_number(&self, error: Error, task_number: usize) -> Error {
        if self.tasks.is_empty() {
            return error;
        }
        error.with_context(format!("task {task_number}"))
    }
}

impl Tool for LaunchTool {
    const NAME: &str = "launch";

    fn build_definition(context: &ToolContext) -> ToolDefinition {
        let session = context.session;
        let effect = ToolEffect::from_child_permissions(session);
        let mut definition = ToolDefinition::new::<Self>(effect, describe_launch(session));

        let schema = &mut definition.input_schema;
        // `tasks` can replace `task`, so neither is required.
        schema["required"] = json!([]);
        schema["properties"]["background"]["description"] = describe_background(context).into();
        schema["properties"]["tasks"]["items"] = build_task_item_schema(&schema["properties"]);

        let is_pi_client = environment::get_path(environment::PI_SESSION_FILE).is_some();
        if !session.is_attached && !is_pi_client {
            definition.hide_argument("fork");
        }
        if !session.can_write() {
            for name in ["write", "worktree", "protect_paths", "require_changes"] {
                definition.hide_argument(name);
            }
        }
        definition
    }

    fn execute_call(self, context: &ToolContext) -> Result<ToolResult> {
        let mut warnings = Vec::new();
        let runs = self.build_run_options(&mut warnings)?;
        for (task_number, options) in (1..).zip(&runs) {
            context
                .check_max_cost(options.max_cost)
                .map_err(|error| self.add_task_number(error, task_number))?;
        }

        // Each value of `jobs` has its own pool, so that a later call does not resize that of an earlier one.
        let pool_size = self.jobs.map_or(0, u32::from);
        let request = LaunchRequest::new(LaunchAction::Batch {
            runs,
            is_delegated: true,
            private_pool: Some(format!("{}/{pool_size}", context.conversation.id)),
        });
        let mut launched_runs = context
            .launch_runs(request, self.jobs)
            .map_err(|error| self.convert_error_location(error))?;
        launched_runs.warnings.extend(warnings);

        if self.chain
            && let Some((_, intermediate_ids)) = launched_runs.run_ids.split_last()
        {
            suppress_notifications(&context.session.store, intermediate_ids)?;
        }

        if self.background {
            return list_launched_runs(context, launched_runs);
        }
        wait_for_launched_runs(context, launched_runs)
    }
}

/// Makes each of `runs` depend on the preceding one, and receive its answer.
fn link_chain_steps(runs: &mut [LaunchOptions]) {
    let mut previous_name = None;
    for (step_number, options) in (1..).zip(runs) {
        if let Some(previous_name) = previous_name {
            options.after = vec![previous_name];
            let task = options.task.get_or_insert_default();
            if !task.contains(PREVIOUS_PLACEHOLDER) {
                *task += &format!("\n\nThe previous step's answer:\n\n{PREVIOUS_PLACEHOLDER}");
            }
        }
        // The runs have no ids yet, so `after` must refer to a name.
        let name = options.name.get_or_insert_with(|| format!("step-{step_number}"));
        previous_name = Some(name.clone());
    }
}

/// The notification of a chain's last step includes the earlier steps, which therefore send none.
fn suppress_notifications(store: &Store, run_ids: &[RunId]) -> Result<()> {
    for &run_id in run_ids {
        let run = store.get_run(run_id);
        run.get_notifications().suppress_notification(&run.read_record()?)?;
    }
    Ok(())
}

fn describe_launch(session: &Session) -> String {
    let qualifier = if session.can_write() {
        " unless write or their role allows it"
    } else if session.caller_tools.is_some() {
        ", since the user did not give sa-mcp --write"
    } else {
        ""
    };
    format!(
        "Delegate work to other agents, and return their answers. They do not see this conversation, and \
         cannot change files{qualifier}."
    )
}

fn describe_background(context: &ToolContext) -> &'static str {
    if context.session.is_attached {
        "Return at once. Wait for the runs before your final answer, or you will not see theirs"
    } else if context.notifier.is_enabled() {
        "Return at once. You are notified when a run ends"
    } else {
        "Return at once. Use wait to get the answers"
    }
}

/// An item accepts every option of a task. To save tokens, its schema repeats only three of `properties`.
fn build_task_item_schema(properties: &Value) -> Value {
    json!({
        "type": "object",
        "properties": {
            "task": properties["task"],
            "agent": properties["agent"],
            "name": properties["name"],
        },
        "required": ["task"],
    })
}

#[cfg(test)]
mod tests {
    use sa_config::RunnerName;

    use super::*;

    fn build_options(arguments: Value) -> Result<Vec<LaunchOptions>> {
        let arguments = serde_json::from_value(arguments).unwrap();
        parse_arguments::<LaunchTool>(arguments)?.build_run_options(&mut Vec::new())
    }

    #[test]
    fn arguments_map_to_launch_options() {
        let arguments = json!({
            "task": "t", "instructions": "i", "runner": "PI", "schema": {"type": "array"}, "fork": true,
        });
        let expected_options = LaunchOptions {
            task: Some("t".into()),
            append_system: vec!["i".into()],
            runner: Some(RunnerName::Pi),
            schema: Some(r#"{"type":"array"}"#.into()),
            fork: Some("caller".into()),
            ..LaunchOptions::default()
        };
        assert_eq!(build_options(arguments).unwrap(), [expected_options]);
    }

    #[test]
    fn task_item_overrides_shared_argument_unless_its_value_is_empty() {
        let tasks = json!(["a", {"task": "b", "model": "own"}, {"task": "c", "model": ""}]);
        let runs = build_options(json!({"model": "shared", "tasks": tasks})).unwrap();
        let models: Vec<_> = runs.iter().map(|options| options.model.as_deref()).collect();
        assert_eq!(models, [Some("shared"), Some("own"), Some("shared")]);
    }

    #[test]
    fn chain_step_depends_on_preceding_step_and_has_one_placeholder() {
        let tasks = json!(["a", {"task": "<{previous}>", "name": "second"}, "c"]);
        let runs = build_options(json!({"chain": true, "tasks": tasks})).unwrap();

        let dependencies: Vec<_> = runs.iter().map(|options| options.after.concat()).collect();
        assert_eq!(dependencies, ["", "step-1", "second"]);
        let tasks: Vec<_> = runs.iter().map(|options| options.task.as_deref().unwrap()).collect();
        assert_eq!(tasks, ["a", "<{previous}>", "c\n\nThe previous step's answer:\n\n{previous}"]);
    }

    #[test]
    fn error_names_task_number_and_argument() {
        let tasks = json!(["a", {"task": "b", "write": "yes"}]);
        let message = build_options(json!({"tasks": tasks})).unwrap_err().to_string();
        assert!(message.starts_with("task 2: invalid arguments: write: "), "{message}");
    }
}
