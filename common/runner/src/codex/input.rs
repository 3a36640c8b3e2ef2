//! The JSON-RPC messages that sa writes to the stdin of Codex's app server.

use sa_store::MessageId;
use serde::Serialize;
use serde_json::Value;

use crate::codex::exec_server::{EnvironmentParams, EnvironmentSelection};
use crate::codex::output::{ThreadId, TurnId};
use crate::codex::thread::ThreadParams;
use crate::outbox::Outbox;

const METHOD_NOT_FOUND_CODE: i32 = -32601;

#[derive(Clone, Copy, Serialize)]
pub enum RpcMethod {
    #[serde(rename = "initialize")]
    Initialize,
    #[serde(rename = "environment/add")]
    AddEnvironment,
    #[serde(rename = "account/login/start")]
    StartLogin,
    #[serde(rename = "account/read")]
    ReadAccount,
    #[serde(rename = "config/read")]
    ReadConfig,
    #[serde(rename = "thread/start")]
    StartThread,
    #[serde(rename = "thread/resume")]
    ResumeThread,
    #[serde(rename = "thread/fork")]
    ForkThread,
    #[serde(rename = "thread/inject_items")]
    InjectItems,
    #[serde(rename = "turn/start")]
    StartTurn,
    #[serde(rename = "turn/interrupt")]
    InterruptTurn,
}

/// A request, which serializes as its `params`.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum ClientRequest {
    Initialize { client_info: ClientInfo, capabilities: ClientCapabilities },
    AddEnvironment(EnvironmentParams),
    StartLogin(Credentials),
    ReadAccount {},
    ReadConfig { cwd: String },
    StartThread(Box<ThreadParams>),
    ResumeThread(Box<ThreadParams>),
    ForkThread(Box<ThreadParams>),
    InjectItems { thread_id: ThreadId, items: Vec<HistoryItem> },
    StartTurn(TurnParams),
    InterruptTurn { thread_id: ThreadId, turn_id: TurnId },
}

impl ClientRequest {
    pub fn get_method(&self) -> RpcMethod {
        match self {
            Self::Initialize { .. } => RpcMethod::Initialize,
            Self::AddEnvironment(_) => RpcMethod::AddEnvironment,
            Self::StartLogin(_) => RpcMethod::StartLogin,
            Self::ReadAccount {} => RpcMethod::ReadAccount,
            Self::ReadConfig { .. } => RpcMethod::ReadConfig,
            Self::StartThread(_) => RpcMethod::StartThread,
            Self::ResumeThread(_) => RpcMethod::ResumeThread,
            Self::ForkThread(_) => RpcMethod::ForkThread,
            Self::InjectItems { .. } => RpcMethod::InjectItems,
            Self::StartTurn(_) => RpcMethod::StartTurn,
            Self::InterruptTurn { .. } => RpcMethod::InterruptTurn,
        }
    }
}

#[derive(Serialize)]
pub struct ClientInfo {
    pub name: &'static str,
    pub version: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientCapabilities {
    pub experimental_api: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "apiKey", rename_all = "camelCase")]
pub struct Credentials {
    pub api_key: String,
}

/// A message in the format of the Responses API.
#[derive(Serialize)]
#[serde(tag = "type", rename = "message")]
pub struct HistoryItem {
    pub role: &'static str,
    pub content: Vec<HistoryText>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "input_text")]
pub struct HistoryText {
    pub text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnParams {
    /// If empty, the model continues from the history.
    pub input: Vec<TurnInput>,
    /// Returned as the `clientId` of the `userMessage` item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_user_message_id: Option<MessageId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collaboration_mode: Option<CollaborationMode>,
    pub thread_id: ThreadId,
    /// `None` keeps the reasoning effort of the thread.
    pub effort: Option<&'static str>,
    #[serde(flatten)]
    pub environment: Option<EnvironmentSelection>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TurnInput {
    Text { text: String },
    Image { url: String },
}

#[derive(Serialize)]
#[serde(tag = "mode", content = "settings", rename_all = "snake_case")]
pub enum CollaborationMode {
    Default { model: String, developer_instructions: &'static str },
}

#[derive(Serialize)]
#[serde(untagged)]
enum ClientMessage<'a> {
    Request { id: RpcMethod, method: RpcMethod, params: &'a ClientRequest },
    Notification { method: &'static str },
    ErrorResponse { id: Value, error: ErrorObject },
}

#[derive(Serialize)]
struct ErrorObject {
    code: i32,
    message: &'static str,
}

/// Sends `request`. Its method is also its id, because at most one request is pending.
pub fn send_request(request: &ClientRequest, outbox: &mut Outbox) {
    let method = request.get_method();
    outbox.send_message(&ClientMessage::Request { id: method, method, params: request });
}

pub fn send_initialized_notification(outbox: &mut Outbox) {
    outbox.send_message(&ClientMessage::Notification { method: "initialized" });
}

/// Responds with an error to the server's request `id`.
pub fn reject_server_request(id: Value, outbox: &mut Outbox) {
    let error =
        ErrorObject { code: METHOD_NOT_FOUND_CODE, message: "the client is not interactive" };
    outbox.send_message(&ClientMessage::ErrorResponse { id, error });
}
