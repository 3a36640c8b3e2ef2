//! Gives a cost to the usage that a runner reports.

use sa_model::{PriceSchedule, ProviderError, Usage};
use sa_prices::{ModelIdentity, PriceCatalog};

/// How a CLI reports the cost of a model.
#[derive(Clone, Copy, PartialEq)]
pub enum CostReporting {
    /// It applies sa's prices itself, after the cost that the provider reports.
    Final,
    /// It has its own prices, and reports the cost separately from the tokens.
    Separate,
    /// It reports the cost of a reply with its tokens, or has no prices.
    PerReply,
}

/// The source of the cost for the model of an agent process.
#[derive(Default)]
pub enum CostSource {
    #[default]
    Runner,
    /// The runner, until it reports tokens without a cost. Only then is the slow lookup made.
    Undetermined(ModelIdentity),
    Prices(PriceSchedule),
    /// Neither the runner nor sa has prices.
    Missing,
}

impl CostSource {
    /// Prices in config.toml take precedence over those of the CLI, and those over the built-in ones.
    pub fn from_model(
        model: ModelIdentity,
        reporting: CostReporting,
        catalog: &PriceCatalog,
    ) -> Result<Self, ProviderError> {
        Ok(match (reporting, catalog.find_configured_prices(&model)?) {
            (CostReporting::Final, _) | (CostReporting::Separate, None) => Self::Runner,
            (_, Some(prices)) => Self::Prices(prices),
            (CostReporting::PerReply, None) => Self::Undetermined(model),
        })
    }

    /// Returns `usage` with the cost from this source.
    pub fn price_usage(
        &mut self,
        mut usage: Usage,
        catalog: &PriceCatalog,
    ) -> Result<Usage, ProviderError> {
        if let Self::Undetermined(model) = self
            && usage.cost.is_none()
            && !usage.is_zero()
        {
            *self = catalog.find_prices(model)?.map_or(Self::Missing, Self::Prices);
        }
        if let Self::Prices(prices) = self {
            usage.cost = Some(prices.compute_cost(usage));
        }
        Ok(usage)
    }
}
