//! Combines one provider's config, environment variables and predefined values into its endpoint.

use super::error::ProviderError;
use super::headers::ExtraHeaders;
use super::predefined::{OTHER_DOMAINS, PREDEFINED_PROVIDERS, PredefinedProvider};
use super::quirks::ProviderQuirks;
use super::settings::{ModelApi, ProviderSettings};
use crate::url::get_url_address;

/// Returns the trimmed value of an environment variable, unless it is blank.
pub type VariableReader<'a> = &'a dyn Fn(&str) -> Option<String>;

/// One provider. Its `settings` take precedence over its `predefined` values.
pub struct ModelProvider {
    pub name: String,
    pub settings: ProviderSettings,
    pub predefined: Option<&'static PredefinedProvider>,
}

impl ModelProvider {
    pub fn resolve_base_url(&self, get_variable: VariableReader) -> Result<String, ProviderError> {
        let environment_url = self.predefined.and_then(|predefined| {
            Some(predefined.complete_base_url(&get_variable(predefined.base_url_variable)?))
        });
        let configured_url = self.settings.base_url.as_deref();
        let default_url = self.predefined.map(|predefined| predefined.default_base_url);
        let Some(base_url) = environment_url.as_deref().or(configured_url).or(default_url) else {
            return Err(ProviderError::MissingBaseUrl { provider: self.name.clone() });
        };

        let base_url = base_url.trim_end_matches('/');
        if !base_url.starts_with("http://") && !base_url.starts_with("https://") {
            return Err(ProviderError::InvalidBaseUrl { provider: self.name.clone() });
        }
        Ok(base_url.to_owned())
    }

    pub fn resolve_api(&self, base_url: &str) -> Result<ModelApi, ProviderError> {
        if let Some(api) = self.settings.api {
            return Ok(api);
        }
        match self.predefined {
            Some(predefined) if self.is_official_server(base_url) => Ok(predefined.official_api),
            Some(predefined) => Ok(predefined.compatible_api),
            None => Err(ProviderError::MissingApi { provider: self.name.clone() }),
        }
    }

    /// The domain of `base_url` takes precedence over the provider's name.
    pub fn resolve_quirks(&self, base_url: &str) -> ProviderQuirks {
        let predefined_domains =
            PREDEFINED_PROVIDERS.iter().map(|provider| (provider.domain, provider.quirks));
        for (domain, quirks) in predefined_domains.chain(OTHER_DOMAINS.iter().copied()) {
            if is_in_domain(base_url, domain) {
                return quirks;
            }
        }
        match self.predefined {
            Some(predefined) if !predefined.is_generic_name => predefined.quirks,
            _ => ProviderQuirks::STANDARD,
        }
    }

    /// The variables of a predefined provider override `extra_headers`.
    pub fn resolve_headers(
        &self,
        get_variable: VariableReader,
    ) -> Result<ExtraHeaders, ProviderError> {
        let mut headers = self.settings.extra_headers.clone();
        let Some(predefined) = self.predefined else { return Ok(headers) };

        // `key_env` replaces the predefined credentials.
        if self.settings.key_variable.is_none()
            && let Some(variable) = predefined.token_variable
            && let Some(token) = get_variable(variable)
        {
            let result = headers.set_header("authorization", &format!("Bearer {token}"));
            result.map_err(|cause| ProviderError::InvalidHeaderVariable { variable, cause })?;
        }
        if let Some(variable) = predefined.headers_variable
            && let Some(text) = get_variable(variable)
        {
            let result = headers.set_header_lines(&text);
            result.map_err(|cause| ProviderError::InvalidHeaderVariable { variable, cause })?;
        }
        Ok(headers)
    }

    /// The key is optional unless `key_env` is configured, or `base_url` is an official server and
    /// `headers` have no credentials.
    pub fn resolve_api_key(
        &self,
        model: &str,
        base_url: &str,
        headers: &ExtraHeaders,
        get_variable: VariableReader,
    ) -> Result<Option<String>, ProviderError> {
        let key_variables = match (&self.settings.key_variable, self.predefined) {
            (Some(variable), _) => &[variable.as_str()],
            (None, Some(predefined)) => predefined.key_variables,
            (None, None) => return Ok(None),
        };

        let api_key = key_variables.iter().find_map(|variable| get_variable(variable));
        let is_required = self.settings.key_variable.is_some()
            || (self.is_official_server(base_url) && !headers.has_credentials());
        if is_required && api_key.is_none() {
            return Err(ProviderError::MissingKey {
                model: model.to_owned(),
                key_variable: key_variables[0].to_owned(),
                base_url_variable: self.predefined.map(|predefined| predefined.base_url_variable),
            });
        }
        Ok(api_key)
    }

    fn is_official_server(&self, base_url: &str) -> bool {
        self.predefined.is_some_and(|predefined| is_in_domain(base_url, predefined.domain))
    }
}

/// Returns whether the host of `url` is `domain` or a subdomain of it.
fn is_in_domain(url: &str, domain: &str) -> bool {
    let host = get_url_address(url).split(':').next().unwrap_or_default().to_ascii_lowercase();
    host.strip_suffix(domain).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}
