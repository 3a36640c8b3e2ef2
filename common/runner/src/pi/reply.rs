//! Translates pi's finished replies and tool calls into events.

use sa_model::{ModelError, Usage};

use crate::content::ContentBlock;
use crate::event::{AgentEvent, ReplyOutcome};
use crate::outbox::Outbox;
use crate::pi::output::{AssistantMessage, ReportedUsage, StopReason, ToolExecutionEnd};

/// How to interpret the costs that are reported for the current model.
#[derive(Clone, Copy, Default)]
pub struct Pricing {
    /// If false, a cost of zero means that the cost is unknown.
    pub is_zero_cost_valid: bool,
    /// US dollars per token.
    pub input_token_price: f64,
}

impl Pricing {
    pub fn convert_usage(self, usage: &ReportedUsage) -> Usage {
        Usage {
            input: usage.input,
            output: usage.output,
            cache_read: usage.cache_read,
            cache_write: usage.cache_write,
            cost: usage.cost.total.filter(|&cost| self.is_zero_cost_valid || cost > 0.0),
        }
    }
}

/// Emits the end and the usage of the reply `message`.
pub fn emit_reply(message: &AssistantMessage, pricing: Pricing, outbox: &mut Outbox) {
    let outcome = get_outcome(message);
    let has_failed = matches!(outcome, ReplyOutcome::Failed(_));
    outbox.emit_event(AgentEvent::ReplyEnded { text: message.content.join_text(), outcome });

    let mut usage = pricing.convert_usage(&message.usage);
    if !has_failed {
        usage = outbox.estimate_missing_input(usage);
        let estimated_tokens = usage.input - message.usage.input;
        if let Some(cost) = &mut usage.cost {
            *cost += estimated_tokens as f64 * pricing.input_token_price;
        }
    }
    outbox.emit_reply_usage(usage);
}

fn get_outcome(message: &AssistantMessage) -> ReplyOutcome {
    let has_tool_calls =
        message.content.blocks.iter().any(|block| matches!(block, ContentBlock::ToolCall));
    let stop_reason = match &message.stop_reason {
        Some(StopReason::Stop) => return ReplyOutcome::Answer,
        Some(StopReason::ToolUse) => return ReplyOutcome::ToolCalls,
        // pi returns an error result for each truncated call and continues, so the reply is an ordinary turn.
        Some(StopReason::Length) if has_tool_calls => return ReplyOutcome::ToolCalls,
        Some(StopReason::Length) => {
            let mut error = ModelError::new_truncated_reply();
            // The message of sa-native names its setting for the limit.
            error.message = message.error_message.clone().unwrap_or(error.message);
            return ReplyOutcome::Failed(error.into());
        }
        Some(StopReason::Other(stop_reason)) => stop_reason.as_str(),
        None => "",
    };
    let error_message = message.error_message.as_deref().unwrap_or(stop_reason);
    ReplyOutcome::Failed(ModelError::from_message(error_message).into())
}

/// Emits the result of a tool call. pi reports a tool that `--tools` omits only through this error text.
pub fn emit_tool_result(execution: ToolExecutionEnd, outbox: &mut Outbox) {
    let ToolExecutionEnd { tool_name: name, result, is_error } = execution;
    let output = result.content.join_text();
    if is_error && output == format!("Tool {name} not found") {
        outbox.emit_event(AgentEvent::ToolDenied(name.clone()));
    }
    outbox.emit_event(AgentEvent::ToolEnded { name, output, is_error });
}
