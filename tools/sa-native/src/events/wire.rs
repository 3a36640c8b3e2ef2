//! The JSON form of the events of pi's RPC protocol.

use sa_model::pacing::rejection::Rejection;
use sa_model::{PriceSchedule, Usage};
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
#[serde(tag = "type", rename = "response")]
pub struct CommandResponse<'a, T> {
    pub id: &'a Value,
    pub command: &'a Value,
    pub success: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum RpcEvent<'a> {
    MessageUpdate {
        assistant_message_event: ReplyDelta<'a>,
    },
    MessageEnd {
        message: EventMessage<'a>,
    },
    ToolExecutionStart {
        tool_call_id: &'a str,
        tool_name: &'a str,
        args: Value,
    },
    ToolExecutionEnd {
        tool_call_id: &'a str,
        tool_name: &'a str,
        is_error: bool,
        result: ToolOutput<'a>,
    },
    AutoRetryStart {
        error_message: &'a str,
        delay_ms: u128,
    },
    ApprovalRequest,
    RequestRejected {
        error_message: &'a str,
        rejection: Rejection,
    },
    CompactionStart,
    CompactionEnd {
        result: CompactionResult,
    },
    AgentSettled {
        aborted: bool,
    },
}

#[derive(Serialize)]
pub struct ReplyDelta<'a> {
    #[serde(rename = "type")]
    pub kind: DeltaKind,
    pub delta: &'a str,
}

/// The part of a reply that a streamed fragment belongs to.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum DeltaKind {
    #[serde(rename = "text_delta")]
    Text,
    #[serde(rename = "thinking_delta")]
    Thinking,
    #[serde(rename = "toolcall_delta")]
    ToolCall,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum EventMessage<'a> {
    User {
        content: [EventContent<'a>; 1],
    },
    Assistant {
        content: Vec<EventContent<'a>>,
        provider: &'a str,
        model: &'a str,
        usage: PricedUsage,
        stop_reason: EventStopReason,
        #[serde(skip_serializing_if = "Option::is_none")]
        error_message: Option<&'a str>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum EventContent<'a> {
    Text { text: &'a str },
    ToolCall { id: &'a str, name: &'a str, arguments: Value },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum EventStopReason {
    Stop,
    ToolUse,
    Length,
    Error,
    Aborted,
}

#[derive(Serialize)]
pub struct ToolOutput<'a> {
    content: [EventContent<'a>; 1],
}

impl<'a> ToolOutput<'a> {
    pub fn from_text(text: &'a str) -> Self {
        Self { content: [EventContent::Text { text }] }
    }
}

#[derive(Serialize)]
pub struct CompactionResult {
    pub usage: PricedUsage,
}

/// A [`Usage`] with pi's field names.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PricedUsage {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    total_tokens: u64,
    cost: UsageCost,
}

#[derive(Serialize)]
struct UsageCost {
    /// US dollars, or null if the model has no prices.
    total: Option<f64>,
}

impl PricedUsage {
    /// A cost that the provider reported in `usage` takes precedence over `prices`.
    pub fn new(usage: Usage, prices: Option<&PriceSchedule>) -> Self {
        let total = usage.cost.or(prices.map(|prices| prices.compute_cost(usage)));
        Self {
            input: usage.input,
            output: usage.output,
            cache_read: usage.cache_read,
            cache_write: usage.cache_write,
            total_tokens: usage.count_context_tokens(),
            cost: UsageCost { total },
        }
    }
}
