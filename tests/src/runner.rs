//! Configures each runner to use the mock model server: its files, its variables and its two
//! models.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::model_api::ModelApi;
use crate::paths::get_agents_directory;

/// A runner under test. The native runner has one variant for each provider API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Runner {
    Pi,
    NativeOpenai,
    NativeAnthropic,
    Claude,
    Codex,
}

/// Every runner has a small model, which is its default, and a large one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelSize {
    Small,
    Large,
}

/// Prices in USD per million tokens.
struct TokenPrices {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

impl ModelSize {
    /// Returns the prices that Claude Code has built in for its two models. Codex has no prices.
    fn get_prices(self) -> TokenPrices {
        match self {
            Self::Small => {
                TokenPrices { input: 1.0, output: 5.0, cache_read: 0.1, cache_write: 1.25 }
            }
            Self::Large => {
                TokenPrices { input: 3.0, output: 15.0, cache_read: 0.3, cache_write: 3.75 }
            }
        }
    }
}

const MODEL_SIZES: [ModelSize; 2] = [ModelSize::Small, ModelSize::Large];
const CONTEXT_WINDOW_TOKENS: u32 = 128_000;

type Variables = Vec<(&'static str, String)>;

impl Runner {
    pub const ALL: [Self; 5] =
        [Self::Pi, Self::NativeOpenai, Self::NativeAnthropic, Self::Claude, Self::Codex];
    /// The dummy API key of every runner.
    pub const API_KEY: &str = "sk-dummy-key-for-tests";

    /// Returns the value for `--runner`.
    pub fn get_name(self) -> &'static str {
        self.get_cli_name().unwrap_or("native")
    }

    /// Returns the name of the runner's executable, or `None` for the native runner.
    pub fn get_cli_name(self) -> Option<&'static str> {
        match self {
            Self::Pi => Some("pi"),
            Self::Claude => Some("claude"),
            Self::Codex => Some("codex"),
            Self::NativeOpenai | Self::NativeAnthropic => None,
        }
    }

    pub fn get_api(self) -> ModelApi {
        match self {
            Self::Pi | Self::NativeOpenai => ModelApi::Chat,
            Self::NativeAnthropic | Self::Claude => ModelApi::Messages,
            Self::Codex => ModelApi::Responses,
        }
    }

