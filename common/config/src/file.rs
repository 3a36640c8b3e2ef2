//! The settings in the user's config.toml.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_model::{CostLimit, MockModel, ModelProviders, NativeModel, ProviderError};
use sa_os::environment::{self, XdgDirectory};
use sa_os::installation;
use serde::{Deserialize, Deserializer};

use crate::agent::resources::is_builtin_extension;
use crate::choices::{ContextMode, RunnerName, ThinkingLevel, UnknownValue};
use crate::directories::resolve_path;
use crate::frontmatter::value::parse_duration;
use crate::sandbox::SandboxConfig;
use crate::text_file::{MAX_CONFIG_BYTES, ReadError, read_text_file};

const FILE_NAME: &str = "config.toml";

/// The settings with the lowest precedence. See sa-config(5).
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub runner: Option<RunnerName>,
    pub model: Option<String>,
    pub thinking: Option<ThinkingLevel>,
    pub jobs: Option<NonZeroU32>,
    pub pool: Option<String>,
    pub tags: Vec<String>,
    /// The limit of each agent and workflow that sets none.
    pub max_cost: CostLimit,
    /// The limit for all runs of the store in the last 24 hours.
    pub max_daily_cost: CostLimit,
    #[serde(deserialize_with = "deserialize_duration")]
    pub retry_max_time: Option<Duration>,
    pub default_context: Option<ContextMode>,
    /// The path of each runner's program, which replaces the search of `PATH`.
    pub runners: BTreeMap<RunnerName, PathBuf>,
    /// Maps a model alias to a model name.
    pub aliases: BTreeMap<String, String>,
    pub providers: ModelProviders,
    pub launchers: BTreeMap<String, LauncherConfig>,
    /// Extensions that every pi run loads. They grant no tools.
    pub pi_extensions: Vec<PathBuf>,
    pub sandbox: SandboxConfig,
}

/// A command that is prepended to the agent's command, such as `srun` or `ssh host`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LauncherConfig {
    /// The program and its arguments. Never empty.
    pub command: Vec<String>,
    /// Whether the program passes its arguments to a shell, so that they must be quoted.
    #[serde(default)]
    pub shell: bool,
}

/// An invalid setting, or a runner's program that cannot be found.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Read(#[from] ReadError),

    #[error("{}: line {line_number}: {}; see sa-config(5)", path.display(), cause.message().trim())]
    InvalidToml { path: PathBuf, line_number: usize, cause: Box<toml::de::Error> },

    #[error(r#"{}: launcher `{launcher}` has no command; set one, such as ["srun"]"#, path.display())]
    EmptyLauncherCommand { path: PathBuf, launcher: String },

    #[error("{}: {cause}", environment::SA_RUNNER)]
    InvalidRunnerVariable { cause: UnknownValue },

    #[error(
        "{}: {} is not an executable file; correct or remove runners.{runner}",
        config_path.display(),
        program.display()
    )]
    ProgramNotExecutable { runner: RunnerName, program: PathBuf, config_path: PathBuf },

    #[error(
        "{} {}; {}, or set runners.{runner} in {}",
        runner.get_program_name(),
        if *runner == RunnerName::Native { "is missing" } else { "is not on PATH" },
        runner.get_install_hint(),
        config_path.display()
    )]
    ProgramNotFound { runner: RunnerName, config_path: PathBuf },
}

impl Config {
    /// Returns the path of config.toml, which need not exist. `None` without a home directory.
    pub fn get_path() -> Option<PathBuf> {
        Some(environment::get_xdg_directory(XdgDirectory::Config)?.join(FILE_NAME))
    }

    /// Reads config.toml. Returns the default settings if the file does not exist.
    pub fn load_file() -> Result<Self, ConfigError> {
        let Some(path) = Self::get_path() else { return Ok(Self::default()) };
        match read_text_file(&path, MAX_CONFIG_BYTES) {
            Ok(text) => Self::parse_toml(&text, &path),
            Err(error) if error.is_not_found() => Ok(Self::default()),
            Err(error) => Err(error.into()),
        }
    }

