//! Encodes requests in the form that a model's server accepts, and changes that form after a rejection.

use std::mem;

use sa_cli::print_diagnostic;
use sa_config::ThinkingLevel;
use sa_model::{
    ModelApi, ModelError, NativeModel, OutputLimitField, RecoveryAction, RequestChange,
};

use crate::api::alternation::alternate_roles;
use crate::api::anthropic::decoder::MessagesDecoder;
use crate::api::chat::decoder::ChatDecoder;
use crate::api::decoder::StreamDecoder;
use crate::api::ollama::decoder::OllamaDecoder;
use crate::api::request::ModelRequest;
use crate::api::responses::decoder::ResponsesDecoder;
use crate::api::{anthropic, chat, ollama, responses};

/// A default output limit is not halved below this.
const MIN_OUTPUT_TOKENS: usize = 2000;
const WORKSPACE_HEADER: &str = "anthropic-workspace-id";

/// The changes that are not properties of a [`NativeModel`]. Each change is made at most once or moves
/// in one direction, so the number of repeated requests is bounded.
pub struct RequestAdapter {
    thinking_level: Option<ThinkingLevel>,
    requires_alternating_roles: bool,
    has_ollama_api_failed: bool,
}

impl RequestAdapter {
    pub fn new(thinking_level: Option<ThinkingLevel>) -> Self {
        Self { thinking_level, requires_alternating_roles: false, has_ollama_api_failed: false }
    }

    pub fn encode_request(&self, request: &ModelRequest, model: &NativeModel) -> String {
        let encode_body = match model.api {
            ModelApi::Anthropic => anthropic::request::encode_body,
            ModelApi::ChatCompletions => chat::request::encode_body,
            ModelApi::Ollama => ollama::request::encode_body,
            ModelApi::Responses => responses::request::encode_body,
        };
        let body = if self.requires_alternating_roles {
            let messages = alternate_roles(request.messages);
            let request = ModelRequest { messages: &messages, ..*request };
            encode_body(&request, model, self.thinking_level)
        } else {
            encode_body(request, model, self.thinking_level)
        };
        model.extra_body.merge_into(body)
    }

    pub fn create_decoder(&self, model: &NativeModel) -> Box<dyn StreamDecoder> {
        match model.api {
            ModelApi::Anthropic => Box::new(MessagesDecoder::default()),
            ModelApi::ChatCompletions if self.has_ollama_api_failed => {
                Box::new(ChatDecoder::default())
            }
            ModelApi::ChatCompletions => Box::new(ChatDecoder::with_ollama_detection()),
            ModelApi::Ollama => Box::new(OllamaDecoder::default()),
            ModelApi::Responses => Box::new(ResponsesDecoder::new(model.max_output_tokens)),
        }
    }

    /// Changes all later requests to `model` so that they avoid `error`. Returns false if no change can.
    pub fn adapt_to_error(&mut self, error: &ModelError, model: &mut NativeModel) -> bool {
        // A gateway in front of Ollama may serve only chat completions.
        if model.api == ModelApi::Ollama && matches!(error.status, Some(401 | 403..=405)) {
            model.api = ModelApi::ChatCompletions;
            model.quirks.truncates_long_prompts = true;
            self.has_ollama_api_failed = true;
            return true;
        }

        let change = match error.recovery {
            RecoveryAction::ChangeRequest(change) => change,
            // Some servers count the whole output limit against the context window.
            RecoveryAction::CompactContext if quotes_output_limit(error, model) => {
                RequestChange::LowerOutputLimit
            }
            _ => return false,
        };
        let quirks = &mut model.quirks;
        match change {
            RequestChange::DisableThinking => self.replace_thinking_level(None, model),
            RequestChange::ReplaceThinkingLevel => {
                let nearest_level = self.thinking_level.and_then(ThinkingLevel::get_nearest_level);
                self.replace_thinking_level(nearest_level, model)
            }
            RequestChange::OmitSummaries => mem::take(&mut quirks.accepts_reasoning_summaries),
            RequestChange::OmitStreamOptions => mem::take(&mut quirks.accepts_stream_options),
            RequestChange::AddReasoningContent => {
                !mem::replace(&mut quirks.requires_reasoning_content, true)
            }
            RequestChange::AlternateRoles => {
                !mem::replace(&mut self.requires_alternating_roles, true)
            }
            RequestChange::LowerOutputLimit => change_output_limit(error, model),
            RequestChange::UseResponsesApi if model.api == ModelApi::ChatCompletions => {
                print_diagnostic(format!(
                    "{model} rejected chat completions; continuing as with api = \"responses\""
                ));
                model.api = ModelApi::Responses;
                true
            }
            RequestChange::UseResponsesApi => false,
            RequestChange::UseOllamaApi => {
                model.api = ModelApi::Ollama;
                true
            }
        }
    }

    fn replace_thinking_level(
        &mut self,
        next_level: Option<ThinkingLevel>,
        model: &mut NativeModel,
    ) -> bool {
        let Some(level) = mem::replace(&mut self.thinking_level, next_level) else {
            // Without a level, only the request for summaries refers to thinking.
            return model.api != ModelApi::ChatCompletions
                && mem::take(&mut model.quirks.accepts_reasoning_summaries);
        };
        print_diagnostic(level.format_rejection(model, next_level));
        true
    }
}

/// Appends the setting that resolves `error`, which a provider's message cannot name.
pub fn add_config_hint(mut error: ModelError, model: &NativeModel) -> ModelError {
    if error.message.contains(WORKSPACE_HEADER) {
        error.message += &format!("; set it in providers.{}.extra_headers", model.provider);
    } else if model.api == ModelApi::Ollama && error.recovery == RecoveryAction::CompactContext {
        error.message += "; set a larger `context` for this model in config.toml";
    }
    error
}

fn quotes_output_limit(error: &ModelError, model: &NativeModel) -> bool {
    let Some(limit) = model.max_output_tokens else { return false };
    let mut numbers = error.message.split(|character: char| !character.is_ascii_digit());
    numbers.any(|number| number.parse() == Ok(limit))
}

/// Renames the limit if `error` names the other field. Otherwise halves it, unless the user has set it.
fn change_output_limit(error: &ModelError, model: &mut NativeModel) -> bool {
    let Some(limit) = model.max_output_tokens else { return false };
    if model.quirks.output_limit_field == OutputLimitField::MaxTokens
        && error.message.contains("max_completion_tokens")
    {
        model.quirks.output_limit_field = OutputLimitField::MaxCompletionTokens;
        return true;
    }

    if model.has_configured_max_output || limit / 2 < MIN_OUTPUT_TOKENS {
        return false;
    }
    model.max_output_tokens = Some(limit / 2);
    true
}
