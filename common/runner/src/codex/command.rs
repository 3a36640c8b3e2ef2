//! Builds the command line of Codex's app server, and the settings that the handshake sends to it.

use std::collections::BTreeSet;

use sa_config::directories::get_codex_directory;
use sa_config::project::ProjectFileError;
use sa_os::environment::{
    self, CODEX_API_KEY, NO_COLOR, SA_HOME, SA_RUN_ID, SA_SANDBOX_DIR, SA_SANDBOX_PATH,
};

use crate::codex::exec_server::{EnvironmentParams, EnvironmentSelection};
use crate::codex::handshake::HandshakeSettings;
use crate::codex::mcp::McpServerConfig;
use crate::codex::protocol::{AppServerProtocol, ReasoningEffort};
use crate::codex::thread::{PageRequest, ThreadParams, ThreadSource};
use crate::command::create_agent_command;
use crate::instructions::append_run_instructions;
use crate::mcp::attached::AttachedServer;
use crate::process::{AgentProcess, ProcessContext};
use crate::project_context::{InstructionSource, load_offered_skills, read_named_skills};

pub fn build_process(context: &ProcessContext) -> sa_store::Result<AgentProcess> {
    // `codex exec` reads this variable but the app server does not, so the handshake logs in with it.
    let api_key = environment::get_text(CODEX_API_KEY);

    let mut command = create_agent_command(&context.agent.program);
    command.add_arg("app-server").set_variable(NO_COLOR, "1");
    if api_key.is_some() {
        // Otherwise that login would replace the user's saved login.
        command.add_args(["--config", "cli_auth_credentials_store=ephemeral"]);
    }

    let mut thread_params = ThreadParams::new(
        select_thread_source(context),
        context.model.map(String::from),
        context.agent,
        None,
        context.get_granted_tools(),
        &get_codex_directory(),
    );
    add_developer_instructions(&mut thread_params, context)?;
    if context.tool_server.is_some() {
        let working_directory = context.working_directory.display().to_string();
        thread_params.select_environment(EnvironmentSelection::new(working_directory));
    }
    let attached_server = AttachedServer::from_request(context.request)
        .map(|server| McpServerConfig::from_attached_server(server, list_server_variables()));
    let settings = HandshakeSettings {
        api_key,
        keeps_user_instructions: context.agent.appended_system_prompt.is_none(),
        working_directory: context.working_directory.display().to_string(),
        granted_tools: context.get_granted_tools().clone(),
        thread_params,
        attached_server,
        environment: context.tool_server.map(EnvironmentParams::from_server),
    };
    let level = context.agent.thinking.as_deref().and_then(|level| level.parse().ok());
    let effort = level.map_or(ReasoningEffort::Unspecified, ReasoningEffort::Requested);
    Ok(AgentProcess::new(command, AppServerProtocol::new(settings, effort)))
}

/// Sets the appended prompt. Codex loads the project's instructions and the skills itself, unless it must omit some.
fn add_developer_instructions(
    thread_params: &mut ThreadParams,
    context: &ProcessContext,
) -> sa_store::Result<()> {
    let agent = context.agent;
    let mut sections = read_named_skills(agent)?;

    if let InstructionSource::Sections(instructions) = InstructionSource::from_context(context) {
        thread_params.config.project_doc_max_bytes = Some(0);
        sections.extend(instructions);
    }
    let skills = load_offered_skills(context);
    let has_external_skill = skills.errors.iter().any(ProjectFileError::is_outside_project);
    if agent.skills.is_some() || !agent.project_context || has_external_skill {
        thread_params.config.include_skills = Some(false);
        sections.extend(skills.format_list());
    }

    sections
        .push(append_run_instructions(agent.appended_system_prompt.as_deref(), context.request));
    thread_params.developer_instructions = Some(sections.join("\n\n"));
    Ok(())
}

fn select_thread_source(context: &ProcessContext) -> ThreadSource {
    if let Some(thread_id) = context.record.session_id.clone() {
        let initial_turns_page = PageRequest { limit: 1 };
        let cwd =
            context.may_change_directory().then(|| context.working_directory.display().to_string());
        ThreadSource::Resume { thread_id, exclude_turns: true, initial_turns_page, cwd }
    } else if let Some(thread_id) = context.agent.fork_source.clone() {
        let cwd = context.working_directory.display().to_string();
        ThreadSource::Fork { thread_id, exclude_turns: true, cwd }
    } else {
        ThreadSource::New { experimental_raw_events: true }
    }
}

/// Returns the names of the variables for sa-mcp: those that the supervisor adds, and all of this process,
/// because child runs need the same keys and settings.
fn list_server_variables() -> BTreeSet<String> {
    let mut names =
        BTreeSet::from([SA_RUN_ID, SA_HOME, SA_SANDBOX_DIR, SA_SANDBOX_PATH].map(String::from));
    names.extend(environment::list_variables().filter_map(|(name, _)| name.into_string().ok()));
    names
}
