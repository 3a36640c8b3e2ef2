//! Resolves an agent's model and its fallbacks to the exact names that its runner accepts.

use sa_cli::{Error, Result};
use sa_config::{RunnerName, ThinkingLevel, split_thinking_suffix};
use sa_model::PriceSchedule;
use sa_prices::{ModelIdentity, PriceCatalog};
use sa_runner::catalog::{CacheMode, ModelCatalogCache};
use sa_runner::model::{ModelQuery, ModelResolutionError, ResolvedModel};
use sa_runner::runner::Runner;
use sa_store::{AgentRequest, RunState};

use crate::cost_limit::{CostLimitError, check_daily_cost};
use crate::resolve::budget::BudgetReader;
use crate::resolve::cache::Cache;
use crate::resolve::client::find_parent_model;
use crate::resolve::context::LaunchContext;
use crate::resolve::inputs::RunInputs;
use crate::resolve::work::base_url::compute_base_url_digest;
use crate::resolve::work::types::WorkConstraints;

/// A child pi loads none of the user's extensions, one of which may define its parent's model.
const PARENT_MODEL_HINT: &str = "that is the parent's model, so pass another model, or have the user add \
                                 its extension to pi_extensions in sa's config";

enum ModelLookup {
    /// `name` is `None` if the runner's program chooses the model.
    Available {
        name: Option<String>,
    },
    Unavailable(ModelResolutionError),
}

struct AvailableModel {
    name: Option<String>,
    /// The level from a `MODEL:LEVEL` suffix.
    thinking: Option<ThinkingLevel>,
}

pub struct ModelResolver {
    catalog: ModelCatalogCache,
    /// The models that are known to have prices.
    priced_models: Cache<(RunnerName, Option<String>), ()>,
}

impl ModelResolver {
    pub fn new(context: &LaunchContext) -> Self {
        let cache_mode =
            if context.invocation.is_dry_run { CacheMode::ReadOnly } else { CacheMode::ReadWrite };
        Self {
            catalog: ModelCatalogCache::new(&context.store, cache_mode),
            priced_models: Cache::default(),
        }
    }

    /// Returns `agent` with its requested `model` and `fallback_models` replaced by those that are available.
    /// The first available one becomes `model`.
    pub fn resolve_models(
        &mut self,
        inputs: RunInputs,
        constraints: WorkConstraints,
        budgets: &mut BudgetReader,
        runner: &dyn Runner,
        agent: AgentRequest,
    ) -> Result<AgentRequest> {
        let context = inputs.context;
        let preferred_models = list_preferred_models(inputs, runner);
        let mut candidates = Vec::from_iter(preferred_models.iter().copied().map(Some));
        candidates.push(agent.model.as_deref());
        candidates.extend(agent.fallback_models.iter().map(|name| Some(name.as_str())));
        // A test on a mock model must not fall back to one that is billed.
        let is_mock =
            |name: &Option<&str>| name.is_some_and(|name| context.config.is_mock_model(name));
        if is_mock(&candidates[0]) {
            candidates.retain(is_mock);
        }

        let mut available_models = Vec::new();
        let mut lookup_errors = Vec::new();
        for (index, candidate) in candidates.into_iter().enumerate() {
            // The runner's own default model cannot be a fallback.
            if candidate.is_none() && !available_models.is_empty() {
                continue;
            }
            let candidate = candidate.map(|name| context.config.resolve_model_alias(name));
            let (requested_model, thinking) = candidate.map(split_thinking_suffix).unzip();
            let query = ModelQuery {
                config: &context.config,
                agent: &agent,
                requested_model,
                needs_prices: false,
                is_remote: constraints.is_remote,
            };
            let has_cost_limit = || {
                if context.config.max_daily_cost.to_dollars().is_some() {
                    return Ok(true);
                }
                let budgets = budgets.read_budgets(inputs, constraints.budget_scope)?;
                Ok(budgets.iter().any(|budget| budget.cost.is_some()))
            };
            match self.find_model(context, runner, query, has_cost_limit)? {
                ModelLookup::Available { name } => {
                    available_models.push(AvailableModel { name, thinking: thinking.flatten() });
                }
                ModelLookup::Unavailable(_) if index < preferred_models.len() => {
                    warn_about_preferred_model(inputs, runner, preferred_models[index]);
                }
                ModelLookup::Unavailable(error) => lookup_errors.push(error),
            }
        }

        if available_models.is_empty() {
            let error = Error::new_usage(lookup_errors.remove(0));
            if agent.model.is_some() && agent.model.as_deref() == find_parent_model(context) {
                return Err(error.with_hint(PARENT_MODEL_HINT));
            }
            return Err(error);
        }
        for error in lookup_errors {
            context.warn_once(format!("skipping a model: {error}"));
        }

        let first_model = available_models.remove(0);
        let thinking = inputs.options.thinking.or(first_model.thinking);
        let model = first_model.name;
        check_daily_limit_on_resume(inputs, runner, model.as_deref())?;
        let fallback_models =
            Vec::from_iter(available_models.into_iter().filter_map(|model| model.name));
        let base_url_digest =
            compute_base_url_digest(&context.config, runner, model.as_deref(), &fallback_models);
        Ok(AgentRequest {
            model,
            fallback_models,
            base_url_digest,
            thinking: thinking.map(|level| level.to_string()).or(agent.thinking),
            ..agent
        })
    }

