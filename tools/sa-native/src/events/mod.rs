//! Writes the events of pi's RPC protocol to stdout.

mod wire;

use std::fmt::Display;
use std::time::Duration;

use sa_cli::output::{Stdout, append_json_line};
use sa_model::pacing::rejection::Rejection;
use sa_model::{NativeModel, Usage};
use serde::Serialize;
use serde_json::Value;

pub use self::wire::DeltaKind;
use self::wire::{
    CommandResponse, CompactionResult, EventContent, EventMessage, EventStopReason, PricedUsage,
    ReplyDelta, RpcEvent, ToolOutput,
};
use crate::message::{ContentBlock, Reply, StopReason, ToolCall};

const OUTPUT_LIMIT_MESSAGE: &str = "the reply was truncated at the model's output token limit; \
    set a larger max_output for this model in config.toml";

/// The result of one attempt to get a reply.
pub enum ReplyOutcome<'a> {
    Stopped(StopReason),
    /// Holds the error message.
    Failed(&'a str),
    Aborted,
}

pub fn emit_response(
    command_id: &Value,
    command_type: &Value,
    result: Result<impl Serialize, impl Display>,
) {
    write_event(&CommandResponse {
        id: command_id,
        command: command_type,
        success: result.is_ok(),
        data: result.as_ref().ok(),
        error: result.as_ref().err().map(ToString::to_string),
    });
}

pub fn emit_user_message(text: &str) {
    let message = EventMessage::User { content: [EventContent::Text { text }] };
    write_event(&RpcEvent::MessageEnd { message });
}

pub fn emit_delta(kind: DeltaKind, delta: &str) {
    write_event(&RpcEvent::MessageUpdate { assistant_message_event: ReplyDelta { kind, delta } });
}

pub fn emit_reply(model: &NativeModel, reply: &Reply, outcome: ReplyOutcome) {
    let mut content = Vec::new();
    for block in &reply.blocks {
        match block {
            ContentBlock::Text { text } => content.push(EventContent::Text { text }),
            ContentBlock::Thinking { .. } => {}
            ContentBlock::ToolCall(call) => content.push(EventContent::ToolCall {
                id: &call.id,
                name: &call.name,
                arguments: call.to_argument_object(),
            }),
        }
    }

    let stop_reason = match outcome {
        ReplyOutcome::Stopped(StopReason::EndTurn) => EventStopReason::Stop,
        ReplyOutcome::Stopped(StopReason::ToolUse) => EventStopReason::ToolUse,
        ReplyOutcome::Stopped(StopReason::OutputLimit) => EventStopReason::Length,
        ReplyOutcome::Failed(_) => EventStopReason::Error,
        ReplyOutcome::Aborted => EventStopReason::Aborted,
    };
    let error_message = match outcome {
        ReplyOutcome::Failed(message) => Some(message),
        ReplyOutcome::Stopped(StopReason::OutputLimit) => Some(OUTPUT_LIMIT_MESSAGE),
        _ => None,
    };
    let message = EventMessage::Assistant {
        content,
        provider: &model.provider,
        model: &model.id,
        usage: PricedUsage::new(reply.usage, model.prices.as_ref()),
        stop_reason,
        error_message,
    };
    write_event(&RpcEvent::MessageEnd { message });
}

pub fn emit_tool_start(call: &ToolCall) {
    write_event(&RpcEvent::ToolExecutionStart {
        tool_call_id: &call.id,
        tool_name: &call.name,
        args: call.to_argument_object(),
    });
}

pub fn emit_tool_output(call: &ToolCall, output: &str) {
    write_event(&RpcEvent::ToolExecutionEnd {
        tool_call_id: &call.id,
        tool_name: &call.name,
        is_error: false,
        result: ToolOutput::from_text(output),
    });
}

pub fn emit_tool_error(call: &ToolCall, error_message: &str) {
    write_event(&RpcEvent::ToolExecutionEnd {
        tool_call_id: &call.id,
        tool_name: &call.name,
        is_error: true,
        result: ToolOutput::from_text(error_message),
    });
}

pub fn emit_retry_start(error_message: &str, delay: Duration) {
    write_event(&RpcEvent::AutoRetryStart { error_message, delay_ms: delay.as_millis() });
}

pub fn emit_approval_request() {
    write_event(&RpcEvent::ApprovalRequest);
}

pub fn emit_rejection(error_message: &str, rejection: Rejection) {
    write_event(&RpcEvent::RequestRejected { error_message, rejection });
}

pub fn emit_compaction_start() {
    write_event(&RpcEvent::CompactionStart);
}

pub fn emit_compaction_end(model: &NativeModel, usage: Usage) {
    let result = CompactionResult { usage: PricedUsage::new(usage, model.prices.as_ref()) };
    write_event(&RpcEvent::CompactionEnd { result });
}

pub fn emit_settled() {
    write_event(&RpcEvent::AgentSettled { aborted: false });
}

pub fn emit_settled_after_abort() {
    write_event(&RpcEvent::AgentSettled { aborted: true });
}

fn write_event(event: &impl Serialize) {
    // The line is serialized first, so that it takes one system call.
    let mut line = Vec::new();
    append_json_line(&mut line, event).expect("events are serializable");
    // The controller's next `poll` detects a closed stdout.
    let _ = Stdout::new().write_bytes(&line);
}
