//! Implements [`Runner`] for pi.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sa_config::directories::get_pi_agent_directory;
use sa_config::{Config, RunnerName};
use sa_prices::ModelIdentity;
use sa_store::{AgentRequest, Record, Run, RunId, ToolSet};

use crate::account::read_variables;
use crate::base_url::BaseUrl;
use crate::catalog::ModelCatalogCache;
use crate::check::{InstallationCheck, SUPPORTED_NODE_VERSION};
use crate::conversation::{self, DeleteError, ForkError, ForkSource, ForkedConversation};
use crate::mcp::grant::is_mcp_tool;
use crate::model::{ModelQuery, ModelResolutionError, ResolvedModel};
use crate::pi::protocol::{Dialect, RequestedSettings, RpcProtocol};
use crate::pi::{base_url, command, doctor, models, session, temp_files};
use crate::process::{AgentProcess, ProcessContext};
use crate::runner::Runner;
use crate::validation::ValidationError;
use crate::version::{CliVersion, VersionRequirement};

/// Granting either of these lets the agent call tools that `--tools` does not list.
const UNRESTRICTED_TOOLS: [&str; 2] = ["codemode", "tool_search"];

pub struct PiRunner;

impl Runner for PiRunner {
    fn get_name(&self) -> RunnerName {
        RunnerName::Pi
    }

    fn supports_tool(&self, tool: &str, _: &ToolSet, agent: &AgentRequest) -> bool {
        if command::is_builtin_tool(tool) || is_mcp_tool(tool) {
            return true;
        }
        // An extension can register a tool of any name.
        !agent.extensions.is_empty() && is_literal_name(tool) && !UNRESTRICTED_TOOLS.contains(&tool)
    }

    fn get_configured_extensions<'a>(&self, config: &'a Config) -> &'a [PathBuf] {
        &config.pi_extensions
    }

    fn validate_agent(&self, agent: &AgentRequest) -> Result<(), ValidationError> {
        match agent.extensions.iter().find(|path| !command::is_loadable_extension(path)) {
            Some(path) => Err(ValidationError::MissingExtension { path: path.clone() }),
            None => Ok(()),
        }
    }

    fn resolve_model(
        &self,
        query: &ModelQuery,
        cache: &mut ModelCatalogCache,
    ) -> Result<ResolvedModel, ModelResolutionError> {
        models::resolve_model(query, cache)
    }

    fn find_base_url(&self, _: &Config, model: Option<&str>) -> BaseUrl {
        base_url::find_base_url(model)
    }

    fn list_credentials(&self, _: &Config, model: Option<&str>) -> Vec<OsString> {
        let provider = model.and_then(|model| model.split('/').next()).unwrap_or_default();
        let key_variable = format!("{}_API_KEY", provider.to_uppercase().replace('-', "_"));
        let mut credentials = read_variables(&[&key_variable]);
        credentials.extend(get_pi_agent_directory().map(OsString::from));
        credentials
    }

    fn identify_model(&self, _: &Config, model: Option<&str>) -> Option<ModelIdentity> {
        let (provider, id) = model?.split_once('/')?;
        Some(ModelIdentity {
            provider: provider.to_owned(),
            id: id.to_owned(),
            base_url: base_url::find_base_url(model).into_url(),
            // pi requires a key even for a server that ignores it.
            has_api_key: true,
        })
    }

    fn fork_conversation(
        &self,
        source: ForkSource,
        run_id: RunId,
        working_directory: &Path,
    ) -> Result<ForkedConversation, ForkError> {
        session::fork_session(self.get_name(), source, run_id, working_directory)
    }

    fn has_conversation(&self, run: &Run, _: &Record) -> bool {
        session::has_user_message(run)
    }

    fn delete_conversation(
        &self,
        run: &Run,
        _: &Record,
        _: &AgentRequest,
    ) -> Result<(), DeleteError> {
        conversation::delete_conversation_file(run)
    }

    fn delete_temp_files(&self, run: &Run, record: &Record) -> Result<(), DeleteError> {
        temp_files::delete_output_files(run, record)
    }

    fn prepare_process(&self, context: &ProcessContext) -> sa_store::Result<AgentProcess> {
        let protocol = RpcProtocol::new(Dialect::Pi, RequestedSettings::from_context(context));
        Ok(AgentProcess::new(command::build_command(context)?, protocol))
    }

    fn get_min_node_version(&self) -> u32 {
        SUPPORTED_NODE_VERSION
    }

    fn get_version_requirement(&self) -> VersionRequirement {
        VersionRequirement::Required(CliVersion([1, 0, 4]))
    }

    fn find_default_url(&self) -> Option<String> {
        base_url::find_default_url()
    }

    fn check_credentials(&self, program: &Path, config: &Config) -> InstallationCheck {
        InstallationCheck::new_required("login", doctor::check_login(program, config))
    }

    fn check_dependencies(&self, _: &Path, config: &Config) -> Vec<InstallationCheck> {
        doctor::check_dependencies(config)
    }
}

/// Returns whether `--tools` reads `tool` as one name. It reads `*` and a leading `+` or `-` as a pattern.
fn is_literal_name(tool: &str) -> bool {
    tool.starts_with(char::is_alphabetic)
        && tool
            .chars()
            .all(|character| character.is_alphanumeric() || matches!(character, '_' | '-'))
}
