//! The result of one check of a runner's installation.

use std::io;
use std::path::PathBuf;

use sa_config::{ConfigError, RunnerName};
use sa_model::ProviderError;

use crate::version::CliVersion;

/// The major version of Node that sa is tested with, and that the hints name.
pub(crate) const SUPPORTED_NODE_VERSION: u32 = 26;

/// A description of what the check found, or the reason why it failed.
pub type CheckResult = Result<String, CheckError>;

pub struct InstallationCheck {
    /// What was checked, such as `program`, `node` or `login`.
    pub name: &'static str,
    pub result: CheckResult,
    /// If false, agents can run despite a failure, without some feature.
    pub is_required: bool,
}

impl InstallationCheck {
    pub(crate) fn new_required(name: &'static str, result: CheckResult) -> Self {
        Self { name, result, is_required: true }
    }

    pub(crate) fn new_optional(name: &'static str, result: CheckResult) -> Self {
        Self { name, result, is_required: false }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{runner} requires Node; {}", format_node_hint())]
    NodeMissing { runner: RunnerName },
    #[error("`node --version` printed `{version}`; {}", format_node_hint())]
    NodeUnsupported { version: String },
    #[error(
        "{runner} {version} is older than {min_version}, which sa supports; {}",
        runner.get_install_hint()
    )]
    VersionTooOld { runner: RunnerName, version: CliVersion, min_version: CliVersion },
    #[error("`{runner} --version` printed no version; make sure that it is {min_version} or later")]
    VersionUnknown { runner: RunnerName, min_version: CliVersion },
    #[error("{runner} reports: {warning}")]
    ConfigWarning { runner: RunnerName, warning: String },
    #[error("cannot run `{command}`: {source}; run it to see its output")]
    ProbeIo { command: String, source: io::Error },
    #[error("`{command}` failed ({stderr_line}); run it to see its output")]
    ProbeFailed { command: String, stderr_line: String },
    #[error("not logged in; {hint}")]
    NotLoggedIn { hint: &'static str },
    #[error("provider {provider} has no API key; set {variable}")]
    ProviderKeyMissing { provider: String, variable: String },
    #[error(
        "cannot connect to {address} ({source}); start the server, or check the base URL and the network"
    )]
    ServerUnreachable { address: String, source: io::Error },
    #[error(transparent)]
    Provider(#[from] ProviderError),
    #[error("{source}, and set {}", key_variables.join(" or "))]
    ModelAndKeyMissing { source: ProviderError, key_variables: Vec<String> },
    #[error("the {tool} tool fails unless {runner} can download {program}; install {package}")]
    HelperMissing {
        runner: RunnerName,
        tool: &'static str,
        program: &'static str,
        package: &'static str,
    },
    #[error("{} does not exist; correct pi_extensions", path.display())]
    ExtensionMissing { path: PathBuf },
}

fn format_node_hint() -> String {
    format!("put Node {SUPPORTED_NODE_VERSION} or later on PATH (https://nodejs.org)")
}
