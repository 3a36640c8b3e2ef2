//! Classifies the error of a model request by its HTTP status, its label and its text.
//!
//! Providers share no error codes for most conditions, so the text is searched for known phrases.
//! The text must come from a failed model request, never from the output of a tool.

/// The category of a [`ModelError`](crate::ModelError). Each is also the `reason` of a failed run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// The credentials are missing or rejected.
    Auth,
    /// A rate limit, usage limit or credit limit was reached.
    Quota,
    /// The requested model is not available.
    Model,
    /// The input exceeds the context window, or the output reached its limit.
    Length,
    /// Any other failure of the provider or the connection.
    Provider,
}

/// What a client can do to make a failed request succeed.
///
/// It is independent of [`ModelErrorKind`]: two `Quota` errors can need different actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecoveryAction {
    /// The error is permanent.
    None,
    /// Send the request again after a transient failure.
    Retry,
    /// Send the request again with a higher retry limit. The provider is overloaded, which is
    /// expected when hundreds of agents start at once.
    WaitForCapacity,
    /// Compact the conversation, which exceeds the context window.
    CompactContext,
    /// Send a changed request, which the server may accept.
    ChangeRequest(RequestChange),
}

/// A change to the requests for one model, after its server has rejected one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestChange {
    /// Omit the thinking level, because the model has no such parameter.
    DisableThinking,
    /// Use the nearest thinking level that the model has not rejected.
    ReplaceThinkingLevel,
    /// Request no summary of the reasoning.
    OmitSummaries,
    OmitStreamOptions,
    /// Send `reasoning_content` in every assistant message.
    AddReasoningContent,
    /// Make user and assistant messages alternate strictly.
    AlternateRoles,
    /// Request fewer output tokens.
    LowerOutputLimit,
    UseResponsesApi,
    UseOllamaApi,
}

// All phrases are lowercase.
const CONTEXT_OVERFLOW_PHRASES: &[&str] = &[
    "context length",
    "context_length",
    "context size",
    "context window",
    "context limit",
    "is too long",
    "prompt too long",
    "input length",
    "maximum prompt length",
    "input token count",
    "reduce the length",
    "exceeded model token limit",
    "exceeds max length",
];
/// Indicates a context overflow only together with one of `PROMPT_SIZE_PHRASES`.
const EXCEEDED_LIMIT_PHRASE: &str = "exceeds the limit of";
const PROMPT_SIZE_PHRASES: &[&str] = &["prompt", "token count", "input token"];
const OUTPUT_LIMIT_PHRASES: &[&str] = &["reason: max_output_tokens"];
/// The account has no credit left, so a retry cannot succeed.
const NO_CREDIT_PHRASES: &[&str] =
    &["insufficient_quota", "usage limit", "spend limit", "credit balance"];
/// Not in `NO_CREDIT_PHRASES`, so that a 429 response with this text is still retried.
const QUOTA_PHRASES: &[&str] = &["quota exceeded"];
/// OpenRouter's status 402 while the credit is reserved for other requests.
const RESERVED_CREDIT_PHRASES: &[&str] = &["in_flight_budget", "in-flight"];
/// The request alone exceeds a limit on tokens per minute.
const OVERSIZED_REQUEST_PHRASES: &[&str] = &["request too large"];
/// No request reached the server. These are the texts of sa-native, pi, Claude Code and Codex.
const CONNECTION_PHRASES: &[&str] = &[
    "connection error",
    "connection failed",
    "connection refused",
    "connection to the model failed",
    "error sending request",
    "fetch failed",
    "unable to connect",
];
const AUTH_PHRASES: &[&str] = &["api key", "api_key", "authenticat", "unauthorized", "/login"];
const UNKNOWN_MODEL_PHRASES: &[&str] = &["model_not_found", "unknown model"];
const ROLE_ORDER_PHRASES: &[&str] = &["roles must alternate", "'user' after role 'tool'"];
const THINKING_PHRASES: &[&str] = &["thinking", "effort", "think value"];
/// A parameter is rejected as a whole, as opposed to one of its values.
const UNSUPPORTED_PARAMETER_PHRASES: &[&str] = &[
    "unsupported parameter",
    "unknown parameter",
    "unrecognized request argument",
    "does not support parameter",
    "does not support thinking",
];
const OUTPUT_PARAMETER_PHRASES: &[&str] =
    &["max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"];
