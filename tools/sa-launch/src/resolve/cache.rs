//! Memoizes a lookup that is expensive and repeats for every item of a batch.

use std::collections::HashMap;
use std::hash::Hash;

use sa_cli::Result;

pub struct Cache<K, V> {
    values: HashMap<K, V>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { values: HashMap::new() }
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub fn list_values(&self) -> impl Iterator<Item = &V> {
        self.values.values()
    }

    /// Returns the value for `key`, calling `compute_value` on the first use. Errors are not cached.
    pub fn get_or_compute(
        &mut self,
        key: K,
        compute_value: impl FnOnce() -> Result<V>,
    ) -> Result<V> {
        if let Some(value) = self.values.get(&key) {
            return Ok(value.clone());
        }
        let value = compute_value()?;
        self.values.insert(key, value.clone());
        Ok(value)
    }
}
