//! Encodes a request for Ollama's chat API.

use std::borrow::Cow;
use std::collections::HashMap;

use sa_config::ThinkingLevel;
use sa_model::NativeModel;
use serde::Serialize;
use serde_json::Value;

use crate::api::openai::FunctionTool;
use crate::api::request::{ModelRequest, serialize_body};
use crate::message::{Message, Reply};

#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    stream: bool,
    /// If true, the server silently removes messages or tokens until the prompt fits.
    truncate: bool,
    /// If true, it silently removes them when the reply fills the context window.
    shift: bool,
    options: ModelOptions,
    #[serde(skip_serializing_if = "Option::is_none")]
    think: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    messages: Vec<InputMessage<'a>>,
}

#[derive(Serialize)]
struct ModelOptions {
    #[serde(rename = "num_ctx", skip_serializing_if = "Option::is_none")]
    context_tokens: Option<usize>,
    #[serde(rename = "num_predict", skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<usize>,
}

#[derive(Default, Serialize)]
struct InputMessage<'a> {
    role: &'static str,
    content: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<InputToolCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
}

#[derive(Serialize)]
struct InputToolCall<'a> {
    function: FunctionCall<'a>,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    name: &'a str,
    arguments: Value,
}

pub fn encode_body(
    request: &ModelRequest,
    model: &NativeModel,
    thinking_level: Option<ThinkingLevel>,
) -> String {
    serialize_body(&RequestBody {
        model: &model.id,
        stream: true,
        truncate: false,
        shift: false,
        options: ModelOptions {
            // The server allocates memory for the whole window, so its default is kept.
            context_tokens: model.has_configured_context.then_some(model.context_tokens),
            max_output_tokens: model.max_output_tokens,
        },
        think: thinking_level.map(encode_thinking_level),
        tools: request.tools.iter().map(FunctionTool::from_definition).collect(),
        messages: encode_messages(request),
    })
}

fn encode_thinking_level(level: ThinkingLevel) -> Value {
    if level == ThinkingLevel::Off {
        return false.into();
    }
    level.clamp(ThinkingLevel::Low, ThinkingLevel::High).as_str().into()
}

fn encode_messages<'a>(request: &ModelRequest<'a>) -> Vec<InputMessage<'a>> {
    let build_message = |role, text: &'a str| InputMessage {
        role,
        content: text.into(),
        ..InputMessage::default()
    };

    let mut encoded_messages = vec![build_message("system", request.system_prompt)];
    let mut tool_names_by_id = HashMap::new();
    for message in request.messages {
        encoded_messages.push(match message {
            Message::User(prompt) => InputMessage {
                images: prompt.images.iter().map(|image| image.base64_data.as_str()).collect(),
                ..build_message("user", &prompt.text)
            },
            Message::Assistant(reply) if reply.is_blank() => continue,
            Message::Assistant(reply) => {
                for call in reply.iter_tool_calls() {
                    tool_names_by_id.insert(&call.id, call.name.as_str());
                }
                encode_reply(reply)
            }
            Message::ToolResult { call_id, text, .. } => InputMessage {
                tool_name: tool_names_by_id.get(call_id).copied(),
                ..build_message("tool", text)
            },
        });
    }
    encoded_messages
}

fn encode_reply(reply: &Reply) -> InputMessage<'_> {
    let mut tool_calls = Vec::new();
    for call in reply.iter_tool_calls() {
        let function = FunctionCall { name: &call.name, arguments: call.to_argument_object() };
        tool_calls.push(InputToolCall { function });
    }
    InputMessage {
        role: "assistant",
        content: reply.join_text().into(),
        thinking: reply.reasoning.get("reasoning"),
        tool_calls,
        ..InputMessage::default()
    }
}
