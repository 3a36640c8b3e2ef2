//! The errors of one request attempt, and their recovery actions.

use std::io;

use sa_cli::terminal::truncate_line;
use sa_model::{ModelError, RecoveryAction, RequestChange, SecretRedactor};

/// Limits the provider's text in an error message.
const MAX_DETAIL_CHARS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// An error response, or an error event in the stream.
    #[error(transparent)]
    Provider(#[from] ModelError),

    #[error("connection error: {authority}: {source}")]
    Connection { authority: String, source: ureq::Error },
    #[error(
        "connection error: {authority}: {source}; set SSL_CERT_FILE to trust other root certificates"
    )]
    Certificate { authority: String, source: ureq::Error },

    /// The proxy rejected the request, or has not been reachable yet.
    #[error("connection error: {authority}: the proxy in {variable} failed: {source}")]
    Proxy { authority: String, variable: &'static str, source: ureq::Error },

    #[error("cannot read the response stream: {0}")]
    ReadStream(io::Error),
    #[error("the response stream exceeded its size limit; set max_output for this model")]
    StreamTooLarge,
    #[error("the response stream ended before the reply was complete")]
    IncompleteStream,
    #[error("malformed event in the stream: {0}")]
    MalformedEvent(serde_json::Error),
    #[error("the response stream has a delta without content_block_start (index {index})")]
    MissingBlockStart { index: u64 },

    #[error("the provider ended the reply with an error (finish reason {reason})")]
    ErrorStopReason { reason: String },
    #[error("the provider ended the reply: {reason}")]
    UnexpectedStopReason { reason: String },
    #[error("the model refused: {explanation}")]
    Refusal { explanation: String },
    #[error("the reply exceeded the context window")]
    ContextOverflow,
    #[error("the stop reason indicates tool calls, but the reply contains none")]
    MissingToolCalls,
    #[error("the model only repeated the placeholder reply")]
    RepeatedPlaceholder,
    #[error("the reply contains commentary but no final answer")]
    CommentaryOnly,
    #[error("the reply contains reasoning but no answer")]
    ReasoningOnly,
    #[error(
        "the server truncated the prompt to {token_count} tokens to fit its context window; \
         increase the server's context length"
    )]
    TruncatedPrompt { token_count: usize },
    #[error("the server is Ollama, whose chat completions may truncate the prompt")]
    OllamaServer,
}

impl ApiError {
    /// Converts the error for reporting. Some providers quote a rejected key, and the message is
    /// stored in the run's record, so it is passed through `redactor`.
    pub fn into_model_error(self, redactor: &SecretRedactor) -> ModelError {
        let recovery = self.select_recovery();
        let mut error = match self {
            Self::Provider(error) => error,
            error => ModelError { recovery, ..ModelError::new_permanent(error.to_string()) },
        };

        // Truncating first could split a key, and the remaining part would not be redacted.
        redactor.redact_text(&mut error.message);
        if let Some(status) = error.status {
            let prefix_chars = format!("{status}: ").len();
            error.message = truncate_line(&error.message, prefix_chars + MAX_DETAIL_CHARS);
        }
        error
    }

    fn select_recovery(&self) -> RecoveryAction {
        use ureq::Error::{Http, Rustls, Tls};

        match self {
            Self::Provider(error) => error.recovery,
            Self::ContextOverflow | Self::TruncatedPrompt { .. } => RecoveryAction::CompactContext,
            Self::OllamaServer => RecoveryAction::ChangeRequest(RequestChange::UseOllamaApi),
            Self::Connection { source: Rustls(_) | Tls(_) | Http(_), .. }
            | Self::Certificate { .. }
            | Self::Proxy { .. }
            | Self::StreamTooLarge
            | Self::UnexpectedStopReason { .. }
            | Self::Refusal { .. } => RecoveryAction::None,
            Self::Connection { .. }
            | Self::ReadStream(_)
            | Self::IncompleteStream
            | Self::MalformedEvent(_)
            | Self::MissingBlockStart { .. }
            | Self::ErrorStopReason { .. }
            | Self::ReasoningOnly
            | Self::MissingToolCalls
            | Self::RepeatedPlaceholder
            | Self::CommentaryOnly => RecoveryAction::Retry,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_is_redacted_when_it_spans_truncation_limit() {
        let detail = format!("{}secret-key-value{}", "x".repeat(990), "y".repeat(100));
        let redactor = SecretRedactor::from_api_key(Some("secret-key-value"));
        let error = ApiError::from(ModelError::from_http_status(401, &detail));

        let message = error.into_model_error(&redactor).message;
        assert!(message.ends_with("x[key]yyyy…"), "{message}");
    }
}
