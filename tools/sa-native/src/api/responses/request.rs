//! Encodes a request for the Responses API.

use std::borrow::Cow;

use sa_config::ThinkingLevel;
use sa_model::NativeModel;
use sa_store::Digest;
use serde::Serialize;
use serde_json::Value;

use crate::api::call_id::convert_call_id;
use crate::api::openai::{CacheBreakpoint, needs_cache_breakpoints, parse_gpt_version};
use crate::api::prompt_cache::compute_routing_key;
use crate::api::request::{ModelRequest, RequestPurpose, serialize_body};
use crate::api::user_content::{UserContentSplitter, UserPart};
use crate::message::{ContentBlock, Message, Reply};
use crate::tools::definition::ToolDefinition;

/// From this version, GPT reasons without a request.
const FIRST_REASONING_VERSION: [u8; 2] = [5, 0];

/// `input` is last, so that the bodies of sibling runs have a common prefix.
#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<ReasoningConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<Digest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolDeclaration<'a>>,
    input: Vec<InputItem<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputItem<'a> {
    Message {
        role: &'static str,
        content: Vec<InputContent<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: &'a str,
    },
    /// An item as the provider sent it.
    #[serde(untagged)]
    Output(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputContent<'a> {
    InputText {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        prompt_cache_breakpoint: Option<CacheBreakpoint>,
    },
    InputImage {
        image_url: String,
        detail: &'static str,
    },
    OutputText {
        text: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolDeclaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    strict: bool,
}

#[derive(Serialize)]
struct ReasoningConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'static str>,
    /// Without a summary, reasoning streams no deltas, and the agent appears idle.
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'static str>,
}

pub fn encode_body(
    request: &ModelRequest,
    model: &NativeModel,
    thinking_level: Option<ThinkingLevel>,
) -> String {
    serialize_body(&RequestBody {
        model: &model.id,
        stream: true,
        // Each request contains the whole conversation, so the provider need not store it.
        store: false,
        max_output_tokens: model.max_output_tokens,
        reasoning: build_reasoning_config(model, thinking_level),
        prompt_cache_key: model.quirks.accepts_cache_hints.then(|| compute_routing_key(request)),
        tools: request.tools.iter().map(encode_tool).collect(),
        input: encode_input(request, model),
    })
}

fn build_reasoning_config(
    model: &NativeModel,
    thinking_level: Option<ThinkingLevel>,
) -> Option<ReasoningConfig> {
    let is_reasoning = match thinking_level {
        Some(level) => level != ThinkingLevel::Off,
        None => parse_gpt_version(&model.id) >= Some(FIRST_REASONING_VERSION),
    };
    let summary = (is_reasoning && model.quirks.accepts_reasoning_summaries).then_some("auto");
    let effort = thinking_level.map(ThinkingLevel::to_reasoning_effort);
    effort.or(summary).and(Some(ReasoningConfig { effort, summary }))
}

fn encode_input<'a>(request: &ModelRequest<'a>, model: &NativeModel) -> Vec<InputItem<'a>> {
    let is_cache_point = request.purpose == RequestPurpose::Reply && needs_cache_breakpoints(model);
    let splitter = if is_cache_point {
        UserContentSplitter::with_cache_point(request)
    } else {
        UserContentSplitter::default()
    };
    // The newer models put `instructions` after the input, where it is not cached.
    let system_part = UserPart::Text { text: request.system_prompt, is_cache_point };
    // Ollama silently drops a `developer` message.
    let system_role = if parse_gpt_version(&model.id).is_some() { "developer" } else { "system" };
    let mut items = vec![encode_parts(system_role, vec![system_part])];

    let model_name = model.to_string();
    let mut is_same_model = true;
    for (index, message) in request.messages.iter().enumerate() {
        if let Message::Assistant(reply) = message {
            is_same_model = reply.model == model_name;
        }
        let encode_id = |call_id: &'a str| {
            if is_same_model {
                return Cow::Borrowed(call_id);
            }
            convert_call_id(call_id, model.quirks.call_id_format)
        };

        match message {
            Message::User(prompt) => {
                items.push(encode_parts("user", splitter.list_parts(index, prompt)))
            }
            Message::ToolResult { call_id, text, .. } => {
                items.push(InputItem::FunctionCallOutput {
                    call_id: encode_id(call_id),
                    output: text,
                });
            }
            Message::Assistant(reply) if reply.is_blank() => {}
            Message::Assistant(reply) if !reply.output_items.is_empty() => {
                items.extend(reply.output_items.iter().map(InputItem::Output));
            }
            Message::Assistant(reply) => {
                items
                    .extend(reply.blocks.iter().map(|block| encode_block(block, reply, encode_id)));
            }
        }
    }
    items
}

fn encode_parts<'a>(role: &'static str, parts: Vec<UserPart<'a>>) -> InputItem<'a> {
    let mut content = Vec::new();
    for part in parts {
        content.push(match part {
            UserPart::Text { text, is_cache_point } => InputContent::InputText {
                text,
                prompt_cache_breakpoint: is_cache_point.then_some(CacheBreakpoint::Explicit),
            },
            UserPart::Image(image) => {
                InputContent::InputImage { image_url: image.to_data_url(), detail: "auto" }
            }
        });
    }
    InputItem::Message { role, content, phase: None }
}

fn encode_block<'a>(
    block: &'a ContentBlock,
    reply: &'a Reply,
    encode_id: impl Fn(&'a str) -> Cow<'a, str>,
) -> InputItem<'a> {
    match block {
        ContentBlock::Text { text } => InputItem::Message {
            role: "assistant",
            content: vec![InputContent::OutputText { text }],
            phase: reply.phase.as_deref(),
        },
        ContentBlock::Thinking { signed_block } => InputItem::Output(signed_block),
        ContentBlock::ToolCall(call) => InputItem::FunctionCall {
            call_id: encode_id(&call.id),
            name: &call.name,
            arguments: call.to_argument_object().to_string(),
        },
    }
}

fn encode_tool(tool: &ToolDefinition) -> ToolDeclaration<'_> {
    ToolDeclaration {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.schema,
        // The API's default is `true`, which makes every argument required.
        strict: false,
    }
}
