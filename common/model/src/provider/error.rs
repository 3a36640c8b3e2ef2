//! The errors of resolving `PROVIDER/ID`.

use super::headers::InvalidHeader;
use crate::pricing::PriceError;

/// Why a model name does not resolve to a model of the native runner.
///
/// If a model is named, the hint is `-m`: `SA_MODEL` does not override an agent file's `model`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ProviderError {
    #[error(
        "the native runner has no default model; set -m or SA_MODEL to {}",
        format_model_pattern(provider_names)
    )]
    NoModel { provider_names: Vec<String> },

    #[error(
        "model `{model}` is not PROVIDER/ID; make it an alias in config.toml, or pass -m {}",
        format_model_pattern(provider_names)
    )]
    MalformedModel { model: String, provider_names: Vec<String> },

    #[error(
        "no provider of model `{model}` has an API key; set {}, make the model an alias in config.toml, or pass -m PROVIDER/ID",
        key_variables.join(" or ")
    )]
    NoProviderWithKey { model: String, key_variables: Vec<String> },

    #[error("model `{model}` is configured for several providers; pass -m {}", names.join(" or "))]
    AmbiguousModel { model: String, names: Vec<String> },

    #[error(
        "unknown provider `{provider}` (sa-config(5) describes how to add one); make the model an alias in config.toml, or pass -m {}",
        format_model_pattern(provider_names)
    )]
    UnknownProvider { provider: String, provider_names: Vec<String> },

    #[error("unknown mock model; pass -m mock/echo or -m mock/file:PATH")]
    UnknownMockModel,

    #[error("invalid {variable}: {cause}")]
    InvalidHeaderVariable { variable: &'static str, cause: InvalidHeader },

    #[error("providers.{provider} needs a base_url; see sa-config(5)")]
    MissingBaseUrl { provider: String },

    /// Omits the URL, which may contain a password.
    #[error("the base URL of `{provider}` must start with http:// or https://")]
    InvalidBaseUrl { provider: String },

    #[error(
        r#"providers.{provider} needs api = "openai", "responses" or "anthropic"; see sa-config(5)"#
    )]
    MissingApi { provider: String },

    #[error(
        "no API key for {model}; set {key_variable}{}",
        format_local_server_hint(*base_url_variable)
    )]
    MissingKey { model: String, key_variable: String, base_url_variable: Option<&'static str> },

    #[error("model {model} in config.toml: {cause}")]
    InvalidPrices { model: String, cause: PriceError },
}

fn format_model_pattern(provider_names: &[String]) -> String {
    format!("PROVIDER/ID with one of {}", provider_names.join(", "))
}

fn format_local_server_hint(base_url_variable: Option<&str>) -> String {
    base_url_variable.map_or_default(|variable| format!(", or {variable} for a local server"))
}
