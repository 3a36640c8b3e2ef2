//! Checks that sa-native has a model and its key. It has no default model, and the key depends on the model.

use sa_config::{Config, RunnerName, read_runner_variable};
use sa_os::environment::{self, SA_MODEL};

use crate::check::{CheckError, CheckResult};

/// Returns the model that a launch without `--model` would use.
pub fn check_model(config: &Config) -> CheckResult {
    let model = find_configured_model(config);
    let model = model.as_deref().map(|model| config.resolve_model_alias(model));
    let source = match config.resolve_native_model(model) {
        Ok(resolved_model) => return Ok(resolved_model.to_string()),
        Err(error) => error,
    };

    let key_variables = config.providers.list_key_variables();
    let has_key = key_variables.iter().any(|name| environment::get_text(name).is_some());
    if model.is_none() && !has_key {
        return Err(CheckError::ModelAndKeyMissing { source, key_variables });
    }
    Err(source.into())
}

/// Returns `SA_MODEL`, or else the config's `model`. As in a launch, a model is ignored if the same source of
/// settings selects another runner.
pub fn find_configured_model(config: &Config) -> Option<String> {
    let allows_native = |runner| matches!(runner, None | Some(RunnerName::Native));
    if allows_native(read_runner_variable().unwrap_or_default())
        && let Some(model) = environment::get_text(SA_MODEL)
    {
        return Some(model);
    }
    if allows_native(config.runner) { config.model.clone() } else { None }
}
