//! Encodes a chat completion request.

use std::borrow::Cow;

use sa_config::ThinkingLevel;
use sa_model::{NativeModel, OutputLimitField};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::api::call_id::convert_call_id;
use crate::api::openai::FunctionTool;
use crate::api::request::{CacheControl, ModelRequest, RequestPurpose, serialize_body};
use crate::api::user_content::{UserContentSplitter, UserPart};
use crate::message::{Message, Reply, ToolCall};

const REASONING_FIELD: &str = "reasoning_content";
/// Some of DeepSeek's models reject an empty string.
const PLACEHOLDER_REASONING: &str = " ";

/// `messages` is last, so that the bodies of sibling runs have a common prefix.
#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(flatten)]
    output_limit: Option<OutputLimit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'static str>,
    /// Sets a cache point at the end of `messages`.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<FunctionTool<'a>>,
    messages: Vec<InputMessage<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum OutputLimit {
    MaxCompletionTokens(usize),
    MaxTokens(usize),
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum InputMessage<'a> {
    System {
        content: InputContent<'a>,
    },
    User {
        content: InputContent<'a>,
    },
    Assistant {
        content: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<InputToolCall<'a>>,
        #[serde(flatten)]
        reasoning: Cow<'a, Map<String, Value>>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum InputContent<'a> {
    /// The only form that every server accepts.
    Text(&'a str),
    Parts(Vec<InputPart<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputPart<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    ImageUrl {
        image_url: ImageUrl,
    },
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
}

#[derive(Serialize)]
struct InputToolCall<'a> {
    id: Cow<'a, str>,
    #[serde(rename = "type")]
    kind: &'static str,
    function: FunctionCall<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    name: &'a str,
    arguments: String,
}

pub fn encode_body(
    request: &ModelRequest,
    model: &NativeModel,
    thinking_level: Option<ThinkingLevel>,
) -> String {
    let quirks = &model.quirks;
    let output_limit = model.max_output_tokens.map(match quirks.output_limit_field {
        OutputLimitField::MaxTokens => OutputLimit::MaxTokens,
        OutputLimitField::MaxCompletionTokens => OutputLimit::MaxCompletionTokens,
    });
    serialize_body(&RequestBody {
        model: &model.id,
        stream: true,
        stream_options: quirks
            .accepts_stream_options
            .then_some(StreamOptions { include_usage: true }),
        output_limit,
        reasoning_effort: thinking_level.map(ThinkingLevel::to_reasoning_effort),
        cache_control: needs_cache_control(request, model).then_some(CacheControl::Ephemeral),
        tools: request.tools.iter().map(FunctionTool::from_definition).collect(),
        messages: encode_messages(request, model),
    })
}

fn needs_cache_control(request: &ModelRequest, model: &NativeModel) -> bool {
    request.purpose == RequestPurpose::Reply
        && model.quirks.cache_control_models.iter().any(|part| model.id.contains(part))
}

fn encode_messages<'a>(request: &ModelRequest<'a>, model: &NativeModel) -> Vec<InputMessage<'a>> {
    let is_cache_point = needs_cache_control(request, model);
    let splitter = if is_cache_point {
        UserContentSplitter::with_cache_point(request)
    } else {
        UserContentSplitter::default()
    };
    let system_part = UserPart::Text { text: request.system_prompt, is_cache_point };
    let mut encoded_messages =
        vec![InputMessage::System { content: encode_parts(vec![system_part]) }];

    let model_name = model.to_string();
    let mut reply_encoder = ReplyEncoder { model, is_same_model: true };
    for (index, message) in request.messages.iter().enumerate() {
        encoded_messages.push(match message {
            Message::User(prompt) => {
                InputMessage::User { content: encode_parts(splitter.list_parts(index, prompt)) }
            }
            Message::Assistant(reply) if reply.is_blank() => continue,
            Message::Assistant(reply) => {
                reply_encoder.is_same_model = reply.model == model_name;
                reply_encoder.encode_reply(reply)
            }
            Message::ToolResult { call_id, text, .. } => {
                InputMessage::Tool { tool_call_id: reply_encoder.encode_id(call_id), content: text }
            }
        });
    }
    encoded_messages
}

fn encode_parts(parts: Vec<UserPart>) -> InputContent {
    if let [UserPart::Text { text, is_cache_point: false }] = parts[..] {
        return InputContent::Text(text);
    }

    let mut encoded_parts = Vec::new();
    for part in parts {
        encoded_parts.push(match part {
            UserPart::Text { text, is_cache_point } => {
                let cache_control = is_cache_point.then_some(CacheControl::Ephemeral);
                InputPart::Text { text, cache_control }
            }
            UserPart::Image(image) => {
                InputPart::ImageUrl { image_url: ImageUrl { url: image.to_data_url() } }
            }
        });
    }
    InputContent::Parts(encoded_parts)
}

/// Encodes one reply, and the ids in the results of its calls.
struct ReplyEncoder<'a> {
    model: &'a NativeModel,
    /// Whether `model` generated the reply. Otherwise its reasoning, signatures and ids are not valid.
    is_same_model: bool,
}

impl ReplyEncoder<'_> {
    fn encode_reply<'a>(&self, reply: &'a Reply) -> InputMessage<'a> {
        let mut reasoning =
            if self.is_same_model { Cow::Borrowed(&reply.reasoning) } else { Cow::default() };
        if self.model.quirks.requires_reasoning_content && !reasoning.contains_key(REASONING_FIELD)
        {
            reasoning.to_mut().insert(REASONING_FIELD.into(), PLACEHOLDER_REASONING.into());
        }

        let text = reply.join_text();
        InputMessage::Assistant {
            content: if text.is_empty() { None } else { Some(text) },
            tool_calls: reply.iter_tool_calls().map(|call| self.encode_call(call)).collect(),
            reasoning,
        }
    }

    fn encode_call<'a>(&self, call: &'a ToolCall) -> InputToolCall<'a> {
        let extra_content = if self.is_same_model {
            call.extra_content.clone()
        } else {
            let signature = self.model.quirks.placeholder_signature;
            signature.map(|signature| json!({"google": {"thought_signature": signature}}))
        };
        let arguments = call.to_argument_object().to_string();
        InputToolCall {
            id: self.encode_id(&call.id),
            kind: "function",
            function: FunctionCall { name: &call.name, arguments },
            extra_content,
        }
    }

    fn encode_id<'a>(&self, call_id: &'a str) -> Cow<'a, str> {
        if self.is_same_model {
            return Cow::Borrowed(call_id);
        }
        convert_call_id(call_id, self.model.quirks.call_id_format)
    }
}
