//! Finds the server that pi sends a model's requests to.

use std::collections::HashMap;

use sa_config::directories::get_pi_agent_directory;
use sa_model::ModelProviders;
use sa_os::environment::{self, AZURE_OPENAI_BASE_URL};
use serde::Deserialize;

use crate::base_url::{BaseUrl, read_json_settings};

/// settings.json.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct UserSettings {
    default_provider: Option<String>,
}

/// models.json.
#[derive(Default, Deserialize)]
struct ModelSettings {
    providers: HashMap<String, ProviderSettings>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProviderSettings {
    base_url: Option<String>,
}

/// `model` is `provider/id`, or `None` for pi's default model.
pub fn find_base_url(model: Option<&str>) -> BaseUrl {
    let directory = get_pi_agent_directory().unwrap_or_default();
    let provider = match model {
        Some(model) => model.split_once('/').map(|(provider, _id)| provider.to_owned()),
        None => read_default_provider(),
    };
    let Some(provider) = provider else { return BaseUrl::Unknown };

    if provider.starts_with("azure")
        && let Some(url) = environment::get_text(AZURE_OPENAI_BASE_URL)
    {
        return BaseUrl::from_setting(Some(url));
    }
    let mut models: ModelSettings = read_json_settings(&directory.join("models.json"));
    BaseUrl::from_setting(models.providers.remove(&provider).and_then(|settings| settings.base_url))
}

/// Returns the URL of pi's default provider, if sa predefines a provider of the same name.
pub fn find_default_url() -> Option<String> {
    ModelProviders::default().find_base_url(&format!("{}/", read_default_provider()?), |_| None)
}

fn read_default_provider() -> Option<String> {
    read_json_settings::<UserSettings>(&get_pi_agent_directory()?.join("settings.json"))
        .default_provider
}