    /// Returns the model id in requests to the server.
    pub fn get_model_id(self, size: ModelSize) -> &'static str {
        match (self, size) {
            (Self::Claude, ModelSize::Small) => "claude-haiku-4-5",
            (Self::Claude, ModelSize::Large) => "claude-sonnet-4-5",
            (_, ModelSize::Small) => "test-small",
            (_, ModelSize::Large) => "test-large",
        }
    }

    /// Returns the value for `-m`.
    pub fn get_model_name(self, size: ModelSize) -> String {
        let provider = match self {
            Self::Pi => "test/",
            Self::NativeOpenai => "openai/",
            Self::NativeAnthropic => "anthropic/",
            Self::Claude | Self::Codex => "",
        };
        format!("{provider}{}", self.get_model_id(size))
    }

    /// Writes the runner's config files under `home` for a model server on `port`, and returns the
    /// variables that the runner needs.
    pub fn configure_home(self, home: &Path, port: u16) -> Variables {
        let url = format!("http://127.0.0.1:{port}");
        let mut variables = match self {
            Self::Pi => self.configure_pi(home, &url),
            Self::Claude => self.configure_claude(&url),
            Self::Codex => self.configure_codex(home, &url),
            Self::NativeOpenai => {
                let base_url_variable = ("OPENAI_BASE_URL", format!("{url}/v1"));
                self.configure_native(home, "openai", base_url_variable, "OPENAI_API_KEY")
            }
            Self::NativeAnthropic => {
                let base_url_variable = ("ANTHROPIC_BASE_URL", url.clone());
                self.configure_native(home, "anthropic", base_url_variable, "ANTHROPIC_API_KEY")
            }
        };
        variables.push(("SA_RUNNER", self.get_name().into()));
        // Send requests for other hosts to the mock server, which records and rejects them.
        let proxy_variables = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
        variables.extend(proxy_variables.map(|name| (name, url.clone())));
        variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1,localhost".into())));
        variables
    }

    fn configure_native(
        self,
        home: &Path,
        provider: &str,
        base_url_variable: (&'static str, String),
        api_key_variable: &'static str,
    ) -> Variables {
        let path = home.join(".config/sa/config.toml");
        let mut config = fs::read_to_string(&path).unwrap_or_default();
        for size in MODEL_SIZES {
            let TokenPrices { input, output, cache_read, cache_write } = size.get_prices();
            let table_header =
                format!("[providers.{provider}.models.{:?}]", self.get_model_id(size));
            if !config.contains(&table_header) {
                config += &format!(
                    "\n{table_header}\ninput = {input:?}\noutput = {output:?}\n\
                     cache_read = {cache_read:?}\ncache_write = {cache_write:?}\n\
                     context = {CONTEXT_WINDOW_TOKENS}\n"
                );
            }
        }
        write_config_file(&path, config);
        vec![
            base_url_variable,
            (api_key_variable, Self::API_KEY.into()),
            ("SA_MODEL", self.get_model_name(ModelSize::Small)),
            ("SA_NATIVE_RETRY_MS", "0".into()),
        ]
    }

    fn configure_pi(self, home: &Path, url: &str) -> Variables {
        let models = MODEL_SIZES.map(|size| {
            let TokenPrices { input, output, cache_read, cache_write } = size.get_prices();
            json!({
                "id": self.get_model_id(size),
                "reasoning": size == ModelSize::Large,
                "contextWindow": CONTEXT_WINDOW_TOKENS,
                "cost": {
                    "input": input, "output": output,
                    "cacheRead": cache_read, "cacheWrite": cache_write,
                },
            })
        });
        let provider = json!({
            "api": "openai-completions",
            "baseUrl": format!("{url}/v1"),
            "apiKey": Self::API_KEY,
            "models": models,
        });
        let settings = json!({
            "defaultProvider": "test",
            "defaultModel": self.get_model_id(ModelSize::Small),
            "enableInstallTelemetry": false,
            "retry": {"baseDelayMs": 10},
        });
        write_config_file(
            &home.join(".pi/agent/models.json"),
            json!({"providers": {"test": provider}}),
        );
        write_config_file(&home.join(".pi/agent/settings.json"), settings);
        vec![
            ("PI_OFFLINE", "1".into()),
            ("PI_TELEMETRY", "0".into()),
            // The default cache is in TMPDIR, where it would be empty at the start of every test.
            ("NODE_COMPILE_CACHE", get_agents_directory().join("cache").display().to_string()),
        ]
    }

    fn configure_claude(self, url: &str) -> Variables {
        vec![
            ("ANTHROPIC_BASE_URL", url.into()),
            ("ANTHROPIC_API_KEY", Self::API_KEY.into()),
            ("ANTHROPIC_MODEL", self.get_model_id(ModelSize::Small).into()),
            ("CLAUDE_CODE_MAX_RETRIES", "2".into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            // The mock server supports only streaming requests.
            ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1".into()),
            ("DISABLE_TELEMETRY", "1".into()),
        ]
    }

    fn configure_codex(self, home: &Path, url: &str) -> Variables {
        let config = format!(
            r#"model = "{}"
model_provider = "test"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.test]
name = "test"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "TEST_API_KEY"
request_max_retries = 2
stream_max_retries = 2
"#,
            self.get_model_id(ModelSize::Small)
        );
        write_config_file(&home.join(".codex/config.toml"), config);
        vec![("TEST_API_KEY", Self::API_KEY.into())]
    }
}

fn write_config_file(path: &Path, content: impl ToString) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content.to_string()).unwrap();
}
