//! The conventions that chat completions and the Responses API share.

use sa_model::json::parse_or_default;
use sa_model::{NativeModel, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tools::definition::ToolDefinition;

/// From this version, GPT caches a prefix only at the end of the input and at explicit breakpoints.
const FIRST_BREAKPOINT_VERSION: [u8; 2] = [5, 6];

/// Returns the major and minor version in an id such as `gpt-5.6-sol`.
pub fn parse_gpt_version(model_id: &str) -> Option<[u8; 2]> {
    let version = model_id.split_once("gpt-")?.1.split('-').next()?;
    let (major_version, minor_version) = version.split_once('.').unwrap_or((version, "0"));
    Some([major_version.parse().ok()?, minor_version.parse().ok()?])
}

pub fn needs_cache_breakpoints(model: &NativeModel) -> bool {
    model.quirks.accepts_cache_hints
        && parse_gpt_version(&model.id) >= Some(FIRST_BREAKPOINT_VERSION)
}

/// The value of `prompt_cache_breakpoint`, which marks the end of a reusable prefix.
#[derive(Serialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
pub enum CacheBreakpoint {
    Explicit,
}

/// A tool in a chat completion request. Ollama's API has the same form.
#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct FunctionTool<'a> {
    function: FunctionDeclaration<'a>,
}

#[derive(Serialize)]
struct FunctionDeclaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

impl<'a> FunctionTool<'a> {
    pub fn from_definition(tool: &'a ToolDefinition) -> Self {
        let ToolDefinition { name, description, schema } = tool;
        Self { function: FunctionDeclaration { name, description, parameters: schema } }
    }
}

/// The `usage` object of the Responses API. Chat completions have the same counts under other names.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenCounts {
    /// Includes the tokens in `input_tokens_details`.
    #[serde(deserialize_with = "parse_or_default")]
    pub input_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    pub input_tokens_details: CacheTokenCounts,
    #[serde(deserialize_with = "parse_or_default")]
    pub output_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    pub total_tokens: u64,
    #[serde(flatten)]
    pub cost: ReportedCost,
}

/// The fields that OpenRouter adds to a `usage` object, in US dollars.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReportedCost {
    #[serde(deserialize_with = "parse_or_default")]
    cost: Option<f64>,
    /// Whether the request used the user's own key for the upstream provider. `cost` is then only a fee.
    #[serde(deserialize_with = "parse_or_default")]
    is_byok: bool,
    #[serde(deserialize_with = "parse_or_default")]
    cost_details: CostDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CostDetails {
    #[serde(deserialize_with = "parse_or_default")]
    upstream_inference_cost: f64,
}

impl ReportedCost {
    fn compute_total(&self) -> Option<f64> {
        let mut total = self.cost?;
        if self.is_byok {
            total += self.cost_details.upstream_inference_cost;
        }
        (total >= 0.0).then_some(total)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CacheTokenCounts {
    #[serde(deserialize_with = "parse_or_default")]
    pub cached_tokens: u64,
    #[serde(deserialize_with = "parse_or_default")]
    cache_write_tokens: u64,
}

impl From<TokenCounts> for Usage {
    fn from(counts: TokenCounts) -> Self {
        let cache_read = counts.input_tokens_details.cached_tokens;
        let cache_write = counts.input_tokens_details.cache_write_tokens;
        // Gemini and xAI bill reasoning tokens, but count them only in `total_tokens`.
        let implied_output = counts.total_tokens.saturating_sub(counts.input_tokens);
        Self {
            input: counts.input_tokens.saturating_sub(cache_read).saturating_sub(cache_write),
            output: counts.output_tokens.max(implied_output),
            cache_read,
            cache_write,
            cost: counts.cost.compute_total(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_includes_reasoning_counted_only_in_total() {
        let counts = TokenCounts {
            input_tokens: 30,
            output_tokens: 9,
            total_tokens: 130,
            ..TokenCounts::default()
        };
        assert_eq!(Usage::from(counts).output, 100);
    }

    #[test]
    fn reported_cost_includes_upstream_cost_only_with_own_key() {
        let details = r#""cost_details":{"upstream_inference_cost":2}"#;
        for (fields, expected) in [
            (format!(r#""cost":0.5,{details}"#), Some(0.5)),
            (format!(r#""cost":0.5,"is_byok":true,{details}"#), Some(2.5)),
            (r#""cost":{"total_cost":1}"#.to_owned(), None),
            (r#""cost":-1"#.to_owned(), None),
        ] {
            let counts: TokenCounts = serde_json::from_str(&format!("{{{fields}}}")).unwrap();
            assert_eq!(Usage::from(counts).cost, expected, "{fields}");
        }
    }
}
