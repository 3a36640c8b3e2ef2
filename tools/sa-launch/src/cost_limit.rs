//! The errors of cost limits that both a launch and a supervisor report.

use sa_config::{Config, RunnerName};
use sa_prices::ModelIdentity;

#[derive(Debug, thiserror::Error)]
pub enum CostLimitError {
    #[error(
        "{runner} has no prices for {model}, so it cannot enforce the cost limit of this run, its pool, \
         an ancestor or the config; {hint}"
    )]
    ModelWithoutPrices { runner: RunnerName, model: String, hint: String },
    #[error(
        "the cost of the last 24 hours, ${cost:.4}, has reached the limit of ${limit}; \
         wait, or raise max_daily_cost in {}",
        format_config_path()
    )]
    DailyLimitReached { cost: f64, limit: f64 },
}

impl CostLimitError {
    pub fn new_missing_prices(
        runner: RunnerName,
        model: String,
        identity: Option<&ModelIdentity>,
    ) -> Self {
        let hint = match identity {
            Some(identity) => format!(
                "add the lines `{}`, `input = PRICE` and `output = PRICE` to {}, in US dollars per million tokens",
                identity.format_config_header(),
                format_config_path()
            ),
            None => "limit tokens instead".to_owned(),
        };
        Self::ModelWithoutPrices { runner, model, hint }
    }
}

/// Fails if `cost`, that of the last 24 hours, leaves nothing of `limit`.
pub fn check_daily_cost(cost: f64, limit: f64) -> Result<(), CostLimitError> {
    (cost < limit).ok_or(CostLimitError::DailyLimitReached { cost, limit })
}

fn format_config_path() -> String {
    Config::get_path().map_or("config.toml".into(), |path| path.display().to_string())
}
