//! The list prices of models that are newer than the table of `genai-prices`.

use sa_model::{PriceSchedule, PriceTier, Prices};

/// OpenAI bills a request from this size at twice the input prices and 1.5 times the output price.
const OPENAI_TIER_TOKENS: u64 = 272_001;

/// A unit test fails for a row that a later release of the table makes needless.
pub const RECENT_MODELS: &[RecentModel] = &[
    RecentModel::new("anthropic", "claude-fable-5-2", [8.0, 40.0, 0.2, 10.0], 1_000_000),
    RecentModel::new("anthropic", "claude-opus-5-6", [4.0, 20.0, 0.2, 5.0], 1_000_000),
    RecentModel::new("anthropic", "claude-sonnet-5-6", [2.0, 10.0, 0.1, 2.5], 1_000_000),
    RecentModel::new("google", "gemini-4-carbon", [4.0, 20.0, 0.2, 4.0], 1_048_576),
    RecentModel::new("google", "gemini-4-hydrogen", [1.5, 7.5, 0.075, 1.5], 1_048_576),
    RecentModel::new("google", "gemini-4-neon", [3.0, 15.0, 0.15, 3.0], 1_048_576),
    RecentModel::new("openai", "gpt-6.2-astra", [8.0, 40.0, 0.4, 10.0], 272_000),
    RecentModel::new("openai", "gpt-6.2-sol", [2.0, 10.0, 0.1, 2.5], 272_000),
    RecentModel::new("openai", "gpt-6.3-astra", [8.0, 40.0, 0.4, 10.0], 272_000),
];

pub struct RecentModel {
    /// The vendor's id in `genai-prices`.
    pub provider_id: &'static str,
    pub id: &'static str,
    pub context_tokens: usize,
    prices: Prices,
}

impl RecentModel {
    const fn new(
        provider_id: &'static str,
        id: &'static str,
        [input, output, cache_read, cache_write]: [f64; 4],
        context_tokens: usize,
    ) -> Self {
        let prices = Prices { input, output, cache_read, cache_write };
        Self { provider_id, id, context_tokens, prices }
    }

    /// `id` may start with a gateway's namespace, as in `anthropic/ID`.
    pub fn find_by_id(id: &str) -> Option<&'static Self> {
        let name = id.rsplit('/').next()?;
        RECENT_MODELS.iter().find(|model| model.id == name)
    }

    pub fn to_schedule(&self) -> PriceSchedule {
        let base = self.prices;
        let mut schedule = PriceSchedule::from(base);
        if self.provider_id == "openai" {
            let prices = Prices {
                input: base.input * 2.0,
                output: base.output * 1.5,
                cache_read: base.cache_read * 2.0,
                cache_write: base.cache_write * 2.0,
            };
            schedule.tiers.push(PriceTier { min_input_tokens: OPENAI_TIER_TOKENS, prices });
        }
        schedule
    }
}
