//! Implements [`Runner`] for Claude Code.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sa_config::directories::get_claude_directory;
use sa_config::project::InstructionLoader;
use sa_config::{Config, RunnerName};
use sa_os::environment::CLAUDE_CREDENTIAL_VARIABLES;
use sa_prices::ModelIdentity;
use sa_store::{AgentRequest, Record, Run, RunId, ToolSet};

use crate::account::read_variables;
use crate::base_url::BaseUrl;
use crate::catalog::ModelCatalogCache;
use crate::check::InstallationCheck;
use crate::claude::protocol::{StreamProtocol, StreamSettings};
use crate::claude::{base_url, command, doctor, project, session};
use crate::conversation::{
    self, DeleteError, ForkError, ForkSource, ForkedConversation, SessionStorage,
};
use crate::mcp::grant::is_mcp_tool;
use crate::model::{ModelQuery, ModelResolutionError, ResolvedModel};
use crate::pricing::CostReporting;
use crate::process::{AgentProcess, ProcessContext};
use crate::runner::Runner;
use crate::version::{CliVersion, VersionRequirement};

/// Claude Code has prices for the models whose names contain one of these.
const PRICED_MODEL_FAMILIES: [&str; 6] = ["claude", "fable", "opus", "sonnet", "haiku", "default"];

fn has_own_prices(model: &str) -> bool {
    PRICED_MODEL_FAMILIES.iter().any(|family| model.contains(family))
}

pub struct ClaudeRunner;

impl Runner for ClaudeRunner {
    fn get_name(&self) -> RunnerName {
        RunnerName::Claude
    }

    /// A scope such as `Bash(git diff:*)` is not supported, because Claude Code runs the commands that it
    /// classifies as safe regardless of the scope.
    fn supports_tool(&self, tool: &str, requested_tools: &ToolSet, _: &AgentRequest) -> bool {
        match tool {
            // Glob implements both.
            "ls" => requested_tools.has_tool("find"),
            _ => command::is_builtin_tool(tool) || is_mcp_tool(tool),
        }
    }

    fn translate_model<'a>(&self, model: &'a str) -> Option<&'a str> {
        let id = model.trim_prefix("anthropic/");
        (!id.contains('/') && has_own_prices(id)).then_some(id)
    }

    fn resolve_model(
        &self,
        query: &ModelQuery,
        _: &mut ModelCatalogCache,
    ) -> Result<ResolvedModel, ModelResolutionError> {
        let has_prices = query.requested_model.is_none_or(has_own_prices);
        Ok(ResolvedModel { name: query.requested_model.map(String::from), has_prices })
    }

    fn find_base_url(&self, _: &Config, _: Option<&str>) -> BaseUrl {
        base_url::find_base_url()
    }

    fn list_credentials(&self, _: &Config, _: Option<&str>) -> Vec<OsString> {
        let mut credentials = read_variables(&CLAUDE_CREDENTIAL_VARIABLES);
        credentials.push(get_claude_directory().into());
        credentials
    }

    fn identify_model(&self, _: &Config, model: Option<&str>) -> Option<ModelIdentity> {
        Some(ModelIdentity {
            provider: "anthropic".into(),
            id: model?.trim_end_matches("[1m]").to_owned(),
            base_url: base_url::find_base_url().into_url(),
            has_api_key: true,
        })
    }

    fn get_cost_reporting(&self, model: &str) -> CostReporting {
        if has_own_prices(model) { CostReporting::Separate } else { CostReporting::PerReply }
    }

    fn find_command_file(&self, task: &str, working_directory: &Path) -> Option<PathBuf> {
        project::find_command_file(task, working_directory)
    }

    fn fork_conversation(
        &self,
        source: ForkSource,
        _: RunId,
        _: &Path,
    ) -> Result<ForkedConversation, ForkError> {
        session::fork_transcript(source)
    }

    fn has_conversation(&self, run: &Run, record: &Record) -> bool {
        session::find_transcript(record).is_some() || conversation::has_remote_session(run, record)
    }

    fn delete_conversation(
        &self,
        run: &Run,
        record: &Record,
        _: &AgentRequest,
    ) -> Result<(), DeleteError> {
        conversation::delete_conversation_file(run)?;
        session::delete_transcript(record)
    }

    fn get_session_storage(&self) -> Option<&'static dyn SessionStorage> {
        Some(&session::ClaudeStorage)
    }

    fn prepare_process(&self, context: &ProcessContext) -> sa_store::Result<AgentProcess> {
        let mut instruction_loader = context
            .agent
            .project_context
            .then(|| InstructionLoader::new(context.working_directory));
        let command = command::build_command(context, instruction_loader.as_mut())?;
        let protocol = StreamProtocol::new(StreamSettings {
            instruction_loader,
            requested_model: context.model.map(String::from),
            granted_tools: context.get_granted_tools().clone(),
            has_cost_limit: context.has_cost_limit,
        });
        Ok(AgentProcess::new(command, protocol))
    }

    fn get_version_requirement(&self) -> VersionRequirement {
        VersionRequirement::Required(CliVersion([2, 1, 267]))
    }

    fn find_default_url(&self) -> Option<String> {
        Some("https://api.anthropic.com".into())
    }

    fn check_credentials(&self, program: &Path, _: &Config) -> InstallationCheck {
        InstallationCheck::new_required("login", doctor::check_login(program))
    }
}
