//! Reads the provider settings in Codex's config.toml.

use std::collections::BTreeMap;

use sa_config::directories::get_codex_directory;
use sa_config::read_text_file;
use sa_prices::ModelIdentity;
use serde::Deserialize;

use crate::base_url::BaseUrl;

const MAX_CONFIG_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CodexConfig {
    model: Option<String>,
    model_provider: Option<String>,
    pub openai_base_url: Option<String>,
    pub model_providers: BTreeMap<String, ProviderConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProviderConfig {
    base_url: Option<String>,
    pub requires_openai_auth: bool,
    pub env_key: Option<String>,
}

impl CodexConfig {
    /// Returns the defaults if the file is missing or invalid.
    pub fn read_file() -> Self {
        let path = get_codex_directory().join("config.toml");
        let text = read_text_file(&path, MAX_CONFIG_BYTES).unwrap_or_default();
        toml::from_str(&text).unwrap_or_default()
    }

    /// Returns the name of the selected provider, unless that is OpenAI.
    pub fn get_custom_provider(&self) -> Option<&str> {
        self.model_provider.as_deref().filter(|&name| name != "openai")
    }

    /// Returns `None` if neither `model` nor the config names a model. Its prices are those of the provider
    /// `openai`, unless Codex's built-in provider for a local server is selected.
    pub fn identify_model(&self, model: Option<&str>) -> Option<ModelIdentity> {
        let mut identity = ModelIdentity {
            provider: "openai".into(),
            id: model.or(self.model.as_deref())?.to_owned(),
            base_url: self.get_base_url().into_url(),
            has_api_key: true,
        };
        if let Some(name) = self.get_custom_provider() {
            match self.model_providers.get(name) {
                Some(provider) => {
                    identity.has_api_key =
                        provider.requires_openai_auth || provider.env_key.is_some();
                }
                None => identity.provider = name.to_owned(),
            }
        }
        Some(identity)
    }

    pub fn get_base_url(&self) -> BaseUrl {
        let Some(name) = self.get_custom_provider() else {
            return BaseUrl::from_setting(self.openai_base_url.clone());
        };
        // A built-in provider such as `ollama` has no table, so its name identifies the server.
        let url = self.model_providers.get(name).and_then(|provider| provider.base_url.as_deref());
        BaseUrl::from_setting(Some(url.unwrap_or(name).to_owned()))
    }
}
