//! Prices the usage of one agent process, and enforces `max_daily_cost` on it.

use sa_config::Config;
use sa_model::Usage;
use sa_prices::PriceCatalog;
use sa_runner::pricing::{CostReporting, CostSource};
use sa_runner::runner::Runner;
use sa_store::Store;

use crate::cost_limit::{CostLimitError, check_daily_cost};
use crate::supervisor::error::{AttemptError, AttemptResult, LaunchError};

pub struct CostTracker {
    runner: &'static dyn Runner,
    store: Store,
    /// Read when the process starts, so that a change of a price or a limit reaches queued runs.
    config: Config,
    model: Option<String>,
    source: CostSource,
    has_budget_cost_limit: bool,
}

impl CostTracker {
    /// `has_budget_cost_limit` is whether the run, an ancestor or one of their pools has a cost limit.
    pub fn new(
        runner: &'static dyn Runner,
        store: Store,
        model: Option<&str>,
        has_budget_cost_limit: bool,
    ) -> AttemptResult<Self> {
        Ok(Self {
            runner,
            store,
            config: Config::load_file().map_err(LaunchError::Config)?,
            model: model.map(String::from),
            source: CostSource::default(),
            has_budget_cost_limit,
        })
    }

    pub fn has_cost_limit(&self) -> bool {
        self.has_budget_cost_limit || self.config.max_daily_cost.to_dollars().is_some()
    }

    /// Selects the prices for `model`, which the runner has reported.
    pub fn select_model(&mut self, model: &str) -> AttemptResult<()> {
        self.model = Some(model.to_owned());
        if let Some(identity) = self.runner.identify_model(&self.config, Some(model)) {
            let reporting = self.runner.get_cost_reporting(model);
            self.source = CostSource::from_model(identity, reporting, &self.create_catalog())
                .map_err(LaunchError::Prices)?;
        }
        Ok(())
    }

    /// Returns `usage` with its cost.
    pub fn price_usage(&mut self, usage: Usage) -> AttemptResult<Usage> {
        let catalog = PriceCatalog::new(&self.config.providers, Some(&self.store));
        Ok(self.source.price_usage(usage, &catalog).map_err(LaunchError::Prices)?)
    }

    /// Fails if a cost limit applies and no cost will be reported for `reply_usage`, that of a successful reply.
    pub fn check_reply_cost(&self, reply_usage: Usage) -> AttemptResult<()> {
        let model = self.model.as_deref().unwrap_or_default();
        if reply_usage.cost.is_some()
            || self.runner.get_cost_reporting(model) == CostReporting::Separate
        {
            return Ok(());
        }
        self.handle_missing_prices()
    }

    /// Fails if a cost limit applies and sa has no prices that replace those that the runner lacks.
    pub fn handle_missing_prices(&self) -> AttemptResult<()> {
        if !self.has_cost_limit() || matches!(self.source, CostSource::Prices(_)) {
            return Ok(());
        }
        let identity = self.runner.identify_model(&self.config, self.model.as_deref());
        Err(AttemptError::CostLimit(CostLimitError::new_missing_prices(
            self.runner.get_name(),
            self.model.clone().unwrap_or_default(),
            identity.as_ref(),
        )))
    }

    /// Fails if the store has reached `max_daily_cost`, unless the model is free.
    pub fn check_daily_limit(&self) -> AttemptResult<()> {
        let Some(limit) = self.config.max_daily_cost.to_dollars() else { return Ok(()) };
        match check_daily_cost(self.store.get_daily_cost().read_total_cost()?, limit) {
            Err(error) if !self.is_model_free() => Err(AttemptError::CostLimit(error)),
            _ => Ok(()),
        }
    }

    fn is_model_free(&self) -> bool {
        let Some(identity) = self.runner.identify_model(&self.config, self.model.as_deref()) else {
            return false;
        };
        matches!(self.create_catalog().find_prices(&identity), Ok(Some(prices)) if prices.is_free())
    }

    fn create_catalog(&self) -> PriceCatalog<'_> {
        PriceCatalog::new(&self.config.providers, Some(&self.store))
    }
}
