//! The items of a Codex thread: messages, tool calls and compactions.

use sa_model::json::parse_or_default;
use serde::Deserialize;
use serde_json::Value;

use crate::content::Content;

/// The name under which the model calls the shell.
pub const SHELL_TOOL: &str = "exec_command";

#[derive(Default, Deserialize)]
pub struct ThreadItem {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub id: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    status: String,
    #[serde(flatten)]
    pub kind: ItemKind,
}

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ItemKind {
    UserMessage {
        #[serde(default, deserialize_with = "parse_or_default")]
        client_id: String,
    },
    AgentMessage {
        #[serde(default, deserialize_with = "parse_or_default")]
        text: String,
        #[serde(default, deserialize_with = "parse_or_default")]
        phase: MessagePhase,
        #[serde(default, deserialize_with = "parse_or_default")]
        delivery: Option<MessageDelivery>,
    },
    /// The feedback with which a Stop hook continues the turn.
    HookPrompt,
    ContextCompaction,
    CommandExecution {
        #[serde(default, deserialize_with = "parse_or_default")]
        command: String,
        #[serde(default, deserialize_with = "parse_or_default")]
        aggregated_output: String,
    },
    FileChange {
        #[serde(default)]
        changes: Value,
    },
    McpToolCall {
        #[serde(default, deserialize_with = "parse_or_default")]
        server: String,
        #[serde(default, deserialize_with = "parse_or_default")]
        tool: String,
        #[serde(default)]
        arguments: Value,
        #[serde(default, deserialize_with = "parse_or_default")]
        result: McpResult,
        #[serde(default, deserialize_with = "parse_or_default")]
        error: McpError,
    },
    WebSearch {
        #[serde(default, deserialize_with = "parse_or_default")]
        query: String,
        #[serde(default)]
        action: Value,
    },
    ImageView {
        #[serde(default, deserialize_with = "parse_or_default")]
        path: String,
    },
    Sleep {
        #[serde(default)]
        duration_ms: Value,
    },
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessagePhase {
    /// A progress note, which is not part of the answer.
    Commentary,
    #[default]
    #[serde(other)]
    Answer,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageDelivery {
    /// The message is the argument of a call to `send_message_to_user_async`.
    Async,
}

#[derive(Default, Deserialize)]
pub struct McpResult {
    #[serde(default)]
    content: Content,
}

#[derive(Default, Deserialize)]
pub struct McpError {
    #[serde(default, deserialize_with = "parse_or_default")]
    message: String,
}

/// A tool call in the form of sa's log.
pub struct ToolCall {
    pub name: String,
    pub arguments: String,
    pub output: String,
}

impl ToolCall {
    fn new(name: &str, arguments: impl ToString, output: impl ToString) -> Self {
        Self { name: name.into(), arguments: arguments.to_string(), output: output.to_string() }
    }
}

impl ThreadItem {
    pub fn is_declined(&self) -> bool {
        self.status == "declined"
    }

    pub fn has_failed(&self) -> bool {
        self.status == "failed" || self.is_declined()
    }

    /// Returns `None` if the item is not a tool call.
    pub fn to_tool_call(&self) -> Option<ToolCall> {
        Some(match &self.kind {
            ItemKind::CommandExecution { command, aggregated_output } => {
                ToolCall::new(SHELL_TOOL, command, aggregated_output)
            }
            ItemKind::FileChange { changes } => ToolCall::new("apply_patch", changes, &self.status),
            ItemKind::McpToolCall { server, tool, arguments, result, error } => {
                let output = result.content.join_text() + &error.message;
                ToolCall::new(&format!("mcp__{server}__{tool}"), arguments, output)
            }
            ItemKind::WebSearch { query, action } => ToolCall::new("web_search", query, action),
            ItemKind::ImageView { path } => ToolCall::new("view_image", path, ""),
            ItemKind::Sleep { duration_ms } => ToolCall::new("sleep", duration_ms, ""),
            ItemKind::UserMessage { .. }
            | ItemKind::AgentMessage { .. }
            | ItemKind::HookPrompt
            | ItemKind::ContextCompaction
            | ItemKind::Other => return None,
        })
    }
}

/// An item of the Responses API. A function call has `name` and `arguments`, and its result has `output`.
#[derive(Default, Deserialize)]
pub struct RawItem {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub call_id: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub name: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub arguments: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    pub output: String,
}
