//! The values that determine the prices of a model, and the rule for which models are free.

use std::net::IpAddr;

use sa_model::{MOCK_PROVIDER, NativeModel, get_url_address};

const OPENROUTER_PROVIDER: &str = "openrouter";
const OPENROUTER_HOST: &str = "openrouter.ai";
/// The names that sa, pi and Codex use for inference servers.
const LOCAL_PROVIDERS: [&str; 5] = ["ollama", "lmstudio", "llama.cpp", "llamacpp", "vllm"];
/// The default ports of Ollama and LM Studio.
const LOCAL_SERVER_PORTS: [&str; 2] = ["11434", "1234"];
const PRIVATE_DOMAINS: [&str; 4] = [".localhost", ".local", ".lan", ".internal"];
/// A private server can only be a proxy for models whose names start with one of these, except `gpt-oss`.
const PROPRIETARY_FAMILIES: [&str; 9] =
    ["chatgpt", "claude", "codex-", "gemini", "grok", "gpt-", "o1", "o3", "o4"];
/// A proxy's usual aliases. As prefixes they would also match open models.
const PROPRIETARY_ALIASES: [&str; 4] = ["fable", "haiku", "opus", "sonnet"];

/// A model and its server. It does not implement `Debug`, because `base_url` may contain a password.
pub struct ModelIdentity {
    /// The name of the provider in the `[providers]` table of config.toml.
    pub provider: String,
    pub id: String,
    /// `None` for the provider's own server.
    pub base_url: Option<String>,
    /// Whether requests may have credentials.
    pub has_api_key: bool,
}

impl ModelIdentity {
    pub fn from_native_model(model: &NativeModel) -> Self {
        Self {
            provider: model.provider.clone(),
            id: model.id.clone(),
            base_url: Some(model.base_url.clone()),
            has_api_key: model.api_key.is_some() || model.extra_headers.has_credentials(),
        }
    }

    /// Returns whether the provider's responses contain their cost.
    pub fn has_reported_cost(&self) -> bool {
        let address = self.base_url.as_deref().map(ServerAddress::from_url);
        self.provider == OPENROUTER_PROVIDER
            || address.is_some_and(|address| address.host == OPENROUTER_HOST)
    }

    /// Returns the header of the table in config.toml that sets the prices of this model.
    pub fn format_config_header(&self) -> String {
        let Self { provider, id, .. } = self;
        if provider.contains('.') {
            return format!("[providers.{provider:?}.models.{id:?}]");
        }
        format!("[providers.{provider}.models.{id:?}]")
    }

    /// Returns whether the model runs on the user's own hardware. A private address alone is insufficient,
    /// because it may be that of a proxy for a paid provider.
    pub(crate) fn is_local(&self) -> bool {
        if self.provider == MOCK_PROVIDER {
            return true;
        }
        if self.is_hosted_model() {
            return false;
        }

        let is_local_provider = LOCAL_PROVIDERS.contains(&self.provider.as_str());
        let Some(base_url) = &self.base_url else { return is_local_provider };
        let address = ServerAddress::from_url(base_url);
        address.is_private()
            && (is_local_provider
                || !self.has_api_key
                || LOCAL_SERVER_PORTS.contains(&address.port))
    }

    fn is_hosted_model(&self) -> bool {
        let name = self.id.rsplit('/').next().unwrap_or_default().to_lowercase();
        // Ollama forwards these to its own service.
        if name.ends_with(":cloud") || name.ends_with("-cloud") {
            return true;
        }
        // Bedrock's ids have the form `[REGION.]VENDOR.NAME`.
        let is_proprietary = |part: &str| {
            !part.starts_with("gpt-oss")
                && PROPRIETARY_FAMILIES.iter().any(|family| part.starts_with(family))
        };
        PROPRIETARY_ALIASES.contains(&name.as_str()) || name.split('.').any(is_proprietary)
    }
}

struct ServerAddress<'a> {
    host: &'a str,
    /// Empty if the URL has no port.
    port: &'a str,
}

impl<'a> ServerAddress<'a> {
    fn from_url(url: &'a str) -> Self {
        let address = get_url_address(url);
        match address.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => Self { host, port },
            _ => Self { host: address, port: "" },
        }
    }

    fn is_private(&self) -> bool {
        match self.host.trim_matches(['[', ']']).parse() {
            Ok(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_unspecified(),
            Ok(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unique_local(),
            Err(_) => {
                !self.host.contains('.')
                    || PRIVATE_DOMAINS.iter().any(|domain| self.host.ends_with(domain))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn model_is_local_only_if_it_cannot_be_proxied_to_paid_provider() {
        for (provider, id, base_url, has_api_key, expected) in [
            ("ollama", "qwen3", None, true, true),
            ("ollama", "gpt-oss:20b", Some("http://gpu-host:80/v1"), true, true),
            ("openai", "qwen3", Some("http://localhost:11434/v1"), true, true),
            ("mine", "qwen3", Some("http://[::1]/v1"), false, true),
            ("mine", "qwen3", Some("http://me:secret@192.168.0.7:8080"), false, true),
            ("mock", "echo", Some(""), false, true),
            ("mine", "opus-v1.2-llama", Some("http://localhost:4000"), false, true),
            ("mine", "opus", Some("http://localhost:4000"), false, false),
            ("mine", "us.anthropic.claude-opus-5", Some("http://localhost:4000"), false, false),
            ("mine", "smart", Some("http://localhost:4000"), true, false),
            ("mine", "anthropic/claude-sonnet-5", Some("http://localhost:4000"), false, false),
            ("mine", "qwen3", Some("https://localhost.example.com:1234"), false, false),
            ("ollama", "qwen3", Some("https://ollama.com/v1"), true, false),
            ("ollama", "gpt-oss:120b-cloud", None, false, false),
        ] {
            let model = ModelIdentity {
                provider: provider.into(),
                id: id.into(),
                base_url: base_url.map(String::from),
                has_api_key,
            };
            assert_eq!(model.is_local(), expected, "{provider}/{id} at {base_url:?}");
        }
    }
}
