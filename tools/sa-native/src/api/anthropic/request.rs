//! Encodes a request for the Messages API.

use sa_config::ThinkingLevel;
use sa_model::{ImageSource, NativeModel};
use serde::Serialize;
use serde_json::Value;

use crate::api::request::{CacheControl, ModelRequest, RequestPurpose, serialize_body};
use crate::api::user_content::{UserContentSplitter, UserPart};
use crate::message::{ContentBlock, Message, Reply};
use crate::tools::definition::ToolDefinition;

/// The API requires `max_tokens`. Every model since Claude 4 accepts this value.
const DEFAULT_MAX_OUTPUT_TOKENS: usize = 32_000;
const MIN_THINKING_BUDGET_TOKENS: usize = 1024;
/// Claude accepts an effort from this version. From 4.7, it rejects a token budget.
const FIRST_ADAPTIVE_VERSION: [u8; 2] = [4, 6];
/// From this version, Claude thinks without a request, and streams no summary of it by default.
const FIRST_THINKING_VERSION: [u8; 2] = [5, 0];

/// `messages` is last, so that the bodies of sibling runs have a common prefix.
#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<ThinkingConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ToolDeclaration<'a>>,
    system: [InputBlock<'a>; 1],
    messages: Vec<InputMessage<'a>>,
}

#[derive(Serialize)]
struct InputMessage<'a> {
    role: MessageRole,
    content: Vec<InputBlock<'a>>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum MessageRole {
    User,
    Assistant,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum InputBlock<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    ToolResult {
        tool_use_id: String,
        content: &'a str,
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    Image {
        source: ImageSource<'a>,
    },
    ToolUse {
        id: String,
        name: &'a str,
        input: Value,
    },
    #[serde(untagged)]
    SignedThinking(&'a Value),
}

impl<'a> InputBlock<'a> {
    fn from_part(part: UserPart<'a>) -> Self {
        match part {
            UserPart::Text { text, is_cache_point } => Self::Text {
                text,
                cache_control: is_cache_point.then_some(CacheControl::Ephemeral),
            },
            UserPart::Image(image) => Self::Image { source: image.to_source() },
        }
    }

    fn from_text(text: &'a str) -> Self {
        Self::Text { text, cache_control: None }
    }

    fn set_cache_breakpoint(&mut self) {
        if let Self::Text { cache_control, .. } | Self::ToolResult { cache_control, .. } = self {
            *cache_control = Some(CacheControl::Ephemeral);
        }
    }
}

#[derive(Serialize)]
struct ToolDeclaration<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ThinkingConfig {
    Disabled,
    Adaptive { display: &'static str },
    Enabled { budget_tokens: usize },
}

/// Without `display`, thinking streams no deltas, and the agent appears idle.
const SUMMARIZED_THINKING: ThinkingConfig = ThinkingConfig::Adaptive { display: "summarized" };

#[derive(Serialize)]
struct OutputConfig {
    effort: ThinkingLevel,
}

pub fn encode_body(
    request: &ModelRequest,
    model: &NativeModel,
    thinking_level: Option<ThinkingLevel>,
) -> String {
    let mut body = RequestBody {
        model: &model.id,
        stream: true,
        max_tokens: model.max_output_tokens.unwrap_or(DEFAULT_MAX_OUTPUT_TOKENS),
        system: [InputBlock::from_text(request.system_prompt)],
        messages: encode_messages(request),
        tools: request.tools.iter().map(encode_tool).collect(),
        thinking: None,
        output_config: None,
    };
    if request.purpose == RequestPurpose::Reply {
        body.set_cache_breakpoints();
    }
    if let Some(level) = thinking_level {
        body.set_thinking_level(level);
    } else if model.quirks.accepts_reasoning_summaries
        && parse_claude_version(&model.id) >= Some(FIRST_THINKING_VERSION)
    {
        body.thinking = Some(SUMMARIZED_THINKING);
    }
    serialize_body(&body)
}

impl RequestBody<'_> {
    /// The breakpoint on the system prompt is shared by sibling agents. The one on the last user
    /// message writes the cache. The one on the user message before it reads the previous write,
    /// however many blocks were added since. With the one after shared files, these are the four allowed.
    fn set_cache_breakpoints(&mut self) {
        self.system[0].set_cache_breakpoint();

        let user_messages =
            self.messages.iter_mut().filter(|message| message.role == MessageRole::User);
        for message in user_messages.rev().take(2) {
            if let Some(block) = message.content.last_mut() {
                block.set_cache_breakpoint();
            }
        }
    }

    fn set_thinking_level(&mut self, level: ThinkingLevel) {
        if level == ThinkingLevel::Off {
            self.thinking = Some(ThinkingConfig::Disabled);
        } else if supports_adaptive_thinking(self.model) {
            self.thinking = Some(SUMMARIZED_THINKING);
            self.output_config = Some(OutputConfig { effort: level.max(ThinkingLevel::Low) });
        } else {
            let budget_tokens = compute_thinking_budget(level, self.max_tokens);
            self.thinking = Some(ThinkingConfig::Enabled { budget_tokens });
        }
    }
}

fn compute_thinking_budget(level: ThinkingLevel, max_output_tokens: usize) -> usize {
    let requested_tokens = match level {
        ThinkingLevel::Off | ThinkingLevel::Minimal => MIN_THINKING_BUDGET_TOKENS,
        ThinkingLevel::Low => 4096,
        ThinkingLevel::Medium => 8192,
        ThinkingLevel::High => 16_384,
        ThinkingLevel::Xhigh | ThinkingLevel::Max => usize::MAX,
    };
    requested_tokens.min(max_output_tokens / 4 * 3).max(MIN_THINKING_BUDGET_TOKENS)
}

fn supports_adaptive_thinking(model_id: &str) -> bool {
    parse_claude_version(model_id) >= Some(FIRST_ADAPTIVE_VERSION)
}

/// Returns `None` for another model. A Claude model without a version number is assumed to be recent.
fn parse_claude_version(model_id: &str) -> Option<[u8; 2]> {
    let (_, suffix) = model_id.split_once("claude")?;
    // A date overflows `u8`, so it is not taken as part of the version.
    let mut numbers = suffix.split(['-', '.', '@']).filter_map(|part| part.parse::<u8>().ok());
    Some([numbers.next().unwrap_or(u8::MAX), numbers.next().unwrap_or(0)])
}

/// Omits blank replies, and merges consecutive messages that have the same role.
fn encode_messages<'a>(request: &ModelRequest<'a>) -> Vec<InputMessage<'a>> {
    let splitter = UserContentSplitter::with_cache_point(request);
    let mut encoded_messages: Vec<InputMessage> = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        let encoded = match message {
            Message::Assistant(reply) if reply.is_blank() => continue,
            Message::Assistant(reply) => encode_reply(reply),
            Message::User(prompt) => {
                let parts = splitter.list_parts(index, prompt).into_iter();
                let content = parts.map(InputBlock::from_part).collect();
                InputMessage { role: MessageRole::User, content }
            }
            Message::ToolResult { call_id, text, is_error } => {
                let block = InputBlock::ToolResult {
                    tool_use_id: sanitize_call_id(call_id),
                    content: text,
                    is_error: *is_error,
                    cache_control: None,
                };
                InputMessage { role: MessageRole::User, content: vec![block] }
            }
        };
        match encoded_messages.last_mut() {
            Some(previous) if previous.role == encoded.role => {
                previous.content.extend(encoded.content);
            }
            _ => encoded_messages.push(encoded),
        }
    }
    encoded_messages
}