/// The server could not parse the model's tool call, which another sample may avoid.
const INVALID_GENERATION_PHRASES: &[&str] = &["tool_use_failed", "malformed_function_call"];
/// The first match applies. These errors often mention thinking too, so they precede `THINKING_PHRASES`.
const REQUEST_CHANGE_PHRASES: &[(&[&str], RequestChange)] = &[
    (&["v1/responses", "responses api"], RequestChange::UseResponsesApi),
    (&["reasoning_content"], RequestChange::AddReasoningContent),
    (&["reasoning.summary", "reasoning summaries"], RequestChange::OmitSummaries),
    (&["stream_options"], RequestChange::OmitStreamOptions),
    (OUTPUT_PARAMETER_PHRASES, RequestChange::LowerOutputLimit),
];

/// The result of [`classify_error`].
pub(crate) struct Classification {
    pub kind: ModelErrorKind,
    pub recovery: RecoveryAction,
}

pub(crate) fn classify_error(status: Option<u64>, text: &str) -> Classification {
    let text = LowercaseText(text.to_lowercase());
    Classification { kind: select_kind(status, &text), recovery: select_recovery(status, &text) }
}

/// Maps the error label of Claude Code or Codex to a kind. Returns `None` for an unknown label.
pub(crate) fn classify_runner_label(label: &str) -> Option<ModelErrorKind> {
    match label {
        "authentication_failed" | "unauthorized" => Some(ModelErrorKind::Auth),
        "billing_error" | "rate_limit" | "usageLimitExceeded" | "rateLimitExceeded" => {
            Some(ModelErrorKind::Quota)
        }
        _ if label.ends_with("SpendLimitExceeded") => Some(ModelErrorKind::Quota),
        "model_not_found" | "modelNotFound" => Some(ModelErrorKind::Model),
        "max_output_tokens" | "contextWindowExceeded" | "input_too_large" => {
            Some(ModelErrorKind::Length)
        }
        _ => None,
    }
}

/// Returns the HTTP status that an error label of Codex stands for.
pub(crate) fn get_label_status(label: &str) -> Option<u64> {
    match label {
        "rateLimitExceeded" => Some(429),
        "internalServerError" => Some(500),
        "serverOverloaded" => Some(529),
        _ => None,
    }
}

pub(crate) fn is_connection_error(text: &str) -> bool {
    LowercaseText(text.to_lowercase()).contains_any(CONNECTION_PHRASES)
}

/// Returns the first HTTP error status among the first `max_word_count` words of `text`.
pub(crate) fn find_error_status(text: &str, max_word_count: usize) -> Option<u64> {
    text.split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .take(max_word_count)
        .filter_map(|word| word.parse().ok())
        .find(|&status| is_error_status(status))
}

pub(crate) fn is_error_status(status: u64) -> bool {
    (400..600).contains(&status)
}

struct LowercaseText(String);

impl LowercaseText {
    fn contains_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }

    fn reports_context_overflow(&self) -> bool {
        self.contains_any(CONTEXT_OVERFLOW_PHRASES)
            || (self.0.contains(EXCEEDED_LIMIT_PHRASE) && self.contains_any(PROMPT_SIZE_PHRASES))
    }

    fn find_request_change(&self) -> Option<RequestChange> {
        for &(phrases, change) in REQUEST_CHANGE_PHRASES {
            if self.contains_any(phrases) {
                return Some(change);
            }
        }
        if !self.contains_any(THINKING_PHRASES) {
            return None;
        }
        if self.contains_any(UNSUPPORTED_PARAMETER_PHRASES) {
            return Some(RequestChange::DisableThinking);
        }
        Some(RequestChange::ReplaceThinkingLevel)
    }
}

