//! Resolves `PROVIDER/ID` to the endpoint, key, prices and limits of a model.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;

use super::endpoint::{ModelProvider, VariableReader};
use super::error::ProviderError;
use super::extra_body::ExtraBody;
use super::headers::ExtraHeaders;
use super::predefined::PREDEFINED_PROVIDERS;
use super::quirks::ProviderQuirks;
use super::settings::{ModelApi, ModelSettings, ProviderSettings};
use crate::mock::{MOCK_PROVIDER, MockModel};
use crate::pricing::{PriceSchedule, Prices};

const DEFAULT_CONTEXT_TOKENS: usize = 128_000;
const DEFAULT_ANTHROPIC_CONTEXT_TOKENS: usize = 200_000;
/// Large enough that the turns of a mock model are never compacted.
const MOCK_CONTEXT_TOKENS: usize = 1_000_000_000;

/// Everything that the native runner needs to send requests to a model. Displays as `PROVIDER/ID`.
///
/// It does not implement `Debug`, which would print `api_key`.
#[derive(Clone)]
pub struct NativeModel {
    pub provider: String,
    pub id: String,
    pub api: ModelApi,
    /// Has no trailing slash.
    pub base_url: String,
    pub api_key: Option<String>,
    pub prices: Option<PriceSchedule>,
    pub context_tokens: usize,
    pub max_output_tokens: Option<usize>,
    /// Whether `context_tokens` is from config.toml.
    pub has_configured_context: bool,
    /// Whether `max_output_tokens` is from config.toml.
    pub has_configured_max_output: bool,
    pub extra_headers: ExtraHeaders,
    pub extra_body: ExtraBody,
    pub quirks: ProviderQuirks,
    /// If set, there is no server, and the fields that describe one are unused.
    pub mock: Option<MockModel>,
}

impl NativeModel {
    pub fn from_mock(mock: MockModel) -> Self {
        Self {
            provider: MOCK_PROVIDER.to_owned(),
            id: mock.format_id(),
            api: ModelApi::ChatCompletions,
            base_url: String::new(),
            api_key: None,
            prices: Some(Prices::default().into()),
            context_tokens: MOCK_CONTEXT_TOKENS,
            max_output_tokens: None,
            has_configured_context: false,
            has_configured_max_output: false,
            extra_headers: ExtraHeaders::default(),
            extra_body: ExtraBody::default(),
            quirks: ProviderQuirks::STANDARD,
            mock: Some(mock),
        }
    }

    /// Returns false only for a model that is known to reject images.
    pub fn accepts_images(&self) -> bool {
        !self.quirks.text_only_models.iter().any(|part| self.id.contains(part))
    }
}

impl fmt::Display for NativeModel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.id)
    }
}

/// The predefined providers, extended and overridden by the `[providers]` table of config.toml.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct ModelProviders {
    configured: BTreeMap<String, ProviderSettings>,
}

impl ModelProviders {
    /// Resolves `model`, which is `PROVIDER/ID` or a bare name. `get_variable` reads an environment variable.
    pub fn resolve_model(
        &self,
        model: Option<&str>,
        get_variable: impl Fn(&str) -> Option<String>,
    ) -> Result<NativeModel, ProviderError> {
        let get_trimmed_variable = |name: &str| trim_value(get_variable(name)?);

        let Some(model) = model else {
            return Err(ProviderError::NoModel { provider_names: self.list_provider_names() });
        };
        if let Some(mock) = MockModel::from_name(model) {
            return Ok(NativeModel::from_mock(mock));
        }
        match model.split_once('/') {
            None => self.resolve_bare_name(model, &get_trimmed_variable),
            Some((_, "")) => Err(self.build_malformed_error(model)),
            Some((provider_name, id)) => self.resolve_id(provider_name, id, &get_trimmed_variable),
        }
    }

