//! The messages that sa writes to Claude Code's stdin.

use sa_model::ImageSource;
use serde::Serialize;
use serde_json::Value;

use crate::event::Prompt;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum InputMessage<'a> {
    User {
        uuid: &'a str,
        /// If false, `/name` in the text runs a command and `@path` includes a file.
        client_composed: bool,
        message: UserMessage<'a>,
    },
    ControlRequest {
        request_id: String,
        request: ControlRequest,
    },
    ControlResponse {
        response: HookResponse,
    },
}

#[derive(Serialize)]
#[serde(tag = "role", rename = "user")]
pub struct UserMessage<'a> {
    content: UserContent<'a>,
}

impl<'a> UserMessage<'a> {
    pub fn from_prompt(prompt: &'a Prompt) -> Self {
        if prompt.images.is_empty() {
            return Self { content: UserContent::Text(&prompt.text) };
        }

        let mut blocks = Vec::new();
        for image in &prompt.images {
            blocks.push(UserBlock::Image { source: image.to_source() });
        }
        blocks.push(UserBlock::Text { text: &prompt.text });
        Self { content: UserContent::Blocks(blocks) }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum UserContent<'a> {
    Text(&'a str),
    Blocks(Vec<UserBlock<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum UserBlock<'a> {
    Text { text: &'a str },
    Image { source: ImageSource<'a> },
}

#[derive(Serialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum ControlRequest {
    Initialize {
        hooks: Hooks,
    },
    GetUsage {
        skip_behaviors: bool,
    },
    Interrupt {
        /// If false, the queued messages start a new turn immediately.
        cancel_queued: bool,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Hooks {
    pub pre_tool_use: Vec<HookRegistration>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_tool_use: Vec<HookRegistration>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRegistration {
    /// A regular expression for tool names.
    pub matcher: String,
    pub hook_callback_ids: Vec<&'static str>,
}

/// The response to the hook callback `request_id`.
#[derive(Serialize)]
#[serde(tag = "subtype", rename = "success")]
pub struct HookResponse {
    pub request_id: Value,
    pub response: HookDecision,
}

#[derive(Serialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum HookDecision {
    Block {
        reason: &'static str,
    },
    /// An empty object, which leaves the decision to the permission rules.
    #[serde(untagged)]
    Continue {},
    #[serde(untagged, rename_all = "camelCase")]
    AddContext {
        hook_specific_output: AdditionalContext,
    },
}

/// Text that the model gets after a tool's result.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AdditionalContext {
    pub hook_event_name: &'static str,
    pub additional_context: String,
}
