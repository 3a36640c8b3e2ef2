//! Implements [`Runner`] for Codex.

use std::ffi::OsString;
use std::path::Path;

use sa_config::directories::get_codex_directory;
use sa_config::tool_names::{READ_TOOLS, WRITE_TOOLS};
use sa_config::{Config, RunnerName};
use sa_os::environment::CODEX_API_KEY;
use sa_prices::ModelIdentity;
use sa_store::{AgentRequest, READ_ONLY_SHELL_TOOL, Record, Run, RunId, ToolSet};

use crate::account::read_variables;
use crate::base_url::BaseUrl;
use crate::catalog::ModelCatalogCache;
use crate::check::InstallationCheck;
use crate::codex::config::CodexConfig;
use crate::codex::{command, doctor, exec_server, session, thread};
use crate::conversation::{
    self, DeleteError, ForkError, ForkSource, ForkedConversation, SessionStorage,
};
use crate::mcp::grant::is_mcp_tool;
use crate::model::{ModelQuery, ModelResolutionError, ResolvedModel};
use crate::process::{AgentProcess, ProcessContext};
use crate::runner::Runner;
use crate::tool_server::{ToolServer, ToolServerContext, ToolServerError};
use crate::version::{CliVersion, VersionRequirement};

const OTHER_MODEL_FAMILIES: [&str; 3] = ["claude", "gemini", "grok"];

pub struct CodexRunner;

impl Runner for CodexRunner {
    fn get_name(&self) -> RunnerName {
        RunnerName::Codex
    }

    fn supports_tool(&self, tool: &str, requested_tools: &ToolSet, _: &AgentRequest) -> bool {
        match tool {
            "web_search" | READ_ONLY_SHELL_TOOL => true,
            "web_fetch" => requested_tools.has_tool("web_search"),
            _ if WRITE_TOOLS.contains(&tool) => thread::allows_writing(requested_tools),
            _ => READ_TOOLS.contains(&tool) || is_mcp_tool(tool),
        }
    }

    fn has_file_read_tools(&self) -> bool {
        false
    }

    fn translate_model<'a>(&self, model: &'a str) -> Option<&'a str> {
        let id = model.trim_prefix("openai/");
        let has_other_vendor = OTHER_MODEL_FAMILIES.iter().any(|family| id.starts_with(family));
        (!id.contains('/') && !has_other_vendor).then_some(id)
    }

    fn runs_commands(&self, granted_tools: &ToolSet) -> bool {
        thread::needs_shell(granted_tools)
    }

    fn start_tool_server(
        &self,
        context: &ToolServerContext,
    ) -> Result<Option<ToolServer>, ToolServerError> {
        exec_server::start_exec_server(context).map(Some)
    }

    /// Codex's model list does not depend on the configured provider, so only the provider can reject a model.
    fn resolve_model(
        &self,
        query: &ModelQuery,
        _: &mut ModelCatalogCache,
    ) -> Result<ResolvedModel, ModelResolutionError> {
        Ok(ResolvedModel::from_query(query))
    }

    fn find_base_url(&self, _: &Config, _: Option<&str>) -> BaseUrl {
        CodexConfig::read_file().get_base_url()
    }

    fn list_credentials(&self, _: &Config, _: Option<&str>) -> Vec<OsString> {
        let config = CodexConfig::read_file();
        let provider =
            config.get_custom_provider().and_then(|name| config.model_providers.get(name));
        let key_variable = provider.and_then(|provider| provider.env_key.as_deref());
        let mut credentials = read_variables(&[key_variable.unwrap_or(CODEX_API_KEY)]);
        credentials.push(get_codex_directory().into());
        credentials
    }

    fn identify_model(&self, _: &Config, model: Option<&str>) -> Option<ModelIdentity> {
        CodexConfig::read_file().identify_model(model)
    }

    fn fork_conversation(
        &self,
        source: ForkSource,
        _: RunId,
        _: &Path,
    ) -> Result<ForkedConversation, ForkError> {
        let runner = self.get_name();
        let ForkSource::Run(run, record) = source else {
            return Err(ForkError::FileUnsupported { runner, location: source.to_string() });
        };
        match &record.session_id {
            Some(thread_id) if self.has_conversation(run, record) => {
                Ok(ForkedConversation::SessionId(thread_id.clone()))
            }
            _ => Err(ForkError::new_no_conversation(runner, source)),
        }
    }

    fn has_conversation(&self, run: &Run, record: &Record) -> bool {
        record.session_id.as_deref().is_some_and(session::has_thread_file)
            || conversation::has_remote_session(run, record)
    }

    fn delete_conversation(
        &self,
        _: &Run,
        record: &Record,
        agent: &AgentRequest,
    ) -> Result<(), DeleteError> {
        match &record.session_id {
            Some(thread_id) => {
                session::delete_thread(&agent.program, &get_codex_directory(), thread_id)
            }
            None => Ok(()),
        }
    }

    fn get_session_storage(&self) -> Option<&'static dyn SessionStorage> {
        Some(&session::CodexStorage)
    }

    fn prepare_process(&self, context: &ProcessContext) -> sa_store::Result<AgentProcess> {
        command::build_process(context)
    }

    fn get_version_requirement(&self) -> VersionRequirement {
        VersionRequirement::Tested(CliVersion([0, 177, 0]))
    }

    fn find_default_url(&self) -> Option<String> {
        Some("https://api.openai.com".into())
    }

    fn check_credentials(&self, program: &Path, _: &Config) -> InstallationCheck {
        InstallationCheck::new_required("login", doctor::check_login(program))
    }

    fn check_dependencies(&self, program: &Path, config: &Config) -> Vec<InstallationCheck> {
        doctor::check_config_warnings(program, config)
    }
}
