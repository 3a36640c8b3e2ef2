//! Implements [`Runner`] for sa-native.

use std::ffi::OsString;
use std::path::Path;

use sa_config::{Config, RunnerName};
use sa_os::environment;
use sa_prices::ModelIdentity;
use sa_store::{AgentRequest, Record, Run, RunId, ToolSet};

use crate::base_url::BaseUrl;
use crate::catalog::ModelCatalogCache;
use crate::check::InstallationCheck;
use crate::command::{add_path_args, create_agent_command};
use crate::conversation::{self, DeleteError, ForkError, ForkSource, ForkedConversation};
use crate::mcp::ATTACHED_FLAG;
use crate::mcp::attached::AttachedServer;
use crate::model::{ModelQuery, ModelResolutionError, ResolvedModel};
use crate::native::{doctor, mock};
use crate::pi::command::{add_session_args, is_builtin_tool};
use crate::pi::protocol::{Dialect, RequestedSettings, RpcProtocol};
use crate::pi::session;
use crate::pricing::CostReporting;
use crate::process::{AgentProcess, ProcessContext};
use crate::runner::Runner;

pub struct NativeRunner;

impl Runner for NativeRunner {
    fn get_name(&self) -> RunnerName {
        RunnerName::Native
    }

    fn supports_tool(&self, tool: &str, _: &ToolSet, _: &AgentRequest) -> bool {
        is_builtin_tool(tool)
    }

    fn resolve_model(
        &self,
        query: &ModelQuery,
        _: &mut ModelCatalogCache,
    ) -> Result<ResolvedModel, ModelResolutionError> {
        match query.config.resolve_native_model(query.requested_model) {
            Ok(model) if !model.accepts_images() && !query.agent.images.is_empty() => {
                Err(ModelResolutionError::ImagesUnsupported { model: model.to_string() })
            }
            Ok(mut model) => {
                mock::resolve_file(&mut model)?;
                Ok(ResolvedModel {
                    name: Some(model.to_string()),
                    has_prices: model.prices.is_some()
                        || ModelIdentity::from_native_model(&model).has_reported_cost(),
                })
            }
            // The remote host may have the provider or the key that this host lacks.
            Err(_) if query.is_remote && query.requested_model.is_some() => {
                Ok(ResolvedModel::from_query(query))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn find_base_url(&self, config: &Config, model: Option<&str>) -> BaseUrl {
        let model = model.map(String::from).or_else(|| doctor::find_configured_model(config));
        let url = model.and_then(|model| {
            let model = config.resolve_model_alias(&model);
            config.providers.find_base_url(model, environment::get_text)
        });
        url.map_or(BaseUrl::Unknown, BaseUrl::Custom)
    }

    fn list_credentials(&self, config: &Config, model: Option<&str>) -> Vec<OsString> {
        let Ok(model) = config.resolve_native_model(model) else { return Vec::new() };
        let header_values = model.extra_headers.iter_credentials();
        model.api_key.as_deref().into_iter().chain(header_values).map(OsString::from).collect()
    }

    fn identify_model(&self, config: &Config, model: Option<&str>) -> Option<ModelIdentity> {
        if let Ok(model) = config.resolve_native_model(model) {
            return Some(ModelIdentity::from_native_model(&model));
        }
        // Only a remote host has the provider or its key.
        let (provider, id) = model?.split_once('/')?;
        Some(ModelIdentity {
            provider: provider.to_owned(),
            id: id.to_owned(),
            base_url: None,
            has_api_key: true,
        })
    }

    fn get_cost_reporting(&self, _: &str) -> CostReporting {
        CostReporting::Final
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

    fn prepare_process(&self, context: &ProcessContext) -> sa_store::Result<AgentProcess> {
        let mut command = create_agent_command(&context.agent.program);
        command.add_args(["--mode", "rpc"]);
        add_session_args(&mut command, context, context.agent.appended_system_prompt.as_deref())?;
        add_path_args(&mut command, "--add-dir", &context.agent.extra_directories);
        add_path_args(&mut command, "--allow-read", context.get_readable_paths());
        if let Some(sandbox) = context.sandbox {
            command.add_arg("--sandbox").add_arg(sandbox.get_directory().get_path());
        }
        mock::add_schema_arg(&mut command, context)?;
        if let Some(server) = AttachedServer::from_request(context.request) {
            command.add_args(["--mcp", &server.program, "--mcp-arg", ATTACHED_FLAG]);
        }

        let protocol = RpcProtocol::new(Dialect::Native, RequestedSettings::from_context(context));
        Ok(AgentProcess::new(command, protocol))
    }

    fn check_credentials(&self, _: &Path, config: &Config) -> InstallationCheck {
        InstallationCheck::new_required("model", doctor::check_model(config))
    }
}
