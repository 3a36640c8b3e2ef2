//! Looks up a model in the table of the `genai-prices` crate. The first lookup of a process parses 780 kB of JSON.

use std::time::SystemTime;

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use sa_model::{PriceSchedule, PriceTier, Prices, TOKENS_PER_PRICE_UNIT};
use serde::{Deserialize, Serialize};

use crate::identity::ModelIdentity;
use crate::supplement::RecentModel;

/// The release of `genai-prices`.
pub const PRICE_TABLE_VERSION: &str = "0.2.1";
/// The month in which that release's prices were last verified. The crate does not expose it.
pub const PRICE_TABLE_DATE: &str = "2026-10";

/// With this provider id, the crate reads the model as `PROVIDER/ID` if it has that form, and otherwise infers
/// the provider from its name.
const GATEWAY_PROVIDER: &str = "litellm";
/// Above the start of every tier.
const MAX_INPUT_TOKENS: u64 = 1 << 22;
/// Prices are rounded to the inverse of this, so that floating-point error does not look like a tier.
const PRICE_RESOLUTION: f64 = 1e6;

#[derive(Serialize, Deserialize)]
pub struct TableEntry {
    pub prices: Option<PriceSchedule>,
    pub context_tokens: Option<usize>,
}

/// Returns the context size of `model`, and its prices at `time`.
pub fn find_table_entry(model: &ModelIdentity, time: SystemTime) -> Option<TableEntry> {
    let calculator = Calculator::bundled();
    let provider_ids = match calculator.find_provider(None, model.base_url.as_deref()) {
        Ok(Some(provider)) => vec![provider.id()],
        // A gateway bills the prices of the model's vendor.
        _ => vec![model.provider.as_str(), GATEWAY_PROVIDER],
    };

    for &provider_id in &provider_ids {
        let query = PriceQuery { provider_id, model_id: &model.id, time };
        if let Some(calculation) = query.calculate_price(&Usage::new()) {
            let context_tokens = find_context_tokens(&calculation);
            return Some(TableEntry { prices: query.compute_schedule(), context_tokens });
        }
    }

    let recent_model = RecentModel::find_by_id(&model.id)?;
    let has_vendor_prices =
        provider_ids.iter().any(|id| [recent_model.provider_id, GATEWAY_PROVIDER].contains(id));
    has_vendor_prices.then(|| TableEntry {
        prices: Some(recent_model.to_schedule()),
        context_tokens: Some(recent_model.context_tokens),
    })
}

/// The entry may belong to another provider, whose models the matched provider resells.
fn find_context_tokens(calculation: &PriceCalculation) -> Option<usize> {
    let calculator = Calculator::bundled();
    let matched_provider = calculator.find_provider(Some(&calculation.provider_id), None).ok()?;
    let providers = matched_provider.into_iter().chain(calculator.providers());
    let mut models = providers.flat_map(|provider| provider.models());
    let model = models.find(|model| model.id() == calculation.model_id)?;
    model.context_window()?.try_into().ok()
}

/// The crate exposes only the cost of a request, so prices are derived from the costs of sample requests.
struct PriceQuery<'a> {
    provider_id: &'a str,
    model_id: &'a str,
    time: SystemTime,
}

