//! Resolves an agent that sa controls through a runner.

use sa_cli::{Error, Result};
use sa_runner::conversation::ForkedConversation;
use sa_runner::registry::get_runner;
use sa_runner::runner::Runner;
use sa_store::{AgentRequest, Work};

use crate::resolve::budget::BudgetReader;
use crate::resolve::context::LaunchContext;
use crate::resolve::defaults::PreviousAttempt;
use crate::resolve::directory::resolve_directory;
use crate::resolve::inputs::RunInputs;
use crate::resolve::task::Task;
use crate::resolve::work::base_url::check_base_url;
use crate::resolve::work::fork::{ConversationSource, find_conversation_source, fork_conversation};
use crate::resolve::work::grant::{resolve_grant, restrict_resumed_grant};
use crate::resolve::work::model::ModelResolver;
use crate::resolve::work::prompt::build_system_prompt;
use crate::resolve::work::runner::{RunnerSelection, RunnerSelector};
use crate::resolve::work::types::{ResolvedWork, WorkConstraints};
use crate::schema::format_schema_instruction;

pub struct AgentResolver {
    runners: RunnerSelector,
    models: ModelResolver,
}

impl AgentResolver {
    pub fn new(context: &LaunchContext) -> Self {
        Self { runners: RunnerSelector::default(), models: ModelResolver::new(context) }
    }

    pub fn resolve_agent(
        &mut self,
        inputs: RunInputs,
        constraints: WorkConstraints,
        budgets: &mut BudgetReader,
        task: &mut Task,
    ) -> Result<ResolvedWork> {
        let Some(PreviousAttempt { work: Work::Agent(previous_agent), record, .. }) =
            &inputs.defaults.previous
        else {
            return self.resolve_new_agent(inputs, constraints, budgets, task);
        };

        // The system prompt is fixed at the first launch, so a new schema is sent with the message.
        let options = inputs.options;
        if options.schema.is_some()
            && let Some(schema) = constraints.schema
        {
            task.bytes.extend(format!("\n\n{}", format_schema_instruction(schema)).bytes());
        }

        let runner_name = previous_agent.runner.parse().map_err(Error::new_internal)?;
        let runner = get_runner(runner_name);
        check_base_url(inputs, runner, record, previous_agent)?;
        warn_about_slash_command(inputs, runner, task);

        let model =
            options.model.as_ref().or(previous_agent.model.as_ref()).or(record.model.as_ref());
        let agent = AgentRequest {
            program: self.runners.find_program(&inputs.context.config, runner_name)?,
            model: model.cloned(),
            fallback_models: select_fallback_models(inputs, &previous_agent.fallback_models),
            images: [previous_agent.images.clone(), task.list_images()].concat(),
            ..previous_agent.as_ref().clone()
        };
        let agent = self.models.resolve_models(inputs, constraints, budgets, runner, agent)?;
        let grant = restrict_resumed_grant(inputs, constraints);
        Ok(ResolvedWork { grant, ..build_agent_work(inputs, agent) })
    }

    fn resolve_new_agent(
        &mut self,
        inputs: RunInputs,
        constraints: WorkConstraints,
        budgets: &mut BudgetReader,
        task: &Task,
    ) -> Result<ResolvedWork> {
        let fork_source = find_conversation_source(inputs)?;
        let selection = self.runners.select_runner(inputs, fork_source.as_ref())?;
        let runner = get_runner(selection.runner_name);
        let agent = self.build_agent_request(inputs, constraints, selection, task)?;
        let grant = resolve_grant(inputs, runner, &agent, constraints)?;
        let mut agent = self.models.resolve_models(inputs, constraints, budgets, runner, agent)?;

        warn_about_slash_command(inputs, runner, task);

        if let Some(ConversationSource::Run { run, record }) = &fork_source
            && let Work::Agent(source_agent) = run.read_request()?.work
            && source_agent.runner == agent.runner
        {
            check_base_url(inputs, runner, record, &source_agent)?;
        }

        let mut transcript = None;
        if let Some(source) = &fork_source {
            match fork_conversation(inputs, source, runner, constraints.worktree)? {
                Some(ForkedConversation::Transcript(bytes)) => transcript = Some(bytes),
                Some(ForkedConversation::SessionId(id)) => agent.fork_source = Some(id),
                None => {}
            }
        }
        runner.validate_agent(&agent).map_err(Error::new_usage)?;
        Ok(ResolvedWork { grant, transcript, ..build_agent_work(inputs, agent) })
    }

    /// The models in the result are the requested ones, which are not resolved yet.
    fn build_agent_request(
        &mut self,
        inputs: RunInputs,
        constraints: WorkConstraints,
        selection: RunnerSelection,
        task: &Task,
    ) -> Result<AgentRequest> {
        let config = &inputs.context.config;
        let definition = &inputs.defaults.definition;
        let RunnerSelection { runner_name, model } = selection;
        let program = self.runners.find_program(config, runner_name)?;
        let prompt = build_system_prompt(inputs, constraints.schema);

        let mut extensions = get_runner(runner_name).get_configured_extensions(config).to_vec();
        extensions.extend_from_slice(&definition.extensions);
        let mut extra_directories = Vec::new();
        for directory in &inputs.options.add_dir {
            extra_directories.push(resolve_directory(Some(directory))?);
        }

        Ok(AgentRequest {
            runner: runner_name.to_string(),
            program,
            model,
            fallback_models: select_fallback_models(inputs, &definition.fallback_models),
            thinking: definition.thinking.or(config.thinking).map(|level| level.to_string()),
            system_prompt: prompt.replacement,
            appended_system_prompt: prompt.suffix,
            project_context: definition.project_context && !inputs.options.no_project_context,
            skills: definition.skills.clone(),
            extensions,
            extra_directories,
            fork_source: None,
            ephemeral: inputs.options.ephemeral,
            base_url_digest: None,
            images: task.list_images(),
        })
    }
}

fn warn_about_slash_command(inputs: RunInputs, runner: &dyn Runner, task: &Task) {
    if task.bytes.starts_with(b"/")
        && let Ok(text) = str::from_utf8(&task.bytes)
        && let Some(path) = runner.find_command_file(text, &inputs.defaults.record.cwd)
    {
        inputs.context.warn_once(format!(
            "the task is sent as text, and does not run the command in {}; pass that file with -i",
            path.display()
        ));
    }
}

fn select_fallback_models(inputs: RunInputs, default_models: &[String]) -> Vec<String> {
    match inputs.options.fallback.as_slice() {
        [] => default_models.to_vec(),
        requested_models => requested_models.to_vec(),
    }
}

fn build_agent_work(inputs: RunInputs, agent: AgentRequest) -> ResolvedWork {
    ResolvedWork {
        runner_name: agent.runner.clone(),
        model: agent.model.clone(),
        ..ResolvedWork::new(Work::Agent(Box::new(agent)), inputs.defaults)
    }
}
