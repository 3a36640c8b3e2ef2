//! Enumerated settings, which flags, files and records all spell the same way.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// A string that is not a value of an enumerated setting.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("unknown {setting} `{value}`; use one of {}", valid_values.join(", "))]
pub struct UnknownValue {
    setting: &'static str,
    value: String,
    valid_values: Vec<String>,
}

impl UnknownValue {
    fn new<T: VariantArray + ToString>(setting: &'static str, value: &str) -> Self {
        let valid_values = T::VARIANTS.iter().map(T::to_string).collect();
        Self { setting, value: value.to_owned(), valid_values }
    }
}

/// The program that runs an agent. The variants are in order of preference.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = UnknownValue, parse_err_fn = RunnerName::build_parse_error)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum RunnerName {
    Pi,
    Claude,
    Codex,
    Native,
}

impl RunnerName {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub(crate) fn get_program_name(self) -> &'static str {
        match self {
            Self::Native => "sa-native",
            _ => self.as_str(),
        }
    }

    /// Returns how to install or upgrade the runner's program.
    pub fn get_install_hint(self) -> &'static str {
        match self {
            Self::Pi => "run `npm install -g @earendil-works/pi-coding-agent`",
            Self::Claude => "run `npm install -g @anthropic-ai/claude-code`",
            Self::Codex => "run `npm install -g @openai/codex`",
            Self::Native => "install all the sa tools in one directory",
        }
    }

    fn build_parse_error(value: &str) -> UnknownValue {
        UnknownValue::new::<Self>("runner", value)
    }
}

impl TryFrom<String> for RunnerName {
    type Error = UnknownValue;

    fn try_from(value: String) -> Result<Self, UnknownValue> {
        value.parse()
    }
}

/// The reasoning effort that is requested from the model.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = UnknownValue, parse_err_fn = ThinkingLevel::build_parse_error)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl ThinkingLevel {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Returns the level to try if a model rejects this one. Each sequence ends at `High`, which every
    /// model with levels accepts.
    pub fn get_nearest_level(self) -> Option<Self> {
        match self {
            Self::Off => Some(Self::Minimal),
            Self::Minimal => Some(Self::Low),
            Self::Low => Some(Self::Medium),
            Self::Medium | Self::Xhigh => Some(Self::High),
            Self::Max => Some(Self::Xhigh),
            Self::High => None,
        }
    }

    /// Returns the warning that `model` rejected this level, and is requested again with `next_level`.
    pub fn format_rejection(
        self,
        model: impl std::fmt::Display,
        next_level: Option<Self>,
    ) -> String {
        let replacement = next_level.map_or("without it".into(), |level| format!("with {level}"));
        format!("{model} rejected --thinking {self}; continuing {replacement}")
    }

    /// Returns the name of this level in OpenAI's APIs.
    pub fn to_reasoning_effort(self) -> &'static str {
        if self == Self::Off { "none" } else { self.as_str() }
    }

    fn build_parse_error(value: &str) -> UnknownValue {
        UnknownValue::new::<Self>("thinking level", value)
    }
}

impl TryFrom<String> for ThinkingLevel {
    type Error = UnknownValue;

    fn try_from(value: String) -> Result<Self, UnknownValue> {
        value.parse()
    }
}

/// Splits `MODEL:LEVEL`. Any other suffix is part of the model id, as in `qwen3:8b`.
pub fn split_thinking_suffix(model: &str) -> (&str, Option<ThinkingLevel>) {
    if let Some((id, suffix)) = model.rsplit_once(':')
        && let Ok(level) = suffix.parse()
    {
        return (id, Some(level));
    }
    (model, None)
}

/// Whether an agent starts with an empty conversation or with a copy of its caller's.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = UnknownValue, parse_err_fn = ContextMode::build_parse_error)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum ContextMode {
    Fresh,
    Fork,
}

impl ContextMode {
    fn build_parse_error(value: &str) -> UnknownValue {
        UnknownValue::new::<Self>("context", value)
    }
}

impl TryFrom<String> for ContextMode {
    type Error = UnknownValue;

    fn try_from(value: String) -> Result<Self, UnknownValue> {
        value.parse()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn serde_ignores_case_and_writes_lowercase() {
        let level: ThinkingLevel = serde_json::from_value(json!("XHigh")).unwrap();
        assert_eq!(json!(level), "xhigh");
        assert_eq!(format!("{level:>6}"), " xhigh");
    }

    #[test]
    fn parse_error_lists_valid_values() {
        let message = "gemini".parse::<RunnerName>().unwrap_err().to_string();
        assert_eq!(message, "unknown runner `gemini`; use one of pi, claude, codex, native");
    }

    #[test]
    fn split_thinking_suffix_removes_only_a_level() {
        assert_eq!(split_thinking_suffix("qwen3:8b"), ("qwen3:8b", None));
        assert_eq!(split_thinking_suffix("qwen3:8b:low"), ("qwen3:8b", Some(ThinkingLevel::Low)));
    }
}
