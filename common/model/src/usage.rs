//! Token counts and cost of model requests.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

/// The usage of one or more requests. Each token is counted in exactly one field.
///
/// The field names and their order are part of the store format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Input tokens that were neither read from nor written to the prompt cache.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// US dollars for the requests that have prices. `None` if no request has any.
    pub cost: Option<f64>,
}

impl Usage {
    /// Returns `input + output`, which reports display.
    pub fn count_uncached_tokens(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// Returns the sum of all four counts, which token limits apply to.
    pub fn count_limited_tokens(&self) -> u64 {
        self.input
            .saturating_add(self.output)
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write)
    }

    /// Returns the size of the context after the single reply that has this usage.
    pub fn count_context_tokens(&self) -> u64 {
        self.count_limited_tokens()
    }

    /// Returns whether there are no tokens and no cost.
    pub fn is_zero(&self) -> bool {
        self.count_limited_tokens() == 0 && self.cost.unwrap_or_default() == 0.0
    }

    /// Subtracts `other` from each field, clamping at zero. An unknown `cost` stays unknown.
    pub fn saturating_sub(self, other: Self) -> Self {
        let other_cost = other.cost.unwrap_or_default();
        Self {
            input: self.input.saturating_sub(other.input),
            output: self.output.saturating_sub(other.output),
            cache_read: self.cache_read.saturating_sub(other.cache_read),
            cache_write: self.cache_write.saturating_sub(other.cache_write),
            cost: self.cost.map(|cost| (cost - other_cost).max(0.0)),
        }
    }

    /// Serializes every field except `cost`, for `#[serde(serialize_with)]` in session files.
    pub fn serialize_token_counts<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Usage", 4)?;
        fields.serialize_field("input", &self.input)?;
        fields.serialize_field("output", &self.output)?;
        fields.serialize_field("cache_read", &self.cache_read)?;
        fields.serialize_field("cache_write", &self.cache_write)?;
        fields.end()
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let cost = match (self.cost, other.cost) {
            (Some(left), Some(right)) => Some(left + right),
            (left, right) => left.or(right),
        };
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            cost,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRICED: Usage =
        Usage { input: 1, output: 20, cache_read: 300, cache_write: 4000, cost: Some(0.5) };
    const UNPRICED: Usage = Usage { cost: None, ..PRICED };

    #[test]
    fn only_limited_count_includes_cached_tokens() {
        assert_eq!(PRICED.count_uncached_tokens(), 21);
        assert_eq!(PRICED.count_limited_tokens(), 4321);
    }

    #[test]
    fn sum_has_no_cost_only_when_no_operand_has_one() {
        assert_eq!((UNPRICED + UNPRICED).cost, None);
        assert_eq!([UNPRICED, PRICED, UNPRICED, PRICED].into_iter().sum::<Usage>().cost, Some(1.0));
    }

    #[test]
    fn subtraction_clamps_at_zero() {
        let expected = Usage { cost: Some(0.0), ..Usage::default() };
        assert_eq!(PRICED.saturating_sub(PRICED + PRICED), expected);
        assert_eq!(UNPRICED.saturating_sub(PRICED), Usage::default());
    }

    #[test]
    fn serialization_keeps_stored_field_names_and_order() {
        let counts = r#""input":1,"output":20,"cache_read":300,"cache_write":4000"#;
        assert_eq!(
            serde_json::to_string(&UNPRICED).unwrap(),
            format!(r#"{{{counts},"cost":null}}"#)
        );

        let without_cost = PRICED.serialize_token_counts(serde_json::value::Serializer).unwrap();
        assert_eq!(without_cost.to_string(), format!("{{{counts}}}"));
        assert_eq!(serde_json::from_value::<Usage>(without_cost).unwrap(), UNPRICED);
    }
}
