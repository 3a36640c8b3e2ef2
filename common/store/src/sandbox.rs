//! What a run's sandbox allows, and what it enforced.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The additions to the default sandbox. All paths are canonical.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxRequest {
    #[serde(rename = "allow_read", skip_serializing_if = "Vec::is_empty")]
    pub readable_paths: Vec<PathBuf>,
    /// The directories of `--add-dir`, and an external CLI's own.
    #[serde(rename = "allow_write", skip_serializing_if = "Vec::is_empty")]
    pub writable_paths: Vec<PathBuf>,
    #[serde(rename = "allow_env", skip_serializing_if = "Vec::is_empty")]
    pub allowed_variables: Vec<String>,
    #[serde(rename = "allow_net", skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    /// The names of the config's API key variables that do not look like those of credentials.
    #[serde(rename = "deny_env", skip_serializing_if = "Vec::is_empty")]
    pub secret_variables: Vec<String>,
    /// Whether a sandboxed caller launched the run, and so chose its directory.
    #[serde(rename = "nested", skip_serializing_if = "std::ops::Not::not")]
    pub is_nested: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxRecord {
    /// The guarantees that held for every command of the attempt.
    pub enforced: Vec<String>,
    /// Each `HOST:PORT` that a command was denied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied_hosts: Vec<String>,
}
