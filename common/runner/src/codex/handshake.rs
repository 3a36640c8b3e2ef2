//! The requests that precede the first turn: `initialize`, the sandbox, the login, `config/read` and the thread.

use sa_model::ModelError;
use sa_store::{Failure, FailureReason, ToolSet};

use crate::codex::exec_server::{EnvironmentParams, EnvironmentSelection};
use crate::codex::input::{
    ClientCapabilities, ClientInfo, ClientRequest, Credentials, HistoryItem, HistoryText,
};
use crate::codex::mcp::McpServerConfig;
use crate::codex::output::{AccountResult, EffectiveConfig, ThreadId};
use crate::codex::thread::{ThreadParams, ThreadSource};
use crate::mcp::SERVER_NAME;
use crate::mcp::grant::report_unavailable_servers;
use crate::outbox::Outbox;

pub struct HandshakeSettings {
    /// Used in place of the saved login.
    pub api_key: Option<String>,
    /// Whether the `developer_instructions` of the user's config precede those of `thread_params`.
    pub keeps_user_instructions: bool,
    pub working_directory: String,
    pub granted_tools: ToolSet,
    /// Complete except for the MCP servers, which depend on the result of `config/read`.
    pub thread_params: ThreadParams,
    /// The entry for sa-mcp, if the run needs it.
    pub attached_server: Option<McpServerConfig>,
    /// The exec server in the sandbox, if the run has one.
    pub environment: Option<EnvironmentParams>,
}

/// Builds each request from the result of the preceding one.
pub struct Handshake {
    settings: HandshakeSettings,
    is_logged_out: bool,
}

impl Handshake {
    pub fn new(settings: HandshakeSettings) -> Self {
        Self { settings, is_logged_out: false }
    }

    pub fn build_initialize_request() -> ClientRequest {
        ClientRequest::Initialize {
            client_info: ClientInfo { name: "sa", version: env!("CARGO_PKG_VERSION") },
            capabilities: ClientCapabilities { experimental_api: true },
        }
    }

    pub fn build_environment_request(&self) -> Option<ClientRequest> {
        self.settings.environment.clone().map(ClientRequest::AddEnvironment)
    }

    /// Every turn repeats the selection, because a resumed or forked thread has none.
    pub fn get_environment_selection(&self) -> Option<EnvironmentSelection> {
        self.settings.thread_params.environment.clone()
    }

    pub fn build_account_request(&self) -> ClientRequest {
        match &self.settings.api_key {
            Some(api_key) => ClientRequest::StartLogin(Credentials { api_key: api_key.clone() }),
            None => ClientRequest::ReadAccount {},
        }
    }

    /// Records the login state in `result`, and returns the `config/read` request.
    pub fn handle_account(&mut self, result: &AccountResult) -> ClientRequest {
        self.is_logged_out = result.requires_openai_auth && result.account.is_none();
        ClientRequest::ReadConfig { cwd: self.settings.working_directory.clone() }
    }

    /// Returns the request that opens the thread with only the granted MCP servers of `config`.
    pub fn handle_config(
        &self,
        config: &EffectiveConfig,
        outbox: &mut Outbox,
    ) -> Result<ClientRequest, Failure> {
        // A server at a custom `openai_base_url` may not require a login.
        if self.is_logged_out && config.openai_base_url.is_none() {
            let message = "codex is not logged in; run `codex login`, or set CODEX_API_KEY";
            return Err(Failure::new(FailureReason::Auth, message));
        }

        let granted_tools = &self.settings.granted_tools;
        let is_configured = |name: &str| config.mcp_servers.get(name).is_some_and(Option::is_some);
        report_unavailable_servers(granted_tools, is_configured, outbox);

        let mut params = Box::new(self.settings.thread_params.clone());
        if self.settings.keeps_user_instructions
            && let Some(user_instructions) = &config.developer_instructions
            && let Some(instructions) = &mut params.developer_instructions
        {
            *instructions = format!("{user_instructions}\n\n{instructions}");
        }
        for name in config.mcp_servers.keys() {
            let server = McpServerConfig::from_grant(name, granted_tools);
            params.config.mcp_servers.insert(name.clone(), server);
        }
        if let Some(server) = &self.settings.attached_server {
            params.config.mcp_servers.insert(SERVER_NAME.to_owned(), server.clone());
        }

        Ok(match params.source {
            ThreadSource::New { .. } => ClientRequest::StartThread(params),
            ThreadSource::Resume { .. } => ClientRequest::ResumeThread(params),
            ThreadSource::Fork { .. } => ClientRequest::ForkThread(params),
        })
    }

    /// Fails if a model was requested and the thread has a different `actual_model`.
    pub fn verify_model(&self, actual_model: &str) -> Result<(), ModelError> {
        match &self.settings.thread_params.model {
            Some(requested_model) if requested_model != actual_model => {
                Err(ModelError::new_model_mismatch(requested_model, actual_model))
            }
            _ => Ok(()),
        }
    }

    /// Returns the request that appends the instructions to the history of a forked thread. A fork keeps the
    /// `developerInstructions` of its source and ignores the new value.
    pub fn build_instructions_request(&self, thread_id: &ThreadId) -> Option<ClientRequest> {
        let params = &self.settings.thread_params;
        if !matches!(params.source, ThreadSource::Fork { .. }) {
            return None;
        }

        let text = params.developer_instructions.clone()?;
        let item = HistoryItem { role: "developer", content: vec![HistoryText { text }] };
        Some(ClientRequest::InjectItems { thread_id: thread_id.clone(), items: vec![item] })
    }
}
