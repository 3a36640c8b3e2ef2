//! The interface that every runner implements.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sa_config::{Config, RunnerName};
use sa_prices::ModelIdentity;
use sa_store::{AgentRequest, Record, Run, RunId, ToolSet};

use crate::base_url::BaseUrl;
use crate::catalog::ModelCatalogCache;
use crate::check::InstallationCheck;
use crate::conversation::{DeleteError, ForkError, ForkSource, ForkedConversation, SessionStorage};
use crate::model::{ModelQuery, ModelResolutionError, ResolvedModel};
use crate::pricing::CostReporting;
use crate::process::{AgentProcess, ProcessContext};
use crate::tool_server::{ToolServer, ToolServerContext, ToolServerError};
use crate::validation::{self, ValidationError};
use crate::version::VersionRequirement;

/// Everything that differs between agent CLIs.
pub trait Runner: Sync {
    fn get_name(&self) -> RunnerName;

    /// Returns whether the CLI has `tool`, and can provide it without exceeding `requested_tools`.
    fn supports_tool(&self, tool: &str, requested_tools: &ToolSet, agent: &AgentRequest) -> bool;

    /// Returns whether the CLI reads files with tools whose calls name them, and not with a shell.
    fn has_file_read_tools(&self) -> bool {
        true
    }

    /// Returns whether the CLI runs commands for an agent that has `granted_tools`.
    fn runs_commands(&self, granted_tools: &ToolSet) -> bool {
        granted_tools.has_shell()
    }

    /// Starts the process that runs the CLI's tools in the sandbox, unless the CLI starts each shell there itself.
    fn start_tool_server(
        &self,
        _context: &ToolServerContext,
    ) -> Result<Option<ToolServer>, ToolServerError> {
        Ok(None)
    }

    /// Returns the extensions in `config` that every run of this runner loads.
    fn get_configured_extensions<'a>(&self, _config: &'a Config) -> &'a [PathBuf] {
        &[]
    }

    /// Rejects the extensions and skills of `agent` that the CLI cannot load.
    fn validate_agent(&self, agent: &AgentRequest) -> Result<(), ValidationError> {
        validation::reject_pi_features(self.get_name(), agent)
    }

    /// Returns the CLI's name for `model`, which is from another program's agent file. Returns `None` if the CLI
    /// lacks the model and `resolve_model` would not detect that.
    fn translate_model<'a>(&self, model: &'a str) -> Option<&'a str> {
        Some(model)
    }

    /// Returns the model that the CLI must be started with for `query`.
    fn resolve_model(
        &self,
        query: &ModelQuery,
        cache: &mut ModelCatalogCache,
    ) -> Result<ResolvedModel, ModelResolutionError>;

    /// Returns the server that gets the requests for the resolved `model`, or for the default model.
    fn find_base_url(&self, config: &Config, model: Option<&str>) -> BaseUrl;

    /// Returns the keys for `model`, and the directory of a saved login. They are only hashed.
    fn list_credentials(&self, config: &Config, model: Option<&str>) -> Vec<OsString>;

    /// Returns the names under which the resolved `model`, or the default model, is priced. Returns `None` if
    /// they are unknown until the CLI has started.
    fn identify_model(&self, config: &Config, model: Option<&str>) -> Option<ModelIdentity>;

    fn get_cost_reporting(&self, _model: &str) -> CostReporting {
        CostReporting::PerReply
    }

    /// Returns the file of the custom command that `task` would run in an interactive session of the CLI.
    fn find_command_file(&self, _task: &str, _working_directory: &Path) -> Option<PathBuf> {
        None
    }

    /// Forks the current state of `source` for the new run `run_id`. If `source` is a run, it must have this runner.
    fn fork_conversation(
        &self,
        source: ForkSource,
        run_id: RunId,
        working_directory: &Path,
    ) -> Result<ForkedConversation, ForkError>;

    /// Returns whether `run` has a saved conversation that can be resumed.
    fn has_conversation(&self, run: &Run, record: &Record) -> bool;

    /// Deletes the saved conversation of an `--ephemeral` run.
    fn delete_conversation(
        &self,
        run: &Run,
        record: &Record,
        agent: &AgentRequest,
    ) -> Result<(), DeleteError>;

    /// Returns the CLI's own storage, unless it saves its conversations in the run's directory.
    fn get_session_storage(&self) -> Option<&'static dyn SessionStorage> {
        None
    }

    /// Deletes the temporary files that the conversation in the directory of `run` refers to.
    fn delete_temp_files(&self, _run: &Run, _record: &Record) -> Result<(), DeleteError> {
        Ok(())
    }

    /// Returns a process that continues the run's conversation, or starts one if there is none. Writes the files
    /// that the command names. It is idempotent, so the caller can retry it.
    fn prepare_process(&self, context: &ProcessContext) -> sa_store::Result<AgentProcess>;

    fn get_version_requirement(&self) -> VersionRequirement {
        VersionRequirement::Any
    }

    /// Returns the URL of the server for which `find_base_url` returns `BaseUrl::Default`, if it is known.
    fn find_default_url(&self) -> Option<String> {
        None
    }

    /// Returns the lowest major version of Node that the CLI runs on, if it is a Node script.
    fn get_min_node_version(&self) -> u32 {
        0
    }

    /// Checks that the CLI at `program` has credentials for a model. Does not call a model.
    fn check_credentials(&self, program: &Path, config: &Config) -> InstallationCheck;

    /// Checks the other programs and files that the CLI at `program` uses.
    fn check_dependencies(&self, _program: &Path, _config: &Config) -> Vec<InstallationCheck> {
        Vec::new()
    }
}
