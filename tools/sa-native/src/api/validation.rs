//! Corrects the stop reason and the usage that a provider reports for a reply.

use sa_model::{ModelApi, NativeModel, Usage};

use crate::api::alternation::PLACEHOLDER_REPLY;
use crate::api::error::ApiError;
use crate::api::request::ModelRequest;
use crate::message::{Reply, StopReason, estimate_total_tokens};
use crate::text::BYTES_PER_TOKEN;

/// The size of a context window is almost always a multiple of this.
const CONTEXT_UNIT_TOKENS: usize = 1024;

/// Fails if the input tokens in `usage` show that the server truncated the prompt of `request`.
pub fn check_prompt_size(
    request: &ModelRequest,
    usage: Usage,
    model: &NativeModel,
) -> Result<(), ApiError> {
    let reported_tokens = usage.count_context_tokens().saturating_sub(usage.output) as usize;
    if model.api == ModelApi::Ollama || reported_tokens < CONTEXT_UNIT_TOKENS {
        return Ok(());
    }

    let estimated_tokens =
        request.system_prompt.len() / BYTES_PER_TOKEN + estimate_total_tokens(request.messages);
    let fills_window = reported_tokens.is_multiple_of(CONTEXT_UNIT_TOKENS);
    let is_truncated = if model.quirks.truncates_long_prompts {
        // Ollama also removes whole messages, which leaves the window partly empty.
        fills_window || estimated_tokens / 2 > reported_tokens
    } else {
        fills_window && estimated_tokens / 3 * 2 > reported_tokens
    };
    if is_truncated {
        return Err(ApiError::TruncatedPrompt { token_count: reported_tokens });
    }
    Ok(())
}

/// Estimates the token counts that the provider omitted, so that cost and token limits still apply.
pub fn estimate_missing_usage(reply: &mut Reply, request_bytes: usize) {
    let has_input_tokens = reply.usage.count_context_tokens() != reply.usage.output;
    if !has_input_tokens {
        reply.usage.input = (request_bytes / BYTES_PER_TOKEN) as u64;
    }
    if reply.usage.output == 0 {
        reply.usage.output = reply.estimate_tokens() as u64;
    }
}

/// Checks `reported_reason` against the content of `reply`, and returns the actual stop reason.
pub fn validate_stop_reason(
    reported_reason: StopReason,
    reply: &Reply,
    max_output_tokens: Option<usize>,
) -> Result<StopReason, ApiError> {
    // vLLM does not report the output limit if it is reached within a tool call.
    if max_output_tokens == Some(reply.usage.output as usize) {
        return Ok(StopReason::OutputLimit);
    }

    match reported_reason {
        StopReason::EndTurn if reply.has_tool_calls() => Ok(StopReason::ToolUse),
        // A small model may copy the placeholder, which must not become the answer.
        StopReason::EndTurn if reply.join_text().trim() == PLACEHOLDER_REPLY => {
            Err(ApiError::RepeatedPlaceholder)
        }
        StopReason::EndTurn if reply.is_commentary() => Err(ApiError::CommentaryOnly),
        StopReason::EndTurn if reply.is_blank() && reply.has_reasoning() => {
            Err(ApiError::ReasoningOnly)
        }
        StopReason::ToolUse if !reply.has_tool_calls() => Err(ApiError::MissingToolCalls),
        _ => Ok(reported_reason),
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn commentary_without_tool_call_is_rejected() {
        let reply = Reply { phase: Some("commentary".into()), ..Reply::default() };
        let result = validate_stop_reason(StopReason::EndTurn, &reply, None);
        assert_matches!(result, Err(ApiError::CommentaryOnly));
    }

    #[test]
    fn tool_use_without_tool_call_is_rejected() {
        let result = validate_stop_reason(StopReason::ToolUse, &Reply::from_text("text"), None);
        assert_matches!(result, Err(ApiError::MissingToolCalls));
    }

    #[test]
    fn input_is_not_estimated_when_cached_tokens_are_reported() {
        let mut reply = Reply::from_text("12345678");
        reply.usage.cache_read = 7;
        estimate_missing_usage(&mut reply, 400);
        assert_eq!([reply.usage.input, reply.usage.output], [0, 6]);
    }
}
