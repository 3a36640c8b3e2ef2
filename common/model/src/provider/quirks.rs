//! The ways in which a server deviates from the common form of its API.

/// The properties of a server that change how requests are encoded and replies are checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ProviderQuirks {
    /// The name of the output limit in a chat completion request.
    pub output_limit_field: OutputLimitField,
    /// The output limit for a model without `max_output`. `None` keeps the server's default.
    pub default_max_output_tokens: Option<usize>,
    pub accepts_stream_options: bool,
    pub accepts_reasoning_summaries: bool,
    /// Whether OpenAI's `prompt_cache_key` and `prompt_cache_breakpoint` are accepted.
    pub accepts_cache_hints: bool,
    /// The models whose chat completions are cached only with `cache_control`, as parts of their ids.
    pub cache_control_models: &'static [&'static str],
    /// The form that the id of another model's tool call must have.
    pub call_id_format: CallIdFormat,
    /// The `thought_signature` for a tool call that another model generated.
    pub placeholder_signature: Option<&'static str>,
    /// Whether every assistant message must have `reasoning_content`.
    pub requires_reasoning_content: bool,
    /// Whether chat completions truncate a prompt that exceeds the context window, without an error.
    pub truncates_long_prompts: bool,
    /// The models that accept no images, as parts of their ids.
    pub text_only_models: &'static [&'static str],
}

impl ProviderQuirks {
    /// The behavior of a server that is not in the table of providers.
    pub const STANDARD: Self = Self {
        output_limit_field: OutputLimitField::MaxTokens,
        default_max_output_tokens: None,
        accepts_stream_options: true,
        accepts_reasoning_summaries: true,
        accepts_cache_hints: false,
        cache_control_models: &[],
        call_id_format: CallIdFormat::AtMostFortyBytes,
        placeholder_signature: None,
        requires_reasoning_content: false,
        truncates_long_prompts: false,
        text_only_models: &[],
    };
}

/// OpenAI's reasoning models reject `max_tokens`, which is the only name that all other servers accept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OutputLimitField {
    MaxTokens,
    MaxCompletionTokens,
}

/// The ids of tool calls that a server accepts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallIdFormat {
    AtMostFortyBytes,
    NineAlphanumerics,
}