fn select_kind(status: Option<u64>, text: &LowercaseText) -> ModelErrorKind {
    if text.contains_any(NO_CREDIT_PHRASES) || text.contains_any(QUOTA_PHRASES) {
        return ModelErrorKind::Quota;
    }

    match status {
        Some(401 | 403) => ModelErrorKind::Auth,
        Some(429) if text.contains_any(OVERSIZED_REQUEST_PHRASES) => ModelErrorKind::Length,
        Some(402 | 429) => ModelErrorKind::Quota,
        Some(404) => ModelErrorKind::Model,
        Some(413) => ModelErrorKind::Length,
        // These two precede the `500..` arm, because some servers report them with status 500.
        _ if text.reports_context_overflow() => ModelErrorKind::Length,
        _ if text.contains_any(OUTPUT_LIMIT_PHRASES) => ModelErrorKind::Length,
        Some(500..600) => ModelErrorKind::Provider,
        _ if text.contains_any(AUTH_PHRASES) => ModelErrorKind::Auth,
        _ if text.contains_any(UNKNOWN_MODEL_PHRASES) => ModelErrorKind::Model,
        _ => ModelErrorKind::Provider,
    }
}

fn select_recovery(status: Option<u64>, text: &LowercaseText) -> RecoveryAction {
    let Some(status) = status else {
        let is_transient = text.contains_any(CONNECTION_PHRASES);
        return if is_transient { RecoveryAction::Retry } else { RecoveryAction::None };
    };

    match status {
        402 if text.contains_any(RESERVED_CREDIT_PHRASES) => RecoveryAction::WaitForCapacity,
        429 if text.contains_any(OVERSIZED_REQUEST_PHRASES) => RecoveryAction::CompactContext,
        413 => RecoveryAction::CompactContext,
        400 | 422 | 500 if text.contains_any(ROLE_ORDER_PHRASES) => {
            RecoveryAction::ChangeRequest(RequestChange::AlternateRoles)
        }
        400 | 422 | 500 if text.reports_context_overflow() => RecoveryAction::CompactContext,
        400 | 422 if text.contains_any(INVALID_GENERATION_PHRASES) => RecoveryAction::Retry,
        400 | 422 if let Some(change) = text.find_request_change() => {
            RecoveryAction::ChangeRequest(change)
        }
        // OpenRouter reserves credit for the whole output limit.
        402 if text.contains_any(OUTPUT_PARAMETER_PHRASES) => {
            RecoveryAction::ChangeRequest(RequestChange::LowerOutputLimit)
        }
        429 if text.contains_any(NO_CREDIT_PHRASES) => RecoveryAction::None,
        429 | 529 => RecoveryAction::WaitForCapacity,
        408 | 409 | 500.. => RecoveryAction::Retry,
        _ => RecoveryAction::None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classify_error_selects_recovery_from_status_and_text() {
        use RecoveryAction::*;
        use RequestChange::*;

        for (status, text, expected) in [
            (400, "prompt is too long: 213462 tokens > 200000 maximum", CompactContext),
            (400, "Input tokens exceed the limit (context_length_exceeded)", CompactContext),
            (400, "the request exceeds the available context size", CompactContext),
            (400, "Input length 9 exceeds the maximum allowed input length of 8", CompactContext),
            (400, "Unsupported parameter: 'reasoning_effort'", ChangeRequest(DisableThinking)),
            (
                400,
                "'reasoning.effort' does not support 'none'",
                ChangeRequest(ReplaceThinkingLevel),
            ),
            (400, "With reasoning_effort, use /v1/responses", ChangeRequest(UseResponsesApi)),
            (400, "reasoning_content in the thinking mode", ChangeRequest(AddReasoningContent)),
            (400, "max_tokens exceeds the limit of 8192", ChangeRequest(LowerOutputLimit)),
            (400, "prompt token count of 9 exceeds the limit of 8", CompactContext),
            (400, "Your request exceeded model token limit: 262144", CompactContext),
            (400, "Prompt exceeds max length", CompactContext),
            (400, "The image size exceeds the limit of 5 MB", None),
            (400, "Failed to call a function (tool_use_failed)", Retry),
            (400, "Unexpected role 'user' after role 'tool'", ChangeRequest(AlternateRoles)),
            (401, "invalid x-api-key", None),
            (429, "You exceeded your current quota (insufficient_quota)", None),
            (429, "Quota exceeded for requests per minute", WaitForCapacity),
            (429, "Rate limit reached; reduce the length of your prompts", WaitForCapacity),
            (502, "Bad Gateway", Retry),
        ] {
            assert_eq!(classify_error(Some(status), text).recovery, expected, "{text}");
        }
    }

    #[test]
    fn find_error_status_searches_only_leading_words() {
        assert_eq!(find_error_status("200 then (429): slow down", 3), Some(429));
        assert_eq!(find_error_status("200 then (429): slow down", 2), None);
    }
}
