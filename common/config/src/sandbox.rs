//! The table `[sandbox]` of config.toml.

use std::path::PathBuf;

use serde::Deserialize;

/// The options with the same names add to these lists.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub enabled: bool,
    pub allow_read: Vec<PathBuf>,
    pub allow_env: Vec<String>,
    pub allow_net: Vec<String>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { enabled: true, allow_read: Vec::new(), allow_env: Vec::new(), allow_net: Vec::new() }
    }
}
