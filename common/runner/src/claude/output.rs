//! The messages that sa reads from Claude Code's stdout.

use std::time::SystemTime;

use sa_model::json::{parse_elements, parse_or_default};
use sa_model::pacing::time::to_system_time;
use serde::Deserialize;
use serde_json::Value;

use crate::claude::usage::{ModelUsageTable, StreamUsage};
use crate::content::Content;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum OutputMessage {
    CommandLifecycle {
        #[serde(default, deserialize_with = "parse_or_default")]
        command_uuid: String,
        #[serde(default, deserialize_with = "parse_or_default")]
        state: LifecycleState,
    },
    System(SystemMessage),
    StreamEvent {
        #[serde(default, deserialize_with = "parse_or_default")]
        event: StreamEvent,
    },
    Assistant {
        #[serde(default, deserialize_with = "parse_or_default")]
        message: ApiMessage,
        /// Claude Code's label for an API error, such as `rate_limit`.
        #[serde(default, deserialize_with = "parse_or_default")]
        error: String,
    },
    User {
        #[serde(default, deserialize_with = "parse_or_default")]
        message: ApiMessage,
        /// Whether Claude Code itself wrote the message.
        #[serde(rename = "isSynthetic", default, deserialize_with = "parse_or_default")]
        is_synthetic: bool,
    },
    Result(TurnResult),
    RateLimitEvent {
        #[serde(default, deserialize_with = "parse_or_default")]
        rate_limit_info: RateLimitInfo,
    },
    ControlRequest {
        #[serde(default)]
        request_id: Value,
        #[serde(default, deserialize_with = "parse_or_default")]
        request: ControlCallback,
    },
    ControlResponse {
        #[serde(default, deserialize_with = "parse_or_default")]
        response: ControlResponse,
    },
    #[serde(other)]
    Other,
}

/// The state of a subscription's usage limit.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimitInfo {
    #[serde(default, deserialize_with = "parse_or_default")]
    status: String,
    /// In seconds since the Unix epoch.
    #[serde(default, deserialize_with = "parse_or_default")]
    resets_at: Option<f64>,
}

impl RateLimitInfo {
    /// Returns `None` unless the limit is reached.
    pub fn get_reset_time(&self) -> Option<SystemTime> {
        if self.status == "rejected" { self.resets_at.map(to_system_time) } else { None }
    }
}

/// The state of a user message.
#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LifecycleState {
    Queued,
    Started,
    /// `completed`, `cancelled` or an unknown state. Waiting on an unknown state could hang the run.
    #[default]
    #[serde(other)]
    Finished,
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum SystemMessage {
    /// Sent at the start of every turn.
    Init(SessionInit),
    ApiRetry(ApiRetry),
    ModelFallback {
        #[serde(default, deserialize_with = "parse_or_default")]
        original_model: String,
        #[serde(default, deserialize_with = "parse_or_default")]
        fallback_model: String,
    },
    ModelRefusalFallback,
    Informational {
        /// Set if a hook rejected a prompt.
        #[serde(default, deserialize_with = "parse_or_default")]
        prompt_submit_outcome: Option<PromptRejection>,
    },
    PermissionDenied {
        #[serde(default, deserialize_with = "parse_or_default")]
        tool_name: String,
    },
    CompactBoundary,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct PromptRejection {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub kind: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub reason: String,
}

#[derive(Deserialize)]
pub struct SessionInit {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub session_id: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub model: String,
    #[serde(default, deserialize_with = "parse_elements")]
    pub capabilities: Vec<String>,
    #[serde(default, deserialize_with = "parse_elements")]
    pub mcp_servers: Vec<McpServer>,
}

#[derive(Deserialize)]
pub struct McpServer {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub name: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub status: McpServerStatus,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpServerStatus {
    Failed,
    /// `connected`, `pending` or an unknown status.
    #[default]
    #[serde(other)]
    Available,
}

#[derive(Deserialize)]
pub struct ApiRetry {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub attempt: u64,
    /// The provider's `Retry-After`, or else Claude Code's own backoff.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub retry_delay_ms: f64,
    /// The HTTP status, or `None` if the connection failed.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub error_status: Option<u64>,
    /// Claude Code's label for the error.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub error: String,
}

/// An event of the Messages API.
#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamEvent {
    MessageStart {
        #[serde(default, deserialize_with = "parse_or_default")]
        message: ApiMessage,
    },
    ContentBlockDelta {
        #[serde(default, deserialize_with = "parse_or_default")]
        delta: BlockDelta,
    },
    MessageDelta {
        #[serde(default, deserialize_with = "parse_or_default")]
        delta: MessageDelta,
        #[serde(default, deserialize_with = "parse_or_default")]
        usage: StreamUsage,
    },
    MessageStop,
    #[default]
    #[serde(other)]
    Other,
}

/// A message of the Messages API.
#[derive(Default, Deserialize)]
pub struct ApiMessage {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub model: String,
    #[serde(default)]
    pub content: Content,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub usage: StreamUsage,
}

#[derive(Default, Deserialize)]
pub struct BlockDelta {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub text: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct MessageDelta {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub stop_reason: StopReason,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    #[default]
    #[serde(rename = "")]
    Missing,
    EndTurn,
    StopSequence,
    ToolUse,
    PauseTurn,
    MaxTokens,
    ModelContextWindowExceeded,
    Refusal,
    #[serde(other)]
    Other,
}

/// The end of a turn.
#[derive(Deserialize)]
pub struct TurnResult {
    /// An API error has this set although its `subtype` is `success`.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub is_error: bool,
    #[serde(default, deserialize_with = "parse_or_default")]
    subtype: String,
    /// The answer, or the message of an API error.
    #[serde(rename = "result", default, deserialize_with = "parse_or_default")]
    pub text: String,
    #[serde(default, deserialize_with = "parse_elements")]
    errors: Vec<String>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub api_error_status: Option<u64>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub stop_reason: StopReason,
    /// The cost of the session, including earlier turns and processes.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub total_cost_usd: Option<f64>,
    #[serde(default)]
    pub model_usage_since_last_result: ModelUsageTable,
}

impl TurnResult {
    /// Returns the most specific description of a failed turn's cause.
    pub fn get_error_message(&self) -> &str {
        if !self.text.is_empty() {
            return &self.text;
        }
        match self.errors.first() {
            Some(error) if !error.is_empty() => error,
            _ => &self.subtype,
        }
    }
}

/// A request from Claude Code to sa.
#[derive(Default, Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum ControlCallback {
    HookCallback {
        #[serde(default, deserialize_with = "parse_or_default")]
        input: HookInput,
    },
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
pub struct HookInput {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub hook_event_name: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub tool_name: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub tool_input: FileToolInput,
}

#[derive(Default, Deserialize)]
pub struct FileToolInput {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub file_path: String,
}

/// The response to a control request. Only that to `get_usage` has a `report`.
#[derive(Default, Deserialize)]
pub struct ControlResponse {
    #[serde(rename = "response", default, deserialize_with = "parse_or_default")]
    pub report: UsageReport,
}

#[derive(Default, Deserialize)]
pub struct UsageReport {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub session: SessionUsage,
}

#[derive(Default, Deserialize)]
pub struct SessionUsage {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub total_cost_usd: Option<f64>,
    #[serde(default)]
    pub model_usage: ModelUsageTable,
}
