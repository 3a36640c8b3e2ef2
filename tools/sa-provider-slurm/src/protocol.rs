//! The request and the replies of sa-provider(7).

use std::fmt::Display;
use std::io::Read;
use std::path::PathBuf;

use sa_runs::job_provider::{JobState, PROTOCOL_VERSION};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{ProviderError, Result};

/// The request, which is the same for every verb.
#[derive(Deserialize)]
pub struct JobRequest {
    protocol: u32,
    /// Identifies the job before Slurm has assigned `id`.
    pub key: String,
    pub id: Option<String>,
    pub options: Map<String, Value>,
    pub cwd: PathBuf,
    #[serde(rename = "dir")]
    pub job_directory: PathBuf,
    #[serde(default)]
    pub prompt: String,
}

impl JobRequest {
    pub fn from_reader(reader: impl Read) -> Result<Self> {
        let request: Self =
            serde_json::from_reader(reader).map_err(ProviderError::InvalidRequest)?;
        if request.protocol != PROTOCOL_VERSION {
            let actual = request.protocol;
            return Err(ProviderError::UnsupportedProtocol { actual, expected: PROTOCOL_VERSION });
        }
        Ok(request)
    }
}

/// The reply to every verb except `result`.
#[derive(Serialize)]
pub struct StatusReply {
    pub state: JobState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl StatusReply {
    pub fn new(state: JobState, id: Option<String>) -> Self {
        Self { state, id, exit_code: None, message: None }
    }

    pub fn with_message(self, message: impl Display) -> Self {
        Self { message: Some(message.to_string()), ..self }
    }
}

#[derive(Serialize)]
pub struct ResultReply {
    pub result: String,
}