    /// Prefers a provider whose `models` table has `name`, and skips the providers that lack their key.
    fn resolve_bare_name(
        &self,
        name: &str,
        get_variable: VariableReader,
    ) -> Result<NativeModel, ProviderError> {
        let mut key_variables = Vec::new();
        let mut resolve_if_usable = |provider_name: &str, id: &str| match self.resolve_id(
            provider_name,
            id,
            get_variable,
        ) {
            Err(ProviderError::MissingKey { key_variable, .. }) => {
                key_variables.push(key_variable);
                Ok(None)
            }
            result => result.map(Some),
        };

        let mut configured_models = Vec::new();
        for (provider_name, settings) in &self.configured {
            if settings.models.contains_key(name) {
                configured_models.extend(resolve_if_usable(provider_name, name)?);
            }
        }
        if configured_models.len() > 1 {
            let names = configured_models.iter().map(NativeModel::to_string).collect();
            return Err(ProviderError::AmbiguousModel { model: name.to_owned(), names });
        }
        if let Some(model) = configured_models.pop() {
            return Ok(model);
        }

        for provider in PREDEFINED_PROVIDERS {
            if let Some(id) = provider.find_model_id(name)
                && let Some(model) = resolve_if_usable(provider.name, &id)?
            {
                return Ok(model);
            }
        }
        if key_variables.is_empty() {
            return Err(self.build_malformed_error(name));
        }
        key_variables.dedup();
        Err(ProviderError::NoProviderWithKey { model: name.to_owned(), key_variables })
    }

    fn resolve_id(
        &self,
        provider_name: &str,
        id: &str,
        get_variable: VariableReader,
    ) -> Result<NativeModel, ProviderError> {
        let model = &format!("{provider_name}/{id}");
        let provider = self.find_provider(provider_name)?;
        let base_url = provider.resolve_base_url(get_variable)?;
        let api = provider.resolve_api(&base_url)?;
        let extra_headers = provider.resolve_headers(get_variable)?;
        let api_key = provider.resolve_api_key(model, &base_url, &extra_headers, get_variable)?;
        let quirks = provider.resolve_quirks(&base_url);

        let settings = provider.settings.models.get(id).copied().unwrap_or_default();
        let prices = self.find_configured_prices(provider_name, id)?;
        let context_tokens = match settings.context_tokens {
            Some(context_tokens) => context_tokens.get(),
            None if api == ModelApi::Anthropic => DEFAULT_ANTHROPIC_CONTEXT_TOKENS,
            None => DEFAULT_CONTEXT_TOKENS,
        };

        let configured_max_output = settings.max_output_tokens.map(|limit| limit.get());

        Ok(NativeModel {
            provider: provider_name.to_owned(),
            id: id.to_owned(),
            api,
            base_url,
            api_key,
            prices,
            context_tokens,
            max_output_tokens: configured_max_output.or(quirks.default_max_output_tokens),
            has_configured_context: settings.context_tokens.is_some(),
            has_configured_max_output: configured_max_output.is_some(),
            extra_headers,
            extra_body: provider.settings.extra_body,
            quirks,
            mock: None,
        })
    }

    /// Returns the base URL of the provider of `model`, even if its key is missing.
    pub fn find_base_url(
        &self,
        model: &str,
        get_variable: impl Fn(&str) -> Option<String>,
    ) -> Option<String> {
        if MockModel::from_name(model).is_some() {
            return None;
        }
        let Some((provider_name, _)) = model.split_once('/') else {
            return Some(self.resolve_model(Some(model), get_variable).ok()?.base_url);
        };
        let provider = self.find_provider(provider_name).ok()?;
        provider.resolve_base_url(&|name| trim_value(get_variable(name)?)).ok()
    }

    /// Returns the prices that config.toml sets for the model `id` of `provider`.
    pub fn find_configured_prices(
        &self,
        provider: &str,
        id: &str,
    ) -> Result<Option<PriceSchedule>, ProviderError> {
        let Some(settings) = self.find_model_settings(provider, id) else { return Ok(None) };
        match settings.to_prices() {
            Ok(prices) => Ok(prices.map(PriceSchedule::from)),
            Err(cause) => {
                Err(ProviderError::InvalidPrices { model: format!("{provider}/{id}"), cause })
            }
        }
    }

    fn find_model_settings(&self, provider: &str, id: &str) -> Option<&ModelSettings> {
        self.configured.get(provider)?.models.get(id)
    }