    /// Returns the absolute path of the program of `runner`.
    pub fn find_runner_program(&self, runner: RunnerName) -> Result<PathBuf, ConfigError> {
        let get_config_path = || Self::get_path().unwrap_or_else(|| FILE_NAME.into());

        if let Some(program) = self.runners.get(&runner) {
            return which::which(program).map_err(|_| ConfigError::ProgramNotExecutable {
                runner,
                program: program.clone(),
                config_path: get_config_path(),
            });
        }

        let program = match runner {
            RunnerName::Native => installation::find_tool(runner.get_program_name()).ok(),
            _ => which::which(runner.get_program_name()).ok(),
        };
        program
            .ok_or_else(|| ConfigError::ProgramNotFound { runner, config_path: get_config_path() })
    }

    /// Returns the model that the alias `model` maps to, or `model` itself if it is not an alias.
    pub fn resolve_model_alias<'a>(&'a self, model: &'a str) -> &'a str {
        self.aliases.get(model).map_or(model, String::as_str)
    }

    /// Returns whether `model` is a mock model or an alias of one.
    pub fn is_mock_model(&self, model: &str) -> bool {
        MockModel::from_name(self.resolve_model_alias(model)).is_some()
    }

    /// Resolves `model`, which is `PROVIDER/ID` or a bare name, against `providers` and the environment.
    pub fn resolve_native_model(&self, model: Option<&str>) -> Result<NativeModel, ProviderError> {
        self.providers.resolve_model(model, environment::get_text)
    }

    /// Parses `text`, and resolves its relative paths against the directory of `path`.
    fn parse_toml(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let mut config: Self = toml::from_str(text).map_err(|cause| {
            let preceding_text = cause.span().and_then(|span| text.get(..span.start));
            ConfigError::InvalidToml {
                path: path.to_owned(),
                line_number: preceding_text.unwrap_or_default().matches('\n').count() + 1,
                cause: Box::new(cause),
            }
        })?;

        let directory = path.parent().unwrap_or(path);
        for (name, launcher) in &mut config.launchers {
            let Some(program) = launcher.command.first_mut() else {
                return Err(ConfigError::EmptyLauncherCommand {
                    path: path.to_owned(),
                    launcher: name.clone(),
                });
            };
            // A name without a slash is searched for in `PATH` when the launcher starts.
            if program.contains('/') {
                *program = resolve_path(program.as_ref(), directory).to_string_lossy().into_owned();
            }
        }
        for readable_path in &mut config.sandbox.allow_read {
            *readable_path = resolve_path(readable_path, directory);
        }
        let extension_paths =
            config.pi_extensions.iter_mut().filter(|extension| !is_builtin_extension(extension));
        for configured_path in config.runners.values_mut().chain(extension_paths) {
            *configured_path = resolve_path(configured_path, directory);
        }
        Ok(config)
    }
}

fn deserialize_duration<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    parse_duration(&value).map(Some).map_err(serde::de::Error::custom)
}

/// Returns the runner that `SA_RUNNER` names, or `None` if the variable is unset or blank.
pub fn read_runner_variable() -> Result<Option<RunnerName>, ConfigError> {
    let Some(name) = environment::get_text(environment::SA_RUNNER) else { return Ok(None) };
    name.parse().map(Some).map_err(|cause| ConfigError::InvalidRunnerVariable { cause })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(text: &str) -> Result<Config, ConfigError> {
        Config::parse_toml(text, Path::new("/etc/sa/config.toml"))
    }

    #[test]
    fn relative_paths_resolve_against_config_directory() {
        let text =
            "runners.pi = './pi'\nlaunchers = { a.command = ['./wrap'], b.command = ['ssh'] }";
        let config = parse_config(text).unwrap();
        assert_eq!(config.runners[&RunnerName::Pi], Path::new("/etc/sa/pi"));
        assert_eq!(config.launchers["a"].command, ["/etc/sa/wrap"]);
        assert_eq!(config.launchers["b"].command, ["ssh"]);
    }

    #[test]
    fn invalid_key_env_is_reported_by_line_without_its_value() {
        let error = parse_config("\nproviders.mine.key_env = 'sk-secret'").unwrap_err();
        let message = error.to_string();
        assert!(message.starts_with("/etc/sa/config.toml: line 2: key_env"), "{message}");
        assert!(!message.contains("sk-secret"), "{message}");
    }
}
