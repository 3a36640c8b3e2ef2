//! The JSON-RPC envelope and the responses that sa reads from the stdout of Codex's app server.

use std::collections::BTreeMap;

use sa_model::json::{convert_or_default, parse_or_default, parse_present};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An opaque value, which sa compares and sends back unchanged.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadId(Value);

impl ThreadId {
    pub fn to_session_id(&self) -> String {
        self.0.as_str().unwrap_or_default().to_owned()
    }
}

/// An opaque value, which sa compares and sends back unchanged.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnId(Value);

/// A request if it has `method` and `id`, a notification if it has only `method`, and otherwise a response.
#[derive(Deserialize)]
pub struct ServerMessage {
    #[serde(default, deserialize_with = "parse_present")]
    pub id: Option<Value>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub method: Option<String>,
    /// Its type depends on `method`.
    #[serde(default)]
    pub params: Value,
    /// Its type depends on the method of the request.
    #[serde(default)]
    pub result: Value,
    #[serde(default, deserialize_with = "parse_present")]
    pub error: Option<RpcError>,
}

#[derive(Default, Deserialize)]
pub struct RpcError {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub message: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub data: RpcErrorData,
}

#[derive(Default, Deserialize)]
pub struct RpcErrorData {
    /// Codex's label for an invalid input, such as `input_too_large`.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub input_error_code: String,
}

/// The result of `account/read` or `account/login/start`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccountResult {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub requires_openai_auth: bool,
    #[serde(default)]
    pub account: Option<IgnoredAny>,
}

/// The result of `config/read`.
#[derive(Default, Deserialize)]
pub struct ConfigResult {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub config: EffectiveConfig,
}

#[derive(Default, Deserialize)]
pub struct EffectiveConfig {
    #[serde(default)]
    pub openai_base_url: Option<IgnoredAny>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub developer_instructions: Option<String>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub mcp_servers: BTreeMap<String, Option<IgnoredAny>>,
}

/// The result of `thread/start`, `thread/resume` or `thread/fork`.
#[derive(Default, Deserialize)]
pub struct ThreadResult {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub thread: ThreadInfo,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub model: String,
}

#[derive(Default, Deserialize)]
pub struct ThreadInfo {
    #[serde(default)]
    pub id: ThreadId,
}

/// The result of `turn/start`, or the parameters of `turn/started` or `turn/completed`.
#[derive(Default, Deserialize)]
pub struct TurnUpdate {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub turn: Turn,
}

#[derive(Default, Deserialize)]
pub struct Turn {
    #[serde(default)]
    pub id: TurnId,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub status: TurnStatus,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub error: Option<TurnError>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnStatus {
    Completed,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub message: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub additional_details: String,
    #[serde(default)]
    pub codex_error_info: ErrorInfo,
}

/// Either a label such as `"unauthorized"`, or an object such as `{"LABEL": {"httpStatusCode": 401}}`.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
pub struct ErrorInfo {
    pub label: String,
    pub http_status: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ErrorDetails {
    http_status_code: Option<u64>,
}

impl From<Value> for ErrorInfo {
    fn from(value: Value) -> Self {
        match value {
            Value::String(label) => Self { label, http_status: None },
            Value::Object(object) => {
                let details: ErrorDetails =
                    object.into_values().next().map_or_default(convert_or_default);
                Self { label: String::new(), http_status: details.http_status_code }
            }
            _ => Self::default(),
        }
    }
}
