//! The models that a CLI has credentials for, and their cache. Listing them takes as long as a short run.

use std::collections::HashMap;

use globset::GlobBuilder;
use sa_config::RunnerName;
use sa_store::{Digest, Store};
use serde::{Deserialize, Serialize};

use crate::model::{ModelResolutionError, ResolvedModel};

const MAX_EXAMPLE_COUNT: usize = 5;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ModelCatalog {
    #[serde(rename = "default")]
    pub default_model: Option<String>,
    pub models: Vec<CatalogModel>,
}

/// Stored as `[name, has_prices]`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "(String, bool)")]
pub(crate) struct CatalogModel {
    /// `provider/id`.
    pub name: String,
    pub has_prices: bool,
}

impl From<CatalogModel> for (String, bool) {
    fn from(model: CatalogModel) -> Self {
        (model.name, model.has_prices)
    }
}

impl ModelCatalog {
    /// Returns the only model that `requested_model` matches: as `provider/id`, else as an id, else as a
    /// case-insensitive glob for any part of the name. `runner` is named in errors.
    pub fn find_model(
        &self,
        runner: RunnerName,
        requested_model: Option<&str>,
    ) -> Result<ResolvedModel, ModelResolutionError> {
        let query = match requested_model.or(self.default_model.as_deref()) {
            Some(query) if !self.models.is_empty() => query,
            _ => return Err(ModelResolutionError::NoModels { runner }),
        };
        let glob = format!("*{query}*").replace("**", "*");
        let matcher = GlobBuilder::new(&glob).case_insensitive(true).build()?.compile_matcher();

        let mut matches = self.filter_models(|name| name == query);
        if matches.is_empty() {
            matches =
                self.filter_models(|name| name.split_once('/').is_some_and(|(_, id)| id == query));
        }
        if matches.is_empty() {
            matches = self.filter_models(|name| matcher.is_match(name));
        }

        match matches.as_slice() {
            [model] => {
                Ok(ResolvedModel { name: Some(model.name.clone()), has_prices: model.has_prices })
            }
            [] => Err(ModelResolutionError::UnknownModel { runner, model: query.into() }),
            _ => {
                let examples = matches.iter().take(MAX_EXAMPLE_COUNT);
                Err(ModelResolutionError::AmbiguousModel {
                    runner,
                    model: query.into(),
                    match_count: matches.len(),
                    examples: examples.map(|model| model.name.clone()).collect(),
                })
            }
        }
    }

    fn filter_models(&self, predicate: impl Fn(&str) -> bool) -> Vec<&CatalogModel> {
        self.models.iter().filter(|model| predicate(&model.name)).collect()
    }
}

/// Whether a launch may save a catalog in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheMode {
    /// For `--dry-run`.
    ReadOnly,
    ReadWrite,
}

/// The catalogs that CLIs have reported, in memory and in the store.
pub struct ModelCatalogCache {
    store: Store,
    mode: CacheMode,
    /// The catalogs that this process has loaded. Loading one again would give the same result.
    loaded_catalogs: HashMap<Digest, ModelCatalog>,
}

impl ModelCatalogCache {
    /// The cache is read-only if `store` does not exist yet, because a rejected launch must not create it.
    pub fn new(store: &Store, mode: CacheMode) -> Self {
        let is_writable = mode == CacheMode::ReadWrite && store.is_initialized();
        let mode = if is_writable { CacheMode::ReadWrite } else { CacheMode::ReadOnly };
        Self { store: store.clone(), mode, loaded_catalogs: HashMap::new() }
    }

    /// Applies `find_model` to the catalog for `key`. Calls `load_catalog` only if the store has no such catalog,
    /// or if `find_model` fails on the stored one, which may be stale.
    pub(crate) fn resolve_model(
        &mut self,
        key: Digest,
        find_model: impl Fn(&ModelCatalog) -> Result<ResolvedModel, ModelResolutionError>,
        load_catalog: impl FnOnce() -> Result<ModelCatalog, ModelResolutionError>,
    ) -> Result<ResolvedModel, ModelResolutionError> {
        if let Some(catalog) = self.loaded_catalogs.get(&key) {
            return find_model(catalog);
        }

        let cache = self.store.get_cache();
        let read_usable_catalog =
            || cache.read_entry::<ModelCatalog>(key).filter(|catalog| find_model(catalog).is_ok());
        if let Some(catalog) = read_usable_catalog() {
            return find_model(&catalog);
        }

        // The entry is read again under its lock, so that only one of many concurrent launches starts the CLI.
        let refresh_catalog = || match read_usable_catalog() {
            Some(catalog) => Ok(catalog),
            None => load_catalog(),
        };
        let catalog = match self.mode {
            CacheMode::ReadWrite => cache.update_entry(key, refresh_catalog)?,
            CacheMode::ReadOnly => refresh_catalog()?,
        };
        find_model(self.loaded_catalogs.entry(key).or_insert(catalog))
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    const STORED_CATALOG: &str = r#"{"default":"b/small","models":[["a/large",true],["a/large-mini",true],["b/small",false]]}"#;

    fn find_model(requested_model: Option<&str>) -> Result<ResolvedModel, ModelResolutionError> {
        let catalog: ModelCatalog = serde_json::from_str(STORED_CATALOG).unwrap();
        catalog.find_model(RunnerName::Pi, requested_model)
    }

    #[test]
    fn catalog_keeps_its_stored_format() {
        let catalog: ModelCatalog = serde_json::from_str(STORED_CATALOG).unwrap();
        assert_eq!(serde_json::to_string(&catalog).unwrap(), STORED_CATALOG);
    }

    #[test]
    fn find_model_prefers_full_name_then_id_then_glob() {
        for (requested_model, name, has_prices) in [
            (Some("a/large"), "a/large", true),
            (Some("large"), "a/large", true),
            (Some("L*MINI"), "a/large-mini", true),
            (None, "b/small", false),
        ] {
            let expected = ResolvedModel { name: Some(name.into()), has_prices };
            assert_eq!(find_model(requested_model).unwrap(), expected);
        }
    }

    #[test]
    fn find_model_fails_without_exactly_one_match() {
        assert_matches!(find_model(Some("huge")), Err(ModelResolutionError::UnknownModel { .. }));
        assert_matches!(
            find_model(Some("larg")),
            Err(ModelResolutionError::AmbiguousModel { match_count: 2, .. })
        );
        assert_matches!(
            ModelCatalog::default().find_model(RunnerName::Pi, Some("large")),
            Err(ModelResolutionError::NoModels { .. })
        );
    }
}
