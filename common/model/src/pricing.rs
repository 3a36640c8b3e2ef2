//! Per-token prices, and the cost that they give a request.

use serde::{Deserialize, Serialize};

use crate::usage::Usage;

/// The number of tokens that a price applies to.
pub const TOKENS_PER_PRICE_UNIT: f64 = 1e6;
/// The default `cache_write` price, as a multiple of the `input` price.
const CACHE_WRITE_PRICE_FACTOR: f64 = 1.25;

/// US dollars per million tokens, for each count of [`Usage`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Prices {
    /// Returns the cost of the token counts in `usage`, in US dollars.
    fn compute_cost(&self, usage: Usage) -> f64 {
        let scaled_cost = usage.input as f64 * self.input
            + usage.output as f64 * self.output
            + usage.cache_read as f64 * self.cache_read
            + usage.cache_write as f64 * self.cache_write;
        scaled_cost / TOKENS_PER_PRICE_UNIT
    }
}

/// The prices of a model, which may depend on the size of a request. The default is free.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PriceSchedule {
    pub base: Prices,
    /// In ascending order.
    pub tiers: Vec<PriceTier>,
}

/// The prices of all tokens of a request that has at least `min_input_tokens`, cached ones included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PriceTier {
    pub min_input_tokens: u64,
    pub prices: Prices,
}

impl PriceSchedule {
    /// Returns the cost of the request that has `usage`, in US dollars.
    pub fn compute_cost(&self, usage: Usage) -> f64 {
        let input_tokens = Usage { output: 0, ..usage }.count_limited_tokens();
        let tier = self.tiers.iter().rfind(|tier| tier.min_input_tokens <= input_tokens);
        tier.map_or(self.base, |tier| tier.prices).compute_cost(usage)
    }

    pub fn is_free(&self) -> bool {
        *self == Self::default()
    }
}

impl From<Prices> for PriceSchedule {
    fn from(base: Prices) -> Self {
        Self { base, tiers: Vec::new() }
    }
}

/// Why the prices that config.toml sets for a model are invalid.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum PriceError {
    #[error("price {price} is negative or not finite; set it to 0 or more")]
    OutOfRange { price: f64 },
    #[error("the prices are incomplete; set both input and output")]
    Incomplete,
}

/// Prices as configured, before validation and defaults.
pub(crate) struct PartialPrices {
    pub input: Option<f64>,
    pub output: Option<f64>,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl PartialPrices {
    /// Returns `None` if no price is set.
    pub fn into_prices(self) -> Result<Option<Prices>, PriceError> {
        let prices = [self.input, self.output, self.cache_read, self.cache_write];
        if prices.iter().all(Option::is_none) {
            return Ok(None);
        }

        for price in prices.into_iter().flatten() {
            if !price.is_finite() || price < 0.0 {
                return Err(PriceError::OutOfRange { price });
            }
        }

        // The default cache prices overestimate, so that a cost limit is still enforced.
        let input = self.input.ok_or(PriceError::Incomplete)?;
        Ok(Some(Prices {
            input,
            output: self.output.ok_or(PriceError::Incomplete)?,
            cache_read: self.cache_read.unwrap_or(input),
            cache_write: self.cache_write.unwrap_or(input * CACHE_WRITE_PRICE_FACTOR),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compute_cost_applies_each_price_to_its_count() {
        let prices = Prices { input: 1.0, output: 20.0, cache_read: 300.0, cache_write: 4000.0 };
        let usage = Usage { input: 4, output: 3, cache_read: 2, cache_write: 1, cost: None };
        assert_eq!(prices.compute_cost(usage), 0.004664);
    }

    #[test]
    fn tier_applies_to_whole_request_from_its_first_input_token() {
        let prices = Prices { output: 2e6, ..Prices::default() };
        let schedule = PriceSchedule {
            base: Prices { output: 1e6, ..Prices::default() },
            tiers: vec![PriceTier { min_input_tokens: 10, prices }],
        };
        let usage = Usage { input: 5, output: 3, cache_read: 4, ..Usage::default() };
        assert_eq!(schedule.compute_cost(usage), 3.0);
        assert_eq!(schedule.compute_cost(Usage { cache_write: 1, ..usage }), 6.0);
    }

    #[test]
    fn into_prices_rejects_negative_and_infinite_prices() {
        for price in [-1.0, f64::INFINITY] {
            let prices = PartialPrices {
                input: Some(1.0),
                output: Some(1.0),
                cache_read: Some(price),
                cache_write: None,
            };
            assert_eq!(prices.into_prices(), Err(PriceError::OutOfRange { price }));
        }
    }
}