    /// Returns the name of each environment variable that holds the API key of a provider.
    pub fn list_key_variables(&self) -> Vec<String> {
        let mut names = Vec::new();
        for settings in self.configured.values() {
            if let Some(variable) = &settings.key_variable {
                names.push(variable.as_str().to_owned());
            }
        }
        for provider in PREDEFINED_PROVIDERS {
            let variables = provider.key_variables.iter().chain(&provider.token_variable);
            names.extend(variables.map(|&variable| variable.to_owned()));
        }
        names
    }

    /// Like [`Self::list_key_variables`], with the variables whose headers can replace a key.
    pub fn list_secret_variables(&self) -> Vec<String> {
        let mut names = self.list_key_variables();
        for provider in PREDEFINED_PROVIDERS {
            names.extend(provider.headers_variable.map(String::from));
        }
        names
    }

    fn list_provider_names(&self) -> Vec<String> {
        let mut names: BTreeSet<_> = self.configured.keys().cloned().collect();
        names.extend(PREDEFINED_PROVIDERS.iter().map(|provider| provider.name.to_owned()));
        names.into_iter().collect()
    }

    fn build_malformed_error(&self, model: &str) -> ProviderError {
        let provider_names = self.list_provider_names();
        ProviderError::MalformedModel { model: model.to_owned(), provider_names }
    }

    fn find_provider(&self, name: &str) -> Result<ModelProvider, ProviderError> {
        let settings = self.configured.get(name).cloned();
        let predefined = PREDEFINED_PROVIDERS.iter().find(|provider| provider.name == name);
        if settings.is_none() && predefined.is_none() {
            if name == MOCK_PROVIDER {
                return Err(ProviderError::UnknownMockModel);
            }
            return Err(ProviderError::UnknownProvider {
                provider: name.to_owned(),
                provider_names: self.list_provider_names(),
            });
        }
        Ok(ModelProvider {
            name: name.to_owned(),
            settings: settings.unwrap_or_default(),
            predefined,
        })
    }
}

