//! The cause of a failed run.

use std::fmt::{self, Display};
use std::time::SystemTime;

use sa_model::pacing::rejection::Rejection;
use sa_model::{ModelError, ModelErrorKind};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::timestamp::Timestamp;

/// Records are read and rewritten often, and a provider's error can be a whole web page.
const MAX_MESSAGE_CHARS: usize = 1000;

/// The machine-readable cause of a failure. sa-reference(7) describes each.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureReason {
    Launch,
    Auth,
    Quota,
    Model,
    Exit,
    Empty,
    TaskFailed,
    Length,
    Timeout,
    Idle,
    Turns,
    Loop,
    Budget,
    Schema,
    Gate,
    Worktree,
    Output,
    Dependency,
    Provider,
    Lost,
    /// A reason that a newer sa wrote. It is displayed and rewritten unchanged.
    #[serde(untagged)]
    Unknown(String),
}

impl FailureReason {
    /// Returns every reason that this version defines.
    pub fn list_known_reasons() -> Vec<Self> {
        Self::iter().filter(|reason| !matches!(reason, Self::Unknown(_))).collect()
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Unknown(reason) => reason,
            known_reason => known_reason.into(),
        }
    }
}

impl Display for FailureReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl From<ModelErrorKind> for FailureReason {
    fn from(kind: ModelErrorKind) -> Self {
        match kind {
            ModelErrorKind::Auth => Self::Auth,
            ModelErrorKind::Quota => Self::Quota,
            ModelErrorKind::Model => Self::Model,
            ModelErrorKind::Length => Self::Length,
            ModelErrorKind::Provider => Self::Provider,
        }
    }
}

/// A failure's reason, with a human-readable message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: FailureReason,
    #[serde(rename = "error")]
    pub message: String,
    /// Set if a later repetition of the failed request can succeed. It is not stored.
    #[serde(skip)]
    pub rejection: Option<Rejection>,
}

impl Failure {
    /// Truncates `message` to 1,000 characters.
    pub fn new(reason: FailureReason, message: impl Display) -> Self {
        let mut message = message.to_string();
        if let Some((byte_index, _)) = message.char_indices().nth(MAX_MESSAGE_CHARS) {
            message.replace_range(byte_index.., "…");
        }
        Self { reason, message, rejection: None }
    }

    /// Returns the time at which the provider accepts requests again, if it reported one.
    pub fn get_reset_time(&self) -> Option<Timestamp> {
        self.rejection?.retry_at.map(Timestamp::from_unix_seconds)
    }
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        let rejection = Rejection::from_error(&error, SystemTime::now());
        Self { rejection, ..Self::new(error.kind.into(), error.message) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_truncates_long_message_at_character_boundary() {
        let failure = Failure::new(FailureReason::Model, "é".repeat(MAX_MESSAGE_CHARS + 1));
        assert_eq!(failure.message, "é".repeat(MAX_MESSAGE_CHARS) + "…");
    }
}
