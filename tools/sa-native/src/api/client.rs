//! Requests one reply from a model, and retries recoverable failures.

use std::time::{Duration, SystemTime};

use sa_config::ThinkingLevel;
use sa_model::pacing::rejection::Rejection;
use sa_model::{ModelError, NativeModel, RecoveryAction, SecretRedactor};

use crate::api::adapter::{RequestAdapter, add_config_hint};
use crate::api::backoff::{BackoffPolicy, InvalidRetryDelay};
use crate::api::decoder::DecodedReply;
use crate::api::error::ApiError;
use crate::api::http::{EndpointError, HttpEndpoint};
use crate::api::prompt_cache::wait_for_cache_writer;
use crate::api::request::ModelRequest;
use crate::api::stream::{SharedDecoder, StreamReader};
use crate::api::validation::{check_prompt_size, estimate_missing_usage, validate_stop_reason};
use crate::control::{Controller, Interrupted};
use crate::events::{self, ReplyOutcome};
use crate::message::{Reply, StopReason};

#[derive(Debug, thiserror::Error)]
pub enum ClientConfigError {
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    #[error(transparent)]
    RetryDelay(#[from] InvalidRetryDelay),
}

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error(transparent)]
    Failed(#[from] ModelError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

pub struct CompletedReply {
    pub reply: Reply,
    pub stop_reason: StopReason,
}

/// The result of one HTTP request. After an error, `reply` holds the content received before it.
struct RequestAttempt {
    reply: Reply,
    result: Result<StopReason, RequestError>,
}

pub struct ModelClient {
    model: NativeModel,
    adapter: RequestAdapter,
    /// Only the first request of a process can share its prefix with another run.
    has_received_reply: bool,
    stream_reader: StreamReader,
    backoff_policy: BackoffPolicy,
    redactor: SecretRedactor,
}

impl ModelClient {
    pub fn new(
        model: NativeModel,
        thinking_level: Option<ThinkingLevel>,
    ) -> Result<Self, ClientConfigError> {
        let header_values = model.extra_headers.iter_headers().map(|(_, value)| value);
        Ok(Self {
            adapter: RequestAdapter::new(thinking_level),
            has_received_reply: false,
            stream_reader: StreamReader::new(HttpEndpoint::new(&model)?),
            backoff_policy: BackoffPolicy::from_environment()?,
            redactor: SecretRedactor::from_api_key(model.api_key.as_deref())
                .with_header_values(header_values),
            model,
        })
    }

    pub fn get_model(&self) -> &NativeModel {
        &self.model
    }

    /// Sends `request` until it succeeds or cannot be retried. Each failed or aborted attempt is
    /// passed to `report_attempt`, because its usage may be billed.
    pub fn send_request(
        &mut self,
        request: &ModelRequest,
        controller: &mut Controller,
        report_attempt: &mut dyn FnMut(&NativeModel, &Reply, ReplyOutcome),
    ) -> Result<CompletedReply, RequestError> {
        let mut previous_actions = Vec::new();
        loop {
            let RequestAttempt { reply, result } = self.run_attempt(request, controller);
            let error = match result {
                Ok(stop_reason) => return Ok(CompletedReply { reply, stop_reason }),
                Err(RequestError::Failed(error)) => error,
                Err(RequestError::Interrupted(interrupted)) => {
                    report_attempt(&self.model, &reply, ReplyOutcome::Aborted);
                    return Err(interrupted.into());
                }
            };
            // The supervisor schedules these retries for the whole account. A reply with content
            // may be billed, so it gets only the few retries of `backoff_policy`.
            if controller.requires_approval()
                && reply.blocks.is_empty()
                && reply.usage.output == 0
                && let Some(rejection) = Rejection::from_error(&error, SystemTime::now())
            {
                events::emit_rejection(&error.message, rejection);
                report_attempt(&self.model, &reply, ReplyOutcome::Failed(&error.message));
                continue;
            }
            report_attempt(&self.model, &reply, ReplyOutcome::Failed(&error.message));

            let Some(delay) = self.prepare_retry(&error, &previous_actions) else {
                return Err(error.into());
            };
            previous_actions.push(error.recovery);
            events::emit_retry_start(&error.message, delay);
            if let Err(interrupted) = controller.sleep_for(delay) {
                report_attempt(&self.model, &Reply::default(), ReplyOutcome::Aborted);
                return Err(interrupted.into());
            }
        }
    }

    /// Applies the recovery action of `error`, which also affects all later requests. Returns the
    /// delay before the retry, or `None` if there must be no retry.
    fn prepare_retry(
        &mut self,
        error: &ModelError,
        previous_actions: &[RecoveryAction],
    ) -> Option<Duration> {
        if self.adapter.adapt_to_error(error, &mut self.model) {
            return Some(Duration::ZERO);
        }
        // Each action has its own count, so rate limiting does not use up the retries for an
        // interrupted stream.
        let retry_count =
            previous_actions.iter().filter(|&&action| action == error.recovery).count();
        self.backoff_policy.compute_delay(error, retry_count, SystemTime::now())
    }

    fn run_attempt(
        &mut self,
        request: &ModelRequest,
        controller: &mut Controller,
    ) -> RequestAttempt {
        if let Err(interrupted) = controller.wait_for_approval() {
            return RequestAttempt { reply: Reply::default(), result: Err(interrupted.into()) };
        }

        let body = self.adapter.encode_request(request, &self.model);
        let text_bytes = body.len().saturating_sub(request.count_image_bytes());
        let decoder = SharedDecoder::new(self.adapter.create_decoder(&self.model), request.purpose);
        let stream_result = self.post_request(request, body, &decoder, controller);

        let DecodedReply { mut reply, stop_reason } = decoder.take_reply();
        reply.model = self.model.to_string();
        let stop_reason = stop_reason.and_then(|reason| {
            let size_result = check_prompt_size(request, reply.usage, &self.model);
            estimate_missing_usage(&mut reply, text_bytes);
            size_result.and(Ok(reason))
        });

        let result = match stream_result {
            Ok(read_result) => read_result
                .and(stop_reason)
                .and_then(|reason| {
                    validate_stop_reason(reason, &reply, self.model.max_output_tokens)
                })
                .map_err(|error| {
                    add_config_hint(error.into_model_error(&self.redactor), &self.model).into()
                }),
            Err(interrupted) => Err(interrupted.into()),
        };
        // The arguments of a call in an incomplete reply may be truncated, so it must never run.
        if !matches!(result, Ok(StopReason::ToolUse)) {
            reply.remove_tool_calls();
        }
        self.has_received_reply |= result.is_ok();
        RequestAttempt { reply, result }
    }

    fn post_request(
        &mut self,
        request: &ModelRequest,
        body: String,
        decoder: &SharedDecoder,
        controller: &mut Controller,
    ) -> Result<Result<(), ApiError>, Interrupted> {
        if !self.has_received_reply
            && let Some(lock) = wait_for_cache_writer(request, &self.model, controller)?
        {
            decoder.set_cache_lock(lock);
        }
        self.stream_reader.post_and_decode(self.model.api, body, decoder, controller)
    }
}