/// CI sets a missing secret to the empty string, and a pasted one often ends in a newline.
fn trim_value(value: String) -> Option<String> {
    let value = value.trim();
    (!value.is_empty()).then(|| value.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pricing::Prices;

    const PROVIDERS_TOML: &str = r#"
        [router]
        api = "openai"
        base_url = "https://router.example/v1/"
        key_env = "ROUTER_KEY"
        models."maker/big" = { input = 2, output = 8.5, context = 1000 }
        models.half = { input = 2 }
    "#;

    /// Resolves `model` in an environment that contains only `assignment`, as `NAME=VALUE`.
    fn resolve_model(model: Option<&str>, assignment: &str) -> Result<NativeModel, ProviderError> {
        let providers: ModelProviders = toml::from_str(PROVIDERS_TOML).unwrap();
        providers.resolve_model(model, |name| {
            Some(assignment.strip_prefix(name)?.strip_prefix('=')?.to_owned())
        })
    }

    #[test]
    fn configured_model_resolves_with_its_settings() {
        let model = resolve_model(Some("router/maker/big"), "ROUTER_KEY=k\n").unwrap();
        assert_eq!(model.to_string(), "router/maker/big");
        assert_eq!(model.base_url, "https://router.example/v1");
        assert_eq!(model.api_key.as_deref(), Some("k"));
        assert_eq!(model.context_tokens, 1000);

        let expected = Prices { input: 2.0, output: 8.5, cache_read: 2.0, cache_write: 2.5 };
        assert_eq!(model.prices, Some(expected.into()));
    }

    #[test]
    fn compatible_server_uses_chat_completions_without_key() {
        let model =
            resolve_model(Some("openai/x"), "OPENAI_BASE_URL=http://localhost:1/v1").unwrap();
        assert_eq!(model.api, ModelApi::ChatCompletions);
        assert_eq!(model.api_key, None);
        assert_eq!(model.prices, None);
    }

    #[test]
    fn official_openai_server_uses_responses_api() {
        let model = resolve_model(Some("openai/x"), "OPENAI_API_KEY=k").unwrap();
        assert_eq!(model.api, ModelApi::Responses);
    }

    #[test]
    fn predefined_provider_needs_only_its_key() {
        for (provider, assignment, expected_url) in [
            ("anthropic", "ANTHROPIC_AUTH_TOKEN=k", "https://api.anthropic.com"),
            ("deepseek", "DEEPSEEK_API_KEY=k", "https://api.deepseek.com"),
            (
                "gemini",
                "GOOGLE_API_KEY=k",
                "https://generativelanguage.googleapis.com/v1beta/openai",
            ),
            ("groq", "GROQ_API_KEY=k", "https://api.groq.com/openai/v1"),
            ("mistral", "MISTRAL_API_KEY=k", "https://api.mistral.ai/v1"),
            ("openai", "OPENAI_API_KEY=k", "https://api.openai.com/v1"),
            ("openrouter", "OPENROUTER_API_KEY=k", "https://openrouter.ai/api/v1"),
            ("xai", "XAI_API_KEY=k", "https://api.x.ai/v1"),
        ] {
            let name = format!("{provider}/x");
            assert_eq!(resolve_model(Some(&name), assignment).unwrap().base_url, expected_url);
            assert!(resolve_model(Some(&name), "").is_err(), "{name}");
        }
    }

    #[test]
    fn ollama_host_is_completed_to_base_url() {
        for (host, expected) in [
            ("", "http://127.0.0.1:11434/v1"),
            ("0.0.0.0", "http://127.0.0.1:11434/v1"),
            (":8000", "http://127.0.0.1:8000/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("gpu:8000/", "http://gpu:8000/v1"),
            ("https://gpu.example/v1", "https://gpu.example/v1"),
        ] {
            let model = resolve_model(Some("ollama/x"), &format!("OLLAMA_HOST={host}")).unwrap();
            assert_eq!(model.base_url, expected);
        }
    }

    #[test]
    fn domain_of_base_url_selects_api_and_quirks() {
        let resolve_at = |url: &str| {
            let get_variable = |name: &str| match name {
                "OPENAI_BASE_URL" => Some(url.to_owned()),
                _ => (name == "OPENAI_API_KEY").then(|| "k".to_owned()),
            };
            ModelProviders::default().resolve_model(Some("openai/x"), get_variable).unwrap()
        };
        assert_eq!(resolve_at("https://eu.api.openai.com/v1").api, ModelApi::Responses);
        assert_eq!(resolve_at("https://api.together.xyz/v1").max_output_tokens, Some(16_384));
        assert!(resolve_at("https://u@api.deepseek.com:443/v1").quirks.requires_reasoning_content);
        assert_eq!(resolve_at("https://notapi.openai.com/v1").quirks, ProviderQuirks::STANDARD);
    }

    #[test]
    fn bare_name_resolves_to_first_provider_with_key() {
        for (name, assignment, expected) in [
            ("Sonnet", "ANTHROPIC_API_KEY=k", "anthropic/claude-sonnet-5-6"),
            ("sonnet", "OPENROUTER_API_KEY=k", "openrouter/~anthropic/claude-sonnet-latest"),
            ("gpt-6-sol", "OPENAI_API_KEY=k", "openai/gpt-6-sol"),
            ("grok-4.7", "OPENROUTER_API_KEY=k", "openrouter/x-ai/grok-4.7"),
        ] {
            assert_eq!(resolve_model(Some(name), assignment).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn each_error_message_contains_its_hint() {
        for (model, assignment, expected) in [
            (None, "", "openai, openrouter, router, xai"),
            (Some("gpt"), "", "is not PROVIDER/ID"),
            (Some("sonnet"), "", "set ANTHROPIC_API_KEY or OPENROUTER_API_KEY"),
            (Some("mock/other"), "", "pass -m mock/echo"),
            (Some("anthropic/x"), "ANTHROPIC_CUSTOM_HEADERS=x", "the form `Name: value`"),
            (Some("missing/x"), "", "unknown provider `missing`"),
            (Some("anthropic/x"), "ANTHROPIC_API_KEY=", "set ANTHROPIC_API_KEY"),
            (Some("openai/x"), "OPENAI_BASE_URL=https://api.openai.com/v1/", "OPENAI_API_KEY"),
            (Some("openai/x"), "OPENAI_BASE_URL=localhost:1", "must start with http://"),
            (Some("router/x"), "OPENAI_API_KEY=k", "set ROUTER_KEY"),
            (Some("router/half"), "ROUTER_KEY=k", "both input and output"),
        ] {
            let message = resolve_model(model, assignment).err().expect(expected).to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
