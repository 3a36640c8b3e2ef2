//! The mock models, which reply without a server: their names, and the format of a file of turns.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

/// The provider in the name of a mock model.
pub const MOCK_PROVIDER: &str = "mock";
const ECHO_ID: &str = "echo";
const FILE_ID_PREFIX: &str = "file:";

/// A model that tests a pipeline at no cost.
#[derive(Clone, Debug, PartialEq)]
pub enum MockModel {
    /// Replies with the latest message, or with a value that matches the run's schema.
    Echo,
    /// Replies with the [`MockTurn`]s in a file.
    File(PathBuf),
}

impl MockModel {
    /// Parses `mock/echo` or `mock/file:PATH`. A user's provider named `mock` can have other ids.
    pub fn from_name(name: &str) -> Option<Self> {
        let id = name.strip_prefix(MOCK_PROVIDER)?.strip_prefix('/')?;
        if id == ECHO_ID {
            return Some(Self::Echo);
        }
        Some(Self::File(id.strip_prefix(FILE_ID_PREFIX)?.into()))
    }

    /// Returns the part of the name after `mock/`.
    pub fn format_id(&self) -> String {
        match self {
            Self::Echo => ECHO_ID.to_owned(),
            Self::File(path) => format!("{FILE_ID_PREFIX}{}", path.display()),
        }
    }
}

/// One reply in the file of a [`MockModel::File`].
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MockTurn {
    /// If set, the turn applies only to the run of this `--each` item.
    pub item: Option<String>,
    pub text: String,
    pub tool_calls: Vec<MockToolCall>,
}

/// A tool call in a [`MockTurn`].
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MockToolCall {
    pub name: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}
