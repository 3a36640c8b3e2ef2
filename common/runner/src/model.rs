//! The query, result and errors of resolving a model name at launch.

use std::io;
use std::path::PathBuf;

use sa_config::{Config, MockFileError, RunnerName};
use sa_model::ProviderError;
use sa_store::AgentRequest;

pub struct ModelQuery<'a> {
    pub config: &'a Config,
    pub agent: &'a AgentRequest,
    /// `None` selects the runner's default.
    pub requested_model: Option<&'a str>,
    /// If false, [`ResolvedModel::has_prices`] may be false for a model that has prices, which avoids a lookup.
    pub needs_prices: bool,
    /// Whether the CLI runs on another host, to which the credentials of this host do not apply.
    pub is_remote: bool,
}

#[derive(Debug, PartialEq)]
pub struct ResolvedModel {
    /// The exact name to start the CLI with. `None` selects the CLI's default.
    pub name: Option<String>,
    /// Whether the runner can report the model's cost.
    pub has_prices: bool,
}

impl ResolvedModel {
    /// Returns the requested model of `query` without any check.
    pub(crate) fn from_query(query: &ModelQuery) -> Self {
        Self { name: query.requested_model.map(String::from), has_prices: false }
    }
}

/// The reason why a model is not available.
#[derive(Debug, thiserror::Error)]
pub enum ModelResolutionError {
    #[error(transparent)]
    Provider(#[from] ProviderError),
    #[error(transparent)]
    MockFile(#[from] MockFileError),
    #[error("model {model} takes no images; choose another with -m")]
    ImagesUnsupported { model: String },
    #[error("cannot start {}: {source}", program.display())]
    Spawn { program: PathBuf, source: io::Error },
    #[error("{runner} did not list its models: it {exit_summary}; run sa-agents doctor")]
    ListingFailed { runner: RunnerName, exit_summary: String },
    #[error("{runner} has no credentials for any model; run sa-agents doctor")]
    NoModels { runner: RunnerName },
    #[error(transparent)]
    InvalidPattern(#[from] globset::Error),
    #[error("{runner} has no model '{model}' with credentials; see {runner} --list-models")]
    UnknownModel { runner: RunnerName, model: String },
    #[error(
        "model '{model}' matches {match_count} models of {runner}, such as {}; \
         name one, or add an alias to the config",
        examples.join(", ")
    )]
    AmbiguousModel { runner: RunnerName, model: String, match_count: usize, examples: Vec<String> },
}
