//! Test support that replays an event stream through a decoder and encodes the next request.

use std::io::Read;

use sa_config::ThinkingLevel;
use sa_model::{MockModel, ModelApi, NativeModel};
use serde_json::{Value, json};

use crate::api::decoder::{DecodedReply, StreamDecoder, StreamState};
use crate::api::error::ApiError;
use crate::api::request::{ModelRequest, RequestPurpose};
use crate::api::sse::read_event;
use crate::message::{Message, Reply, StopReason};
use crate::tools::definition::ToolDefinition;

pub struct ReplayResult {
    pub reply: Reply,
    /// The error that ended the replay, or else the decoder's stop reason.
    pub stop_reason: Result<StopReason, ApiError>,
    /// Each non-empty delta, as `Kind:text`.
    pub deltas: Vec<String>,
}

impl ReplayResult {
    /// Returns each tool call as `id name arguments`.
    pub fn format_tool_calls(&self) -> Vec<String> {
        let calls = self.reply.iter_tool_calls();
        calls.map(|call| format!("{} {} {}", call.id, call.name, call.arguments)).collect()
    }

    /// Returns the input, output, cache read and cache write counts.
    pub fn get_token_counts(&self) -> [u64; 4] {
        let usage = self.reply.usage;
        [usage.input, usage.output, usage.cache_read, usage.cache_write]
    }
}

/// Replays `stream`, which is in the server-sent events format.
pub fn replay_stream(mut decoder: impl StreamDecoder, stream: &str) -> ReplayResult {
    let mut stream = stream.as_bytes().take(u64::MAX);
    let mut deltas = Vec::new();
    let mut record_delta = |kind, text: &str| {
        if !text.is_empty() {
            deltas.push(format!("{kind:?}:{text}"));
        }
    };

    let mut state = Ok(StreamState::InProgress);
    while matches!(state, Ok(StreamState::InProgress | StreamState::ReplyComplete))
        && let Some(data) = read_event(&mut stream).unwrap()
    {
        state = decoder.decode_event(&data, &mut record_delta);
    }

    let DecodedReply { reply, stop_reason } = Box::new(decoder).into_reply();
    ReplayResult { reply, stop_reason: state.and(stop_reason), deltas }
}

pub fn replay_events(decoder: impl StreamDecoder, events: &[Value]) -> ReplayResult {
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    replay_stream(decoder, &stream)
}

pub fn build_model(api: ModelApi, id: &str) -> NativeModel {
    NativeModel {
        provider: "test".into(),
        id: id.into(),
        api,
        base_url: "http://localhost".into(),
        context_tokens: 128_000,
        max_output_tokens: Some(8000),
        mock: None,
        ..NativeModel::from_mock(MockModel::Echo)
    }
}

/// Encodes `messages` with a system prompt, one tool and a high thinking level.
pub fn encode_conversation(
    encode_body: fn(&ModelRequest, &NativeModel, Option<ThinkingLevel>) -> String,
    model: &NativeModel,
    messages: &[Message],
) -> String {
    let tool = ToolDefinition { name: "ls".into(), description: "List".into(), schema: json!({}) };
    let request = ModelRequest {
        purpose: RequestPurpose::Reply,
        system_prompt: "system",
        messages,
        tools: &[tool],
    };
    encode_body(&request, model, Some(ThinkingLevel::High))
}
