//! Keeps a saved conversation from being sent to another server because the environment has changed.

use std::collections::BTreeSet;

use sa_cli::Result;
use sa_config::Config;
use sa_runner::base_url::BaseUrl;
use sa_runner::runner::Runner;
use sa_store::{AgentRequest, Digest, Record};

use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;

/// Returns a digest of the base URLs of `model` and `fallback_models`, or `None` if one is unknown.
pub fn compute_base_url_digest(
    config: &Config,
    runner: &dyn Runner,
    model: Option<&str>,
    fallback_models: &[String],
) -> Option<Digest> {
    let mut models = vec![model];
    models.extend(fallback_models.iter().map(|model| Some(model.as_str())));

    let mut urls = BTreeSet::new();
    for model in models {
        urls.insert(match runner.find_base_url(config, model) {
            BaseUrl::Unknown => return None,
            BaseUrl::Default => String::new(),
            BaseUrl::Custom(url) => url,
        });
    }
    Some(Digest::from_parts(&Vec::from_iter(urls.iter().map(String::as_bytes))))
}

/// Rejects continuing the conversation of `record` if the models of its `agent` now have other base URLs, unless
/// `--model` is passed.
pub fn check_base_url(
    inputs: RunInputs,
    runner: &dyn Runner,
    record: &Record,
    agent: &AgentRequest,
) -> Result<()> {
    if inputs.options.model.is_some() || agent.base_url_digest.is_none() {
        return Ok(());
    }

    let model = agent.model.as_deref().or(record.model.as_deref());
    let config = &inputs.context.config;
    let current_digest = compute_base_url_digest(config, runner, model, &agent.fallback_models);
    if current_digest.is_none() || current_digest == agent.base_url_digest {
        return Ok(());
    }
    let model = model.unwrap_or("MODEL").to_owned();
    Err(ResolveError::BaseUrlChanged { run_id: record.id, model }.into())
}