    /// A model without prices is an error under a cost limit. Reading budgets and prices is slow, so each is
    /// done only if the previous step requires it.
    fn find_model(
        &mut self,
        context: &LaunchContext,
        runner: &dyn Runner,
        mut query: ModelQuery,
        has_cost_limit: impl FnOnce() -> Result<bool>,
    ) -> Result<ModelLookup> {
        let mut result = runner.resolve_model(&query, &mut self.catalog);
        if matches!(result, Ok(ResolvedModel { has_prices: false, .. })) && has_cost_limit()? {
            query.needs_prices = true;
            result = runner.resolve_model(&query, &mut self.catalog);
        }

        match result {
            Ok(ResolvedModel { name, has_prices: false }) if query.needs_prices => {
                self.priced_models.get_or_compute((runner.get_name(), name.clone()), || {
                    require_prices(context, runner, name.as_deref())
                })?;
                Ok(ModelLookup::Available { name })
            }
            Ok(model) => Ok(ModelLookup::Available { name: model.name }),
            Err(error) => Ok(ModelLookup::Unavailable(error)),
        }
    }
}

/// Returns the preferred models of the agent file that `runner` may have. `--model` replaces them.
fn list_preferred_models<'a>(inputs: RunInputs<'a>, runner: &dyn Runner) -> Vec<&'a str> {
    let mut models = Vec::new();
    if inputs.options.model.is_some() {
        return models;
    }
    for model in &inputs.defaults.definition.preferred_models {
        let is_alias = inputs.context.config.aliases.contains_key(model);
        match if is_alias { Some(model.as_str()) } else { runner.translate_model(model) } {
            Some(model) => models.push(model),
            None => warn_about_preferred_model(inputs, runner, model),
        }
    }
    models
}

fn warn_about_preferred_model(inputs: RunInputs, runner: &dyn Runner, model: &str) {
    inputs.context.warn_once(format!(
        "{}: skipping the model {model}, which {} does not have; an alias in the config can map it",
        inputs.defaults.definition.name,
        runner.get_name()
    ));
}

/// Accepts a default model that is unknown until the CLI has started, which the supervisor checks.
fn require_prices(context: &LaunchContext, runner: &dyn Runner, model: Option<&str>) -> Result<()> {
    let identity = runner.identify_model(&context.config, model);
    if let Some(identity) = &identity
        && find_prices(context, identity)?.is_some()
    {
        return Ok(());
    }

    let Some(model) = model.or(identity.as_ref().map(|identity| identity.id.as_str())) else {
        return Ok(());
    };
    let runner_name = runner.get_name();
    let error = CostLimitError::new_missing_prices(runner_name, model.into(), identity.as_ref());
    Err(Error::new_usage(error))
}

/// The supervisor checks `max_daily_cost` too, but a failure there would replace the answer of a completed run.
fn check_daily_limit_on_resume(
    inputs: RunInputs,
    runner: &dyn Runner,
    model: Option<&str>,
) -> Result<()> {
    let context = inputs.context;
    let Some(limit) = context.config.max_daily_cost.to_dollars() else { return Ok(()) };
    let Some(previous) = &inputs.defaults.previous else { return Ok(()) };
    if previous.record.state != RunState::Completed {
        return Ok(());
    }

    let daily_cost = context.store.get_daily_cost().read_total_cost()?;
    let Err(error) = check_daily_cost(daily_cost, limit) else { return Ok(()) };
    if let Some(identity) = runner.identify_model(&context.config, model)
        && find_prices(context, &identity)?.is_some_and(|prices| prices.is_free())
    {
        return Ok(());
    }
    Err(Error::new_usage(error))
}

fn find_prices(context: &LaunchContext, model: &ModelIdentity) -> Result<Option<PriceSchedule>> {
    let catalog = PriceCatalog::new(&context.config.providers, context.get_cache_store());
    catalog.find_prices(model).map_err(Error::new_usage)
}
