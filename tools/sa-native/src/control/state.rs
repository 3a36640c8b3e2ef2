//! The data of the response to `get_state`.

use std::path::Path;

use sa_config::ThinkingLevel;
use sa_model::NativeModel;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentState {
    model: ModelState,
    thinking_level: &'static str,
    session_file: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ModelState {
    provider: String,
    id: String,
    context_window: usize,
    cost: TokenPrices,
}

/// US dollars per million tokens. All are zero if the model has no prices.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TokenPrices {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

impl AgentState {
    pub fn new(
        model: &NativeModel,
        thinking_level: Option<ThinkingLevel>,
        session_path: &Path,
    ) -> Self {
        let prices = model.prices.as_ref().map_or_default(|prices| prices.base);
        Self {
            model: ModelState {
                provider: model.provider.clone(),
                id: model.id.clone(),
                context_window: model.context_tokens,
                cost: TokenPrices {
                    input: prices.input,
                    output: prices.output,
                    cache_read: prices.cache_read,
                    cache_write: prices.cache_write,
                },
            },
            thinking_level: thinking_level.map_or("default", ThinkingLevel::as_str),
            session_file: session_path.to_string_lossy().into_owned(),
        }
    }
}
