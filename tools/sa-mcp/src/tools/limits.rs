//! Deserializes the limits of a call. Zero is rejected, because sa-launch would read it as "unlimited".

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::de::{Error, Unexpected};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub fn deserialize_dollars<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<f64>, D::Error> {
    let get_amount = |value: &Value| value.as_f64().filter(|&amount| amount > 0.0);
    deserialize_limit(deserializer, "a number of US dollars above 0", get_amount)
}

pub fn deserialize_seconds<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    let seconds = deserialize_count(deserializer)?;
    Ok(seconds.map(|seconds| Duration::from_secs(seconds.get().into())))
}

pub fn deserialize_count<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<NonZeroU32>, D::Error> {
    let get_count = |value: &Value| NonZeroU32::deserialize(value).ok();
    deserialize_limit(deserializer, "a whole number from 1 to 4294967295", get_count)
}

pub fn deserialize_tokens<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u64>, D::Error> {
    let get_count = |value: &Value| NonZeroU64::deserialize(value).ok().map(u64::from);
    deserialize_limit(deserializer, "a whole number above 0", get_count)
}

fn deserialize_limit<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    get_limit: impl FnOnce(&Value) -> Option<T>,
) -> Result<Option<T>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    match get_limit(&value) {
        Some(limit) => Ok(Some(limit)),
        None => Err(Error::invalid_value(Unexpected::Other(&value.to_string()), &expected)),
    }
}