impl PriceQuery<'_> {
    fn compute_schedule(&self) -> Option<PriceSchedule> {
        let base = self.compute_prices(1)?;
        // A router such as `openrouter/auto` has an entry without prices.
        if base == Prices::default() && !self.model_id.ends_with("free") {
            return None;
        }

        let last_prices = self.compute_prices(MAX_INPUT_TOKENS)?;
        let mut tiers = Vec::new();
        let mut tier = PriceTier { min_input_tokens: 1, prices: base };
        while tier.prices != last_prices {
            tier = self.find_next_tier(tier)?;
            tiers.push(tier);
        }
        Some(PriceSchedule { base, tiers })
    }

    /// Finds by bisection the smallest input whose prices differ from those of `tier`.
    fn find_next_tier(&self, tier: PriceTier) -> Option<PriceTier> {
        let mut lower_bound = tier.min_input_tokens;
        let mut upper_bound = MAX_INPUT_TOKENS;
        while upper_bound - lower_bound > 1 {
            let input_tokens = lower_bound.midpoint(upper_bound);
            if self.compute_prices(input_tokens)? == tier.prices {
                lower_bound = input_tokens;
            } else {
                upper_bound = input_tokens;
            }
        }
        Some(PriceTier { min_input_tokens: upper_bound, prices: self.compute_prices(upper_bound)? })
    }

    /// Returns the prices of a request with `input_tokens`, cached ones included.
    fn compute_prices(&self, input_tokens: u64) -> Option<Prices> {
        let token_count = input_tokens as f64;
        let compute_cost = |key: UsageKey| {
            let usage = Usage::from([(UsageKey::INPUT_TOKENS, token_count), (key, token_count)]);
            Some(self.calculate_price(&usage)?.total_price)
        };
        let to_price = |cost: f64| {
            (cost / token_count * TOKENS_PER_PRICE_UNIT * PRICE_RESOLUTION).round()
                / PRICE_RESOLUTION
        };

        let request_fee = self.calculate_price(&Usage::new())?.total_price;
        let input_cost = compute_cost(UsageKey::INPUT_TOKENS)?;
        Some(Prices {
            input: to_price(input_cost - request_fee),
            output: to_price(compute_cost(UsageKey::OUTPUT_TOKENS)? - input_cost),
            cache_read: to_price(compute_cost(UsageKey::CACHE_READ_TOKENS)? - request_fee),
            cache_write: to_price(compute_cost(UsageKey::CACHE_WRITE_TOKENS)? - request_fee),
        })
    }

    fn calculate_price(&self, usage: &Usage) -> Option<PriceCalculation> {
        let request = PriceRequest::new(self.model_id, usage)
            .with_provider_id(self.provider_id)
            .with_timestamp(self.time);
        genai_prices::calculate(&request).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_entry(provider: &str, id: &str, base_url: Option<&str>) -> Option<TableEntry> {
        let model = ModelIdentity {
            provider: provider.into(),
            id: id.into(),
            base_url: base_url.map(String::from),
            has_api_key: true,
        };
        find_table_entry(&model, SystemTime::now())
    }

    #[test]
    fn version_constant_equals_version_in_manifest() {
        let requirement = format!(r#"genai-prices = "={PRICE_TABLE_VERSION}""#);
        assert!(include_str!("../Cargo.toml").contains(&requirement));
    }

    #[test]
    fn dated_model_has_prices_tiers_and_context_size() {
        let entry = find_entry("anthropic", "claude-sonnet-4-5-20250929", None).unwrap();
        let expected = PriceSchedule {
            base: Prices { input: 3.0, output: 15.0, cache_read: 0.3, cache_write: 3.75 },
            tiers: vec![PriceTier {
                min_input_tokens: 200_001,
                prices: Prices { input: 6.0, output: 22.5, cache_read: 0.6, cache_write: 7.5 },
            }],
        };
        assert_eq!(entry.prices, Some(expected));
        assert_eq!(entry.context_tokens, Some(200_000));
    }

    #[test]
    fn gateway_has_prices_of_vendor_unless_table_lists_its_url() {
        for id in ["claude-haiku-4-5", "anthropic/claude-haiku-4-5"] {
            let entry = find_entry("openai", id, Some("https://gateway.example/v1")).unwrap();
            assert_eq!(entry.prices.unwrap().base.output, 5.0);
        }
        assert!(find_entry("mine", "claude-haiku-4-5", Some("https://api.groq.com/v1")).is_none());
        assert!(find_entry("openai", "no-such-model", None).is_none());
    }

    #[test]
    fn recent_models_are_missing_from_table_and_priced_only_at_vendor_or_gateway() {
        for model in crate::supplement::RECENT_MODELS {
            let time = SystemTime::now();
            let query = PriceQuery { provider_id: model.provider_id, model_id: model.id, time };
            assert!(query.compute_schedule().is_none(), "the table has {}", model.id);
            assert!(find_entry("mine", model.id, Some("https://gateway.example")).is_some());
            assert!(find_entry("mine", model.id, Some("https://api.groq.com/v1")).is_none());
        }

        let gemini_url = "https://generativelanguage.googleapis.com/v1beta/openai";
        assert!(find_entry("gemini", "gemini-4-neon", Some(gemini_url)).is_some());
        let entry = find_entry("openai", "gpt-6.2-sol", Some("https://api.openai.com/v1"));
        assert_eq!(entry.unwrap().prices.unwrap().tiers[0].prices.output, 15.0);
    }

    #[test]
    fn every_model_has_few_tiers() {
        for provider in Calculator::bundled().providers() {
            for model in provider.models() {
                let query = PriceQuery {
                    provider_id: provider.id(),
                    model_id: model.id(),
                    time: SystemTime::now(),
                };
                let tier_count = query.compute_schedule().map_or(0, |prices| prices.tiers.len());
                assert!(tier_count <= 4, "{model:?} of {provider:?} has {tier_count} tiers");
            }
        }
    }
}
