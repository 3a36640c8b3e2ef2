//! The table of providers: those that need no entry in config.toml, and how each one's server differs.

use super::quirks::{CallIdFormat, OutputLimitField, ProviderQuirks};
use super::settings::ModelApi;

pub struct PredefinedProvider {
    pub name: &'static str,
    pub default_base_url: &'static str,
    /// The domain of the official servers, which require a key.
    pub domain: &'static str,
    /// The API to use within `domain`.
    pub official_api: ModelApi,
    /// The API to use at any other base URL.
    pub compatible_api: ModelApi,
    /// Whether `name` is also used for other vendors' servers, to which `quirks` do not apply.
    pub is_generic_name: bool,
    pub quirks: ProviderQuirks,

    /// The environment variable that overrides the base URL.
    pub base_url_variable: &'static str,
    /// Appended to a value of `base_url_variable` that has no path.
    pub default_path: &'static str,
    /// If set, `base_url_variable` may be a host without a scheme, and this is its default port.
    pub default_port: Option<u16>,
    /// The first of these that is set has the API key.
    pub key_variables: &'static [&'static str],
    /// The variable with a bearer token, which can replace the key.
    pub token_variable: Option<&'static str>,
    /// The variable with further headers, one `Name: value` on each line.
    pub headers_variable: Option<&'static str>,

    /// Each short name, with the id of the model that it stands for.
    pub short_names: &'static [(&'static str, &'static str)],
    /// Each prefix of the bare model ids that the provider serves, with the namespace that it adds to them.
    pub model_families: &'static [(&'static str, &'static str)],
}

const CHAT_PROVIDER: PredefinedProvider = PredefinedProvider {
    name: "",
    default_base_url: "",
    domain: "",
    official_api: ModelApi::ChatCompletions,
    compatible_api: ModelApi::ChatCompletions,
    is_generic_name: false,
    quirks: ProviderQuirks::STANDARD,
    base_url_variable: "",
    default_path: "",
    default_port: None,
    key_variables: &[],
    token_variable: None,
    headers_variable: None,
    short_names: &[],
    model_families: &[],
};

/// A bare model name resolves to the first provider that serves it, so vendors precede routers.
pub const PREDEFINED_PROVIDERS: &[PredefinedProvider] = &[
    PredefinedProvider {
        name: "anthropic",
        default_base_url: "https://api.anthropic.com",
        domain: "api.anthropic.com",
        official_api: ModelApi::Anthropic,
        compatible_api: ModelApi::Anthropic,
        quirks: ProviderQuirks {
            // Thinking counts against the limit.
            default_max_output_tokens: Some(64_000),
            ..ProviderQuirks::STANDARD
        },
        base_url_variable: "ANTHROPIC_BASE_URL",
        key_variables: &["ANTHROPIC_API_KEY"],
        token_variable: Some("ANTHROPIC_AUTH_TOKEN"),
        headers_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
        short_names: &[
            ("fable", "claude-fable-5-2"),
            ("haiku", "claude-haiku-5-5"),
            ("opus", "claude-opus-5-6"),
            ("sonnet", "claude-sonnet-5-6"),
        ],
        model_families: &[("claude-", "")],
        ..CHAT_PROVIDER
    },
    PredefinedProvider {
        name: "openai",
        default_base_url: "https://api.openai.com/v1",
        domain: "api.openai.com",
        official_api: ModelApi::Responses,
        is_generic_name: true,
        quirks: ProviderQuirks {
            output_limit_field: OutputLimitField::MaxCompletionTokens,
            accepts_cache_hints: true,
            ..ProviderQuirks::STANDARD
        },
        base_url_variable: "OPENAI_BASE_URL",
        key_variables: &["OPENAI_API_KEY"],
        headers_variable: Some("OPENAI_CUSTOM_HEADERS"),
        model_families: &[("gpt-", ""), ("o3", ""), ("o4-", "")],
        ..CHAT_PROVIDER
    },
    PredefinedProvider {
        name: "gemini",
        default_base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        domain: "generativelanguage.googleapis.com",
        quirks: ProviderQuirks {
            placeholder_signature: Some("skip_thought_signature_validator"),
            ..ProviderQuirks::STANDARD
        },
        base_url_variable: "GEMINI_BASE_URL",
        default_path: "/v1beta/openai",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        model_families: &[("gemini-", ""), ("gemma-", "")],
        ..CHAT_PROVIDER
    },
    PredefinedProvider {
        name: "deepseek",
        default_base_url: "https://api.deepseek.com",
        domain: "api.deepseek.com",
        quirks: ProviderQuirks {
            requires_reasoning_content: true,
            text_only_models: &["deepseek-v4-pro"],
            ..ProviderQuirks::STANDARD
        },
        base_url_variable: "DEEPSEEK_BASE_URL",
        key_variables: &["DEEPSEEK_API_KEY"],
        model_families: &[("deepseek-", "")],
        ..CHAT_PROVIDER
    },
    PredefinedProvider {
        name: "mistral",
        default_base_url: "https://api.mistral.ai/v1",
        domain: "api.mistral.ai",
        quirks: ProviderQuirks {
            accepts_stream_options: false,
            call_id_format: CallIdFormat::NineAlphanumerics,
            text_only_models: &["codestral-", "voxtral-"],
            ..ProviderQuirks::STANDARD
        },
        base_url_variable: "MISTRAL_BASE_URL",
        default_path: "/v1",
        key_variables: &["MISTRAL_API_KEY"],
        model_families: &[
            ("codestral-", ""),
            ("devstral-", ""),
            ("magistral-", ""),
            ("ministral-", ""),
            ("mistral-", ""),
        ],
        ..CHAT_PROVIDER
    },
    PredefinedProvider {
        name: "xai",
        default_base_url: "https://api.x.ai/v1",
        domain: "api.x.ai",
        base_url_variable: "XAI_BASE_URL",
        default_path: "/v1",
        key_variables: &["XAI_API_KEY"],
        model_families: &[("grok-", "")],
        ..CHAT_PROVIDER
    },
    PredefinedProvider {
        name: "groq",
        default_base_url: "https://api.groq.com/openai/v1",
        domain: "api.groq.com",
        quirks: ProviderQuirks {
            // The server's default is 2,048.
            default_max_output_tokens: Some(16_384),
            text_only_models: &["gpt-oss"],
            ..ProviderQuirks::STANDARD
        },
        base_url_variable: "GROQ_BASE_URL",
        default_path: "/openai/v1",
        key_variables: &["GROQ_API_KEY"],
        ..CHAT_PROVIDER
    },
    PredefinedProvider {
        name: "openrouter",
        default_base_url: "https://openrouter.ai/api/v1",
        domain: "openrouter.ai",
        quirks: ProviderQuirks {
            // Without a limit, the server reserves credit for the model's maximum.
            default_max_output_tokens: Some(32_000),
            cache_control_models: &["anthropic/"],
            ..ProviderQuirks::STANDARD
        },
        base_url_variable: "OPENROUTER_BASE_URL",
        default_path: "/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        short_names: &[
            ("fable", "~anthropic/claude-fable-latest"),
            ("haiku", "~anthropic/claude-haiku-latest"),
            ("opus", "~anthropic/claude-opus-latest"),
            ("sonnet", "~anthropic/claude-sonnet-latest"),
        ],
        model_families: &[
            ("deepseek-", "deepseek/"),
            ("gemini-", "google/"),
            ("gpt-", "openai/"),
            ("grok-", "x-ai/"),
        ],
        ..CHAT_PROVIDER
    },
    PredefinedProvider {
        name: "ollama",
        default_base_url: "http://127.0.0.1:11434/v1",
        domain: "ollama.com",
        official_api: ModelApi::Ollama,
        compatible_api: ModelApi::Ollama,
        quirks: ProviderQuirks { truncates_long_prompts: true, ..ProviderQuirks::STANDARD },
        base_url_variable: "OLLAMA_HOST",
        default_path: "/v1",
        default_port: Some(11434),
        key_variables: &["OLLAMA_API_KEY"],
        ..CHAT_PROVIDER
    },
];

