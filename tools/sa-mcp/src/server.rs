//! Implements the MCP methods.
//!
//! A client either starts with `initialize`, or names the stateless revision in every request.

use std::io;
use std::sync::Arc;

use sa_runner::mcp::SERVER_NAME;
use serde_json::{Map, Value, json};

use crate::jsonrpc::{
    CancellationToken, ErrorCode, JsonRpcError, Request, RequestHandler, is_identifier,
};
use crate::notifier::{NOTIFICATION_CAPABILITY, Notifier};
use crate::session::{Conversation, Session};
use crate::tools::{ToolContext, find_served_tool, list_tool_definitions};
use crate::user_commands::{USER_COMMAND_METHOD, UserCommand};

const STATELESS_VERSION: &str = "2026-07-28";
/// The revisions that start with `initialize`, newest first.
const HANDSHAKE_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";
/// The key of `_meta` in which the pi extension names the conversation's current model.
const MODEL_KEY: &str = "sa/model";

const CALL_METHOD: &str = "tools/call";
const DISCOVER_METHOD: &str = "server/discover";

/// Claude Code shows its model only this text and the tool names, until the model requests a definition.
const INSTRUCTIONS: &str = "\
These tools delegate work to other coding agents, on any model of pi, Claude Code or Codex: one task, many in \
parallel, a chain or a scripted workflow. Begin with launch; wait fetches the answers that it has not returned.";

#[derive(Debug, thiserror::Error)]
enum MethodError {
    #[error("Unsupported protocol version")]
    UnsupportedVersion { requested_version: String },
    #[error("_meta must have {VERSION_KEY} and {CAPABILITIES_KEY}")]
    MissingMetadata,
    #[error("protocolVersion is missing")]
    MissingVersion,
    #[error("unknown method '{method:.100}'")]
    UnknownMethod { method: String },
    #[error("cursor is invalid, because the tool list has only one page")]
    InvalidCursor,
    #[error("unknown tool '{name:.100}'")]
    UnknownTool { name: String },
    #[error("arguments must be an object")]
    InvalidArguments,
    #[error("cannot start the notifier: {0}")]
    StartNotifier(io::Error),
    #[error("invalid params: {0}")]
    InvalidCommand(serde_json::Error),
    #[error(transparent)]
    CommandFailed(sa_cli::Error),
}

impl From<MethodError> for JsonRpcError {
    fn from(error: MethodError) -> Self {
        match &error {
            MethodError::UnsupportedVersion { requested_version } => {
                let data =
                    json!({"supported": list_supported_versions(), "requested": requested_version});
                Self::new(ErrorCode::UnsupportedVersion, &error).with_data(data)
            }
            MethodError::UnknownMethod { .. } => Self::new(ErrorCode::MethodNotFound, &error),
            MethodError::MissingMetadata
            | MethodError::MissingVersion
            | MethodError::InvalidCursor
            | MethodError::UnknownTool { .. }
            | MethodError::InvalidCommand(_)
            | MethodError::InvalidArguments => Self::new(ErrorCode::InvalidParams, &error),
            MethodError::StartNotifier(_) | MethodError::CommandFailed(_) => {
                Self::new(ErrorCode::InternalError, &error)
            }
        }
    }
}

#[derive(PartialEq)]
enum ProtocolMode {
    Handshake,
    Stateless,
}

pub struct McpServer {
    session: Session,
    notifier: Arc<Notifier>,
}

impl McpServer {
    pub fn new(session: Session) -> Self {
        let notifier = Arc::new(Notifier::new(session.store.clone()));
        Self { session, notifier }
    }

    fn handle_initialize(
        &self,
        params: &Value,
        conversation: Arc<Conversation>,
    ) -> Result<Value, MethodError> {
        let requested_version =
            params["protocolVersion"].as_str().ok_or(MethodError::MissingVersion)?;

        // The supervisor of each child notifies an attached parent, which therefore needs no notifier.
        if params["capabilities"]["experimental"].get(NOTIFICATION_CAPABILITY).is_some()
            && !self.session.is_attached
        {
            self.notifier.start_notifications(conversation).map_err(MethodError::StartNotifier)?;
        }

        let is_supported = HANDSHAKE_VERSIONS.contains(&requested_version);
        let version = if is_supported { requested_version } else { HANDSHAKE_VERSIONS[0] };
        let mut result = self.describe_server();
        result["protocolVersion"] = version.into();
        result["serverInfo"] = build_server_info();
        Ok(result)
    }

    fn handle_discover(&self) -> Value {
        let mut result = self.describe_server();
        result["supportedVersions"] = list_supported_versions().into();
        result
    }

