//! The messages that sa writes to pi's stdin.

use sa_model::PromptImage;
use sa_store::MessageTiming;
use serde::Serialize;
use serde_json::Value;

use crate::event::Prompt;

/// A command, to which pi sends one response with the same `id`.
#[derive(Serialize)]
pub struct RpcRequest<'a> {
    pub id: &'a str,
    #[serde(flatten)]
    pub command: RpcCommand<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum RpcCommand<'a> {
    GetState,
    GetCommands,
    GetAvailableModels,
    Prompt {
        message: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        images: &'a [PromptImage],
        streaming_behavior: StreamingBehavior,
    },
    ClearQueue,
    Abort,
    /// Only sa-native has this command and the next.
    RequireApproval,
    Approve,
}

/// When pi inserts a prompt that arrives while the agent is running.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum StreamingBehavior {
    Steer,
    FollowUp,
}

impl<'a> RpcRequest<'a> {
    pub const GET_STATE: Self = Self { id: "state", command: RpcCommand::GetState };
    pub const GET_COMMANDS: Self = Self { id: "commands", command: RpcCommand::GetCommands };
    pub const GET_MODELS: Self = Self { id: "models", command: RpcCommand::GetAvailableModels };
    pub const CLEAR_QUEUE: Self = Self { id: "clear", command: RpcCommand::ClearQueue };
    pub const ABORT: Self = Self { id: "abort", command: RpcCommand::Abort };
    pub const REQUIRE_APPROVAL: Self =
        Self { id: "approval", command: RpcCommand::RequireApproval };
    pub const APPROVE: Self = Self { id: "approve", command: RpcCommand::Approve };

    pub fn from_prompt(prompt: &'a Prompt) -> Self {
        let Prompt { id, text: message, images, timing } = prompt;
        let streaming_behavior = match timing {
            MessageTiming::Steer => StreamingBehavior::Steer,
            MessageTiming::FollowUp => StreamingBehavior::FollowUp,
        };
        Self {
            id: id.as_str(),
            command: RpcCommand::Prompt { message, images, streaming_behavior },
        }
    }
}

/// The reply to the dialog `id` of an extension. pi sends no response to it.
#[derive(Serialize)]
#[serde(tag = "type", rename = "extension_ui_response")]
pub struct DialogResponse {
    pub id: Value,
    pub cancelled: bool,
}
