//! Combines the sources of prices in order of precedence, and caches table lookups in the store.

use std::convert::Infallible;
use std::time::SystemTime;

use sa_model::{ModelProviders, NativeModel, PriceSchedule, ProviderError};
use sa_store::{Digest, Store};
use serde::{Deserialize, Serialize};

use crate::identity::ModelIdentity;
use crate::table::{PRICE_TABLE_VERSION, TableEntry, find_table_entry};

/// Some prices depend on the date or on the time of day, so a cached lookup is valid within one such period.
const CACHE_PERIOD_SECONDS: u64 = 1800;

#[derive(Serialize, Deserialize)]
struct CachedLookup {
    period_index: u64,
    entry: Option<TableEntry>,
}

/// The prices of all models.
pub struct PriceCatalog<'a> {
    providers: &'a ModelProviders,
    cache_store: Option<&'a Store>,
}

impl<'a> PriceCatalog<'a> {
    /// Lookups are cached in `cache_store`, if that store exists.
    pub fn new(providers: &'a ModelProviders, cache_store: Option<&'a Store>) -> Self {
        Self { providers, cache_store }
    }

    /// Returns the prices that config.toml sets for `model`.
    pub fn find_configured_prices(
        &self,
        model: &ModelIdentity,
    ) -> Result<Option<PriceSchedule>, ProviderError> {
        self.providers.find_configured_prices(&model.provider, &model.id)
    }

    /// Returns the configured prices of `model`, else zero if it is local, else those in the table.
    pub fn find_prices(
        &self,
        model: &ModelIdentity,
    ) -> Result<Option<PriceSchedule>, ProviderError> {
        if let Some(prices) = self.find_configured_prices(model)? {
            return Ok(Some(prices));
        }
        if model.is_local() {
            return Ok(Some(PriceSchedule::default()));
        }
        Ok(self.find_entry(model).and_then(|entry| entry.prices))
    }

    /// Sets the prices and the context size of `model`, where config.toml does not.
    pub fn complete_native_model(&self, model: &mut NativeModel) {
        let identity = ModelIdentity::from_native_model(model);
        // The context size of a local model is a setting of its server.
        if identity.is_local() {
            model.prices.get_or_insert_default();
            return;
        }

        let has_context = model.has_configured_context;
        if has_context && model.prices.is_some() {
            return;
        }
        let Some(entry) = self.find_entry(&identity) else { return };
        if model.prices.is_none() {
            model.prices = entry.prices;
        }
        if !has_context && let Some(context_tokens) = entry.context_tokens {
            model.context_tokens = context_tokens;
        }
    }

    fn find_entry(&self, model: &ModelIdentity) -> Option<TableEntry> {
        let now = SystemTime::now();
        let Some(store) = self.cache_store.filter(|store| store.is_initialized()) else {
            return find_table_entry(model, now);
        };

        let base_url = model.base_url.as_deref().unwrap_or_default();
        let key_parts = ["prices", PRICE_TABLE_VERSION, &model.provider, &model.id, base_url];
        let key = Digest::from_parts(&key_parts.map(str::as_bytes));
        let unix_time = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let period_index = unix_time.as_secs() / CACHE_PERIOD_SECONDS;

        let is_current = |lookup: &CachedLookup| lookup.period_index == period_index;
        let Ok(lookup) =
            store.get_cache().read_or_compute::<_, Infallible>(key, is_current, || {
                Ok(CachedLookup { period_index, entry: find_table_entry(model, now) })
            });
        lookup.entry
    }
}