fn encode_reply(reply: &Reply) -> InputMessage<'_> {
    let mut content = Vec::new();
    for block in &reply.blocks {
        content.push(match block {
            ContentBlock::Text { text } if text.trim().is_empty() => continue,
            ContentBlock::Text { text } => InputBlock::from_text(text),
            ContentBlock::Thinking { signed_block } => InputBlock::SignedThinking(signed_block),
            ContentBlock::ToolCall(call) => InputBlock::ToolUse {
                id: sanitize_call_id(&call.id),
                name: &call.name,
                input: call.to_argument_object(),
            },
        });
    }
    InputMessage { role: MessageRole::Assistant, content }
}

fn encode_tool(tool: &ToolDefinition) -> ToolDeclaration<'_> {
    ToolDeclaration { name: &tool.name, description: &tool.description, input_schema: &tool.schema }
}

/// An id from another provider may contain characters that this API rejects.
fn sanitize_call_id(call_id: &str) -> String {
    call_id.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adaptive_thinking_depends_on_model_version() {
        for (model_id, expected) in [
            ("claude-opus-4-6", true),
            ("claude-sonnet-5", true),
            ("a/claude-opus-4.7", true),
            ("claude-mythos-preview", true),
            ("claude-haiku-4-5-20251001", false),
            ("claude-opus-4-20250514", false),
            ("claude-3-7-sonnet", false),
            ("glm-5", false),
        ] {
            assert_eq!(supports_adaptive_thinking(model_id), expected, "{model_id}");
        }
    }
}