    /// Returns the members that the results of `initialize` and `server/discover` share.
    fn describe_server(&self) -> Value {
        let mut description = json!({"capabilities": {"tools": {}}});
        if !self.session.is_attached {
            description["instructions"] = INSTRUCTIONS.into();
        }
        description
    }
}

impl RequestHandler for McpServer {
    fn may_block(&self, request: &Request) -> bool {
        request.method == CALL_METHOD || request.method == USER_COMMAND_METHOD
    }

    fn handle_request(
        &self,
        request: Request,
        cancellation: &CancellationToken,
    ) -> Result<Value, JsonRpcError> {
        let mode = detect_protocol_mode(&request)?;
        let Request { method, params } = request;
        let progress_token = &params["_meta"]["progressToken"];
        let conversation = self.session.conversations.get_conversation(&params);
        // The record of an attached parent has its model.
        let parent_model =
            if self.session.is_attached { None } else { params["_meta"][MODEL_KEY].as_str() };
        let context = ToolContext {
            session: &self.session,
            conversation: &conversation,
            parent_model: parent_model.map(String::from),
            notifier: &self.notifier,
            cancellation,
            progress_token: is_identifier(progress_token).then(|| progress_token.clone()),
        };

        let mut result = match method.as_str() {
            "initialize" => return Ok(self.handle_initialize(&params, conversation.clone())?),
            "ping" => json!({}),
            DISCOVER_METHOD => self.handle_discover(),
            "tools/list" => handle_tool_list(&context, &params)?,
            CALL_METHOD => handle_tool_call(&context, params)?,
            USER_COMMAND_METHOD => handle_user_command(&context, params)?,
            _ => return Err(MethodError::UnknownMethod { method }.into()),
        };
        if mode == ProtocolMode::Stateless {
            add_stateless_members(&mut result, &method);
        }
        Ok(result)
    }

    fn prepare_shutdown(&self) {
        self.notifier.stop_notifications();
    }
}

fn handle_user_command(context: &ToolContext, params: Value) -> Result<Value, MethodError> {
    let command: UserCommand =
        serde_json::from_value(params).map_err(MethodError::InvalidCommand)?;
    command.execute_command(context).map_err(MethodError::CommandFailed)
}

fn handle_tool_list(context: &ToolContext, params: &Value) -> Result<Value, MethodError> {
    if params["cursor"].is_string() {
        return Err(MethodError::InvalidCursor);
    }
    Ok(json!({"tools": list_tool_definitions(context)}))
}

/// Only a malformed request is a protocol error. An error that the model can correct is a tool result.
fn handle_tool_call(context: &ToolContext, mut params: Value) -> Result<Value, MethodError> {
    let name = params["name"].as_str().unwrap_or_default();
    let Some(tool) = find_served_tool(context.session, name) else {
        return Err(MethodError::UnknownTool { name: name.into() });
    };
    let arguments = match params["arguments"].take() {
        Value::Object(arguments) => arguments,
        Value::Null => Map::new(),
        _ => return Err(MethodError::InvalidArguments),
    };
    Ok(tool.call_tool(context, arguments).into_json())
}

/// Fails if `_meta` names an unsupported revision, or lacks a key that the stateless revision requires.
fn detect_protocol_mode(request: &Request) -> Result<ProtocolMode, MethodError> {
    let metadata = &request.params["_meta"];
    let version = metadata[VERSION_KEY].as_str();
    if let Some(version) = version
        && !list_supported_versions().contains(&version)
    {
        return Err(MethodError::UnsupportedVersion { requested_version: version.into() });
    }

    if version != Some(STATELESS_VERSION) && request.method != DISCOVER_METHOD {
        return Ok(ProtocolMode::Handshake);
    }
    if version.is_none() || !metadata[CAPABILITIES_KEY].is_object() {
        return Err(MethodError::MissingMetadata);
    }
    Ok(ProtocolMode::Stateless)
}

fn add_stateless_members(result: &mut Value, method: &str) {
    result["resultType"] = "complete".into();
    result["_meta"][SERVER_INFO_KEY] = build_server_info();
    if method != CALL_METHOD {
        // The tool list depends on the flags and the calling run of this process, so it must not be cached.
        result["ttlMs"] = 0.into();
        result["cacheScope"] = "private".into();
    }
}

/// Returns every revision, newest first.
fn list_supported_versions() -> Vec<&'static str> {
    let mut versions = vec![STATELESS_VERSION];
    versions.extend(HANDSHAKE_VERSIONS);
    versions
}

fn build_server_info() -> Value {
    json!({"name": SERVER_NAME, "version": env!("CARGO_PKG_VERSION")})
}
