//! The schema of a `[providers.NAME]` table in config.toml.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::Deserialize;

use super::extra_body::ExtraBody;
use super::headers::ExtraHeaders;
use crate::pricing::{PartialPrices, PriceError, Prices};

/// The HTTP API of a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum ModelApi {
    /// OpenAI's Chat Completions API.
    #[serde(rename = "openai")]
    ChatCompletions,
    /// OpenAI's Responses API.
    #[serde(rename = "responses")]
    Responses,
    /// Anthropic's Messages API.
    #[serde(rename = "anthropic")]
    Anthropic,
    /// Ollama's chat API. It is selected for an Ollama server, so the config does not name it.
    #[serde(skip)]
    Ollama,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    pub api: Option<ModelApi>,
    pub base_url: Option<String>,
    #[serde(rename = "key_env")]
    pub key_variable: Option<VariableName>,
    pub extra_headers: ExtraHeaders,
    pub extra_body: ExtraBody,
    /// Indexed by model id.
    pub models: BTreeMap<String, ModelSettings>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    #[serde(rename = "context")]
    pub context_tokens: Option<NonZeroUsize>,
    #[serde(rename = "max_output")]
    pub max_output_tokens: Option<NonZeroUsize>,
}

impl ModelSettings {
    pub fn to_prices(self) -> Result<Option<Prices>, PriceError> {
        let Self { input, output, cache_read, cache_write, .. } = self;
        PartialPrices { input, output, cache_read, cache_write }.into_prices()
    }
}

/// The name of an environment variable: uppercase letters, digits and underscores.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct VariableName(String);

/// Omits the rejected value: it may be a pasted API key, and errors are logged.
#[derive(Debug, thiserror::Error)]
#[error("key_env must be the name of a variable, such as MY_API_KEY, not the key itself")]
pub struct InvalidVariableName;

impl VariableName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for VariableName {
    type Error = InvalidVariableName;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_name_byte = |byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_');
        if name.is_empty() || !name.bytes().all(is_name_byte) {
            return Err(InvalidVariableName);
        }
        Ok(Self(name))
    }
}