const AZURE_QUIRKS: ProviderQuirks = ProviderQuirks {
    output_limit_field: OutputLimitField::MaxCompletionTokens,
    ..ProviderQuirks::STANDARD
};
/// The server's default output limit is 2,048.
const TOGETHER_QUIRKS: ProviderQuirks =
    ProviderQuirks { default_max_output_tokens: Some(16_384), ..ProviderQuirks::STANDARD };

/// The domains that have quirks but no predefined provider.
pub const OTHER_DOMAINS: &[(&str, ProviderQuirks)] = &[
    ("azure.com", AZURE_QUIRKS),
    ("together.ai", TOGETHER_QUIRKS),
    ("together.xyz", TOGETHER_QUIRKS),
];

impl PredefinedProvider {
    /// Returns this provider's id for the bare model `name`, if it serves that model.
    pub fn find_model_id(&self, name: &str) -> Option<String> {
        for &(short_name, id) in self.short_names {
            if short_name.eq_ignore_ascii_case(name) {
                return Some(id.to_owned());
            }
        }
        let (_, namespace) =
            self.model_families.iter().find(|(prefix, _)| name.starts_with(prefix))?;
        Some(format!("{namespace}{name}"))
    }

    /// Converts a `value` of `base_url_variable` to a base URL.
    pub fn complete_base_url(&self, value: &str) -> String {
        let mut url = value.trim_end_matches('/').to_owned();
        if let Some(port) = self.default_port {
            if !url.contains("://") {
                let (authority, path) = url.split_at(url.find('/').unwrap_or(url.len()));
                let has_port = authority.contains(':') && !authority.ends_with(']');
                let port_suffix = if has_port { String::new() } else { format!(":{port}") };
                url = format!("http://{authority}{port_suffix}{path}");
            }
            // The same variable sets the address that the server listens on.
            for wildcard in ["://0.0.0.0:", "://[::]:", "://:"] {
                url = url.replacen(wildcard, "://127.0.0.1:", 1);
            }
        }

        let has_path = url.split_once("://").is_some_and(|(_, address)| address.contains('/'));
        if has_path { url } else { url + self.default_path }
    }
}
