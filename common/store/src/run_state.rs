//! The enums that classify a run: its state, its kind and its current activity.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// The lifecycle state of a run. It has no unknown variant, because liveness must be decidable.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum RunState {
    Queued,
    Running,
    Asking,
    Completed,
    Failed,
    Stopped,
}

impl RunState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Asking)
    }
}

/// What a run executes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum RunKind {
    /// A conversation that can be steered.
    Agent,
    /// An agent behind a plain command or a job provider, which takes one prompt and returns one
    /// answer.
    External,
    Command,
    Workflow,
}

impl RunKind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What blocks a live run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCondition {
    /// The completion of its `--after` runs.
    Dependencies,
    /// A slot in its pool.
    Pool,
    /// The end of a rate limit, an outage or an exhausted quota of its model provider.
    Provider,
    /// A condition that a newer sa wrote.
    #[serde(other)]
    Unknown,
}

/// What a live run is doing. It is stored as a string.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Activity {
    /// The gate command is running.
    Gate,
    /// Text for display, such as the current tool call.
    Description(String),
}

impl Activity {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Gate => "gate",
            Self::Description(text) => text,
        }
    }
}

impl From<String> for Activity {
    fn from(text: String) -> Self {
        if text == Self::Gate.as_str() { Self::Gate } else { Self::Description(text) }
    }
}

impl From<Activity> for String {
    fn from(activity: Activity) -> Self {
        activity.as_str().into()
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}
