//! The notifications that sa reads from Codex's app server.

use std::time::SystemTime;

use sa_model::Usage;
use sa_model::json::{convert_or_default, parse_or_default, parse_present};
use sa_model::pacing::time::to_system_time;
use serde::Deserialize;
use serde_json::Value;

use crate::codex::item::{RawItem, ThreadItem};
use crate::codex::output::{ThreadId, TurnError, TurnUpdate};

pub enum Notification {
    TurnStarted(TurnUpdate),
    TurnCompleted(TurnUpdate),
    ItemStarted(ItemUpdate),
    ItemCompleted(ItemUpdate),
    MessageDelta(MessageDelta),
    RawItemCompleted(RawItemUpdate),
    TokenUsageUpdated(TokenUsageUpdate),
    RateLimitsUpdated(RateLimitsUpdate),
    Error(ErrorReport),
    ModelRerouted(ModelReroute),
    ConfigWarning(ConfigWarning),
}

impl Notification {
    /// Returns `None` if `method` is unknown, or if `params` names a thread other than `thread_id`.
    pub fn from_message(method: &str, params: Value, thread_id: &ThreadId) -> Option<Self> {
        let scope = ThreadScope::deserialize(&params).unwrap_or_default();
        if scope.thread_id.is_some_and(|id| id != *thread_id) {
            return None;
        }

        Some(match method {
            "turn/started" => Self::TurnStarted(convert_or_default(params)),
            "turn/completed" => Self::TurnCompleted(convert_or_default(params)),
            "item/started" => Self::ItemStarted(convert_or_default(params)),
            "item/completed" => Self::ItemCompleted(convert_or_default(params)),
            "item/agentMessage/delta" => Self::MessageDelta(convert_or_default(params)),
            "rawResponseItem/completed" => Self::RawItemCompleted(convert_or_default(params)),
            "thread/tokenUsage/updated" => Self::TokenUsageUpdated(convert_or_default(params)),
            "account/rateLimits/updated" => Self::RateLimitsUpdated(convert_or_default(params)),
            "error" => Self::Error(convert_or_default(params)),
            "model/rerouted" => Self::ModelRerouted(convert_or_default(params)),
            "configWarning" => Self::ConfigWarning(convert_or_default(params)),
            _ => return None,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadScope {
    #[serde(default, deserialize_with = "parse_present")]
    thread_id: Option<ThreadId>,
}

#[derive(Default, Deserialize)]
pub struct ItemUpdate {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub item: ThreadItem,
}

#[derive(Default, Deserialize)]
pub struct MessageDelta {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub delta: String,
}

#[derive(Default, Deserialize)]
pub struct RawItemUpdate {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub item: RawItem,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenUsageUpdate {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub token_usage: TokenUsage,
}

#[derive(Default, Deserialize)]
pub struct TokenUsage {
    /// The whole thread, including earlier processes.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub total: TokenCounts,
    /// The latest model request.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub last: TokenCounts,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenCounts {
    /// Includes the cached tokens, unlike `Usage::input`.
    #[serde(default, deserialize_with = "parse_or_default")]
    input_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    output_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    cached_input_tokens: u64,
    #[serde(default, deserialize_with = "parse_or_default")]
    cache_write_input_tokens: u64,
}

impl TokenCounts {
    pub fn to_usage(&self) -> Usage {
        let cache_tokens = self.cached_input_tokens.saturating_add(self.cache_write_input_tokens);
        Usage {
            input: self.input_tokens.saturating_sub(cache_tokens),
            output: self.output_tokens,
            cache_read: self.cached_input_tokens,
            cache_write: self.cache_write_input_tokens,
            cost: None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ErrorReport {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub error: TurnError,
    /// If false, `turn/completed` follows with the same error.
    #[serde(default, deserialize_with = "parse_or_default")]
    pub will_retry: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelReroute {
    #[serde(default, deserialize_with = "parse_or_default")]
    pub to_model: String,
}

#[derive(Default, Deserialize)]
pub struct ConfigWarning {
    #[serde(default, deserialize_with = "parse_or_default")]
    summary: String,
    #[serde(default, deserialize_with = "parse_or_default")]
    details: String,
}

impl ConfigWarning {
    /// Returns whether Codex only reports that it uses its bundled bubblewrap. The warning has no code.
    pub fn is_informational(&self) -> bool {
        self.summary.contains("could not find bubblewrap on PATH")
    }

    /// Returns whether Codex cannot start its sandbox, and so cannot run any command.
    pub fn is_sandbox_failure(&self) -> bool {
        self.summary.contains("user namespaces")
    }

    pub fn format_text(&self) -> String {
        format!("{} {}", self.summary, self.details).trim().to_owned()
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimitsUpdate {
    #[serde(default, deserialize_with = "parse_or_default")]
    rate_limits: RateLimits,
}

/// The usage limits of a subscription, such as one for five hours and one for a week.
#[derive(Default, Deserialize)]
struct RateLimits {
    #[serde(default, deserialize_with = "parse_or_default")]
    primary: RateLimitWindow,
    #[serde(default, deserialize_with = "parse_or_default")]
    secondary: RateLimitWindow,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RateLimitWindow {
    #[serde(default, deserialize_with = "parse_or_default")]
    used_percent: f64,
    /// In seconds since the Unix epoch.
    #[serde(default, deserialize_with = "parse_or_default")]
    resets_at: Option<f64>,
}

impl RateLimitsUpdate {
    /// Returns the latest reset among the limits that are reached.
    pub fn get_reset_time(&self) -> Option<SystemTime> {
        let windows = [&self.rate_limits.primary, &self.rate_limits.secondary];
        let exhausted_windows = windows.into_iter().filter(|window| window.used_percent >= 100.0);
        exhausted_windows.filter_map(|window| window.resets_at.map(to_system_time)).max()
    }
}
