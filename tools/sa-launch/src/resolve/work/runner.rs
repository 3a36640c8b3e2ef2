//! Selects the runner of a new agent, and the model that was configured for that runner.

use std::path::PathBuf;

use sa_cli::{Error, Result};
use sa_config::{AgentRunner, Config, RunnerName, read_runner_variable};
use sa_os::environment;
use sa_runner::version_check::{DefaultRunner, detect_default_runner};
use sa_store::Record;

use crate::resolve::cache::Cache;
use crate::resolve::client::find_parent_model;
use crate::resolve::inputs::RunInputs;
use crate::resolve::work::fork::ConversationSource;

/// The model name that defers to the next layer.
const INHERIT_MODEL: &str = "inherit";

/// The runner and model that one source of settings specifies.
struct SettingsLayer {
    runner: Option<RunnerName>,
    model: Option<String>,
}

impl SettingsLayer {
    fn from_record(record: &Record) -> Self {
        Self { runner: record.runner.parse().ok(), model: record.model.clone() }
    }
}

pub struct RunnerSelection {
    pub runner_name: RunnerName,
    /// `None` selects the runner's default model.
    pub model: Option<String>,
}

#[derive(Default)]
pub struct RunnerSelector {
    detected_runner: Option<DefaultRunner>,
    programs: Cache<RunnerName, PathBuf>,
}

impl RunnerSelector {
    pub fn select_runner(
        &mut self,
        inputs: RunInputs,
        fork_source: Option<&ConversationSource>,
    ) -> Result<RunnerSelection> {
        let context = inputs.context;
        let layers = list_layers(inputs, fork_source)?;
        if let Some(model) = find_mock_model(inputs, &layers) {
            return Ok(RunnerSelection { runner_name: RunnerName::Native, model: Some(model) });
        }
        if let Some(runner_name) = layers.iter().find_map(|layer| layer.runner) {
            return Ok(RunnerSelection { runner_name, model: select_model(layers, runner_name) });
        }

        let detected_runner = self.detected_runner.get_or_insert_with(|| {
            detect_default_runner(&context.config, context.get_cache_store())
        });
        let runner_name = detected_runner.name;
        for error in &detected_runner.version_errors {
            context.warn_once(format!("using the runner {runner_name}, because {error}"));
        }
        let model = select_model(layers, runner_name);
        // Without a model, the native runner's own error already reports this.
        if runner_name == RunnerName::Native
            && model.is_some()
            && detected_runner.version_errors.is_empty()
        {
            context
                .warn_once("none of pi, claude and codex is on PATH, so the native runner is used");
        }
        Ok(RunnerSelection { runner_name, model })
    }

    pub fn find_program(&mut self, config: &Config, runner_name: RunnerName) -> Result<PathBuf> {
        self.programs.get_or_compute(runner_name, || {
            config.find_runner_program(runner_name).map_err(Error::new_usage)
        })
    }
}

/// Returns the layers in order of precedence, highest first.
fn list_layers(
    inputs: RunInputs,
    fork_source: Option<&ConversationSource>,
) -> Result<Vec<SettingsLayer>> {
    let RunInputs { context, options, defaults, .. } = inputs;
    let definition_runner = match defaults.definition.runner {
        Some(AgentRunner::Named(runner_name)) => Some(runner_name),
        _ => None,
    };

    let mut layers = vec![
        SettingsLayer { runner: options.runner, model: options.model.clone() },
        SettingsLayer { runner: definition_runner, model: defaults.definition.model.clone() },
    ];
    match fork_source {
        Some(ConversationSource::Run { record, .. }) => {
            layers.push(SettingsLayer::from_record(record));
        }
        Some(ConversationSource::PiSession(_)) => {
            layers.push(SettingsLayer { runner: Some(RunnerName::Pi), model: None });
        }
        Some(ConversationSource::File(_)) | None => {}
    }
    // A model that the call or the agent file names may be one of the default runner, so pi is not implied.
    if let Some(model) = find_parent_model(context)
        && !layers.iter().any(|layer| layer.model.as_deref().is_some_and(is_model_name))
    {
        layers.push(SettingsLayer { runner: Some(RunnerName::Pi), model: Some(model.into()) });
    }
    layers.extend(context.find_calling_agent().map(SettingsLayer::from_record));
    layers.push(SettingsLayer {
        runner: read_runner_variable().map_err(Error::new_usage)?,
        model: environment::get_text(environment::SA_MODEL),
    });
    layers
        .push(SettingsLayer { runner: context.config.runner, model: context.config.model.clone() });
    Ok(layers)
}

/// Returns the selected model if it is a mock, which runs on the native runner whatever runner is set. A mock in
/// `SA_MODEL` also replaces the real model of an agent file, so that testing a pipeline bills only for `--model`.
fn find_mock_model(inputs: RunInputs, layers: &[SettingsLayer]) -> Option<String> {
    let config = &inputs.context.config;
    let is_explicit = |model: &&String| is_model_name(model);
    let first_model = layers.iter().filter_map(|layer| layer.model.as_ref()).find(is_explicit)?;
    if config.is_mock_model(first_model) {
        return Some(first_model.clone());
    }

    let mock_model =
        environment::get_text(environment::SA_MODEL).filter(|model| config.is_mock_model(model))?;
    if let Some(model) = inputs.options.model.as_ref().filter(is_explicit) {
        inputs.context.warn_once(format!(
            "the model {model} overrides SA_MODEL={mock_model}, so its requests are real"
        ));
        return None;
    }
    Some(mock_model)
}

fn is_model_name(model: &str) -> bool {
    !model.eq_ignore_ascii_case(INHERIT_MODEL)
}

/// Skips the layers that name a different runner, because model names are specific to a runner.
fn select_model(layers: Vec<SettingsLayer>, runner_name: RunnerName) -> Option<String> {
    for layer in layers {
        if layer.runner.is_none_or(|layer_runner| layer_runner == runner_name)
            && let Some(model) = layer.model
            && is_model_name(&model)
        {
            return Some(model);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn select_model_skips_inherit_and_other_runners() {
        let layers = vec![
            SettingsLayer { runner: None, model: Some("Inherit".into()) },
            SettingsLayer { runner: Some(RunnerName::Codex), model: Some("for-codex".into()) },
            SettingsLayer { runner: Some(RunnerName::Pi), model: None },
            SettingsLayer { runner: None, model: Some("for-any".into()) },
        ];
        assert_eq!(select_model(layers, RunnerName::Pi).as_deref(), Some("for-any"));
    }
}
