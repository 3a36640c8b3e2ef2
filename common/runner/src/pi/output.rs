//! The messages that sa reads from pi's stdout.

use sa_model::json::{parse_elements, parse_or_default};
use sa_model::pacing::rejection::Rejection;
use serde::Deserialize;
use serde_json::Value;

use crate::content::Content;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum OutputMessage {
    Response(RpcResponse),
    AgentSettled,
    ApprovalRequest,
    RequestRejected {
        #[serde(default, deserialize_with = "parse_or_default")]
        error_message: String,
        #[serde(default, deserialize_with = "parse_or_default")]
        rejection: Option<Rejection>,
    },
    MessageUpdate {
        #[serde(default, deserialize_with = "parse_or_default")]
        assistant_message_event: StreamEvent,
    },
    MessageEnd {
        #[serde(default, deserialize_with = "parse_or_default")]
        message: ChatMessage,
    },
    ToolExecutionStart {
        #[serde(default, deserialize_with = "parse_or_default")]
        tool_name: String,
        #[serde(default)]
        args: Value,
    },
    ToolExecutionEnd(ToolExecutionEnd),
    AutoRetryStart {
        #[serde(default, deserialize_with = "parse_or_default")]
        error_message: String,
    },
    CompactionStart,
    CompactionEnd {
        #[serde(default, deserialize_with = "parse_or_default")]
        result: CompactionResult,
    },
    ExtensionUiRequest {
        #[serde(default)]
        id: Value,
        #[serde(default, deserialize_with = "parse_or_default")]
        method: UiMethod,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct RpcResponse {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub command: CommandName,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub success: bool,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub error: Option<String>,
    /// Its type depends on `command`.
    #[serde(default)]
    pub data: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandName {
    GetState,
    GetCommands,
    GetAvailableModels,
    Prompt,
    #[default]
    #[serde(other)]
    Other,
}

/// The data of the response to `get_state`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionState {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub session_file: Option<String>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub model: Option<ModelInfo>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub thinking_level: Option<String>,
}

/// The data of the response to `get_commands`.
#[derive(Default, Deserialize)]
pub struct SlashCommandList {
    #[serde(default, deserialize_with = "parse_elements")]
    pub commands: Vec<SlashCommand>,
}

#[derive(Deserialize)]
pub struct SlashCommand {
    pub name: String,
}

/// The data of the response to `get_available_models`.
#[derive(Default, Deserialize)]
pub struct ModelList {
    #[serde(default, deserialize_with = "parse_elements")]
    pub models: Vec<ModelInfo>,
}

/// The data of the response to `prompt`.
#[derive(Default, Deserialize)]
pub struct PromptResult {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub disposition: Disposition,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    /// The prompt started an agent loop, which ends with its own `agent_settled`.
    Started,
    /// The prompt joins the current agent loop.
    Queued,
    /// The prompt does not reach the model, for example because an extension handled it.
    #[default]
    #[serde(other)]
    Other,
}

/// A model. Deserialization fails if `provider` or `id` has another type, because the name would be wrong.
#[derive(Deserialize)]
pub struct ModelInfo {
    #[serde(default)]
    provider: String,
    #[serde(default)]
    id: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    cost: ModelPrices,
    /// The kinds of input that the model accepts. sa-native omits the list.
    #[serde(default, deserialize_with = "parse_elements")]
    input: Vec<String>,
}

/// US dollars per million tokens. Zero means that pi has no price.
#[derive(Default, Deserialize)]
struct ModelPrices {
    #[serde(default, deserialize_with = "parse_or_default")]
    input: f64,
    #[serde(default, deserialize_with = "parse_or_default")]
    output: f64,
}

impl ModelInfo {
    pub fn format_name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    pub fn accepts_images(&self) -> bool {
        self.input.is_empty() || self.input.iter().any(|kind| kind == "image")
    }

    pub fn has_prices(&self) -> bool {
        self.cost.input > 0.0 || self.cost.output > 0.0
    }

    pub fn get_input_token_price(&self) -> f64 {
        self.cost.input / 1e6
    }
}

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamEvent {
    TextDelta {
        #[serde(default, deserialize_with = "parse_or_default")]
        delta: String,
    },
    /// Output that is not part of the reply's text.
    #[serde(rename = "thinking_delta", alias = "toolcall_delta")]
    HiddenDelta {
        #[serde(default, deserialize_with = "parse_or_default")]
        delta: String,
    },
    #[default]
    #[serde(other)]
    Other,
}

impl StreamEvent {
    /// sa-native also sends empty deltas, which only reset the idle timeout.
    pub fn has_output(&self) -> bool {
        match self {
            Self::TextDelta { delta } | Self::HiddenDelta { delta } => !delta.is_empty(),
            Self::Other => false,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum ChatMessage {
    User {
        #[serde(default)]
        content: Content,
    },
    Assistant(AssistantMessage),
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AssistantMessage {
    #[serde(default)]
    pub content: Content,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub stop_reason: Option<StopReason>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub error_message: Option<String>,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub usage: ReportedUsage,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    Stop,
    ToolUse,
    Length,
    /// `error`, `aborted` or an unknown reason.
    #[serde(untagged)]
    Other(String),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportedUsage {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub input: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub output: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub cache_read: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub cache_write: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub cost: ReportedCost,
}

#[derive(Default, Deserialize)]
pub struct ReportedCost {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub total: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolExecutionEnd {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub tool_name: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub result: ToolResult,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub is_error: bool,
}

#[derive(Default, Deserialize)]
pub struct ToolResult {
    #[serde(default)]
    pub content: Content,
}

#[derive(Default, Deserialize)]
pub struct CompactionResult {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub usage: ReportedUsage,
}

#[derive(Default, Deserialize)]
pub enum UiMethod {
    /// A request that blocks until it gets a response.
    #[serde(rename = "select", alias = "confirm", alias = "input", alias = "editor")]
    Dialog,
    #[default]
    #[serde(other)]
    Other,
}
