//! The names of the environment variables that sa reads, and the only code that reads them.
//!
//! A model provider's variables are named in its table entry, because the config can add providers.
#![allow(clippy::disallowed_methods)]

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::user;

/// The root directory of the store.
pub const SA_HOME: &str = "SA_HOME";
/// The id of the run that a process belongs to.
pub const SA_RUN_ID: &str = "SA_RUN_ID";
/// The name of the hook, gate or setup command that a process belongs to.
pub const SA_STEP: &str = "SA_STEP";
/// The value of `SA_STEP` in a gate command.
pub const GATE_STEP: &str = "gate";
/// The `--each` item of the run that a process belongs to.
pub const SA_ITEM: &str = "SA_ITEM";
/// Marks the processes that a remote launcher's script must terminate.
pub const SA_VIA: &str = "SA_VIA";
/// The root of the user's checkout, for the `--setup` command of a worktree.
pub const SA_CHECKOUT_DIR: &str = "SA_CHECKOUT_DIR";
/// Inside a sandbox, the value of `SA_HOME` for which the sa tools are forwarded to its server.
pub const SA_SANDBOX: &str = "SA_SANDBOX";
/// Outside a sandbox, its control directory.
pub const SA_SANDBOX_DIR: &str = "SA_SANDBOX_DIR";
/// Outside a sandbox, the `PATH` for the commands inside it, if that differs.
pub const SA_SANDBOX_PATH: &str = "SA_SANDBOX_PATH";
/// Marks a forwarded sa tool whose stdin is also that of the shell that called it.
pub const SA_SHARED_STDIN: &str = "SA_SHARED_STDIN";
/// The checkout of sa-merge's gate. It marks the processes that must be terminated with that checkout.
pub const SA_MERGE_TREE: &str = "SA_MERGE_TREE";
/// The default for `--runner`.
pub const SA_RUNNER: &str = "SA_RUNNER";
/// The default for `--model`.
pub const SA_MODEL: &str = "SA_MODEL";
/// The default for `--pool`.
pub const SA_POOL: &str = "SA_POOL";
/// The default for `--jobs`.
pub const SA_JOBS: &str = "SA_JOBS";
/// Tags that are added to every run.
pub const SA_TAGS: &str = "SA_TAGS";
/// The timeout of one call to a job provider.
pub const SA_PROVIDER_TIMEOUT: &str = "SA_PROVIDER_TIMEOUT";
/// The total time for which a failed file operation is retried.
pub const SA_FS_RETRY_MAX_TOTAL_MS: &str = "SA_FS_RETRY_MAX_TOTAL_MS";
/// The built-in agent's base delay between retries of a model request.
pub const SA_NATIVE_RETRY_MS: &str = "SA_NATIVE_RETRY_MS";

pub const ANTHROPIC_BASE_URL: &str = "ANTHROPIC_BASE_URL";
pub const AZURE_OPENAI_BASE_URL: &str = "AZURE_OPENAI_BASE_URL";
/// Each `NAME` has the variables `CLAUDE_CODE_USE_NAME` and `ANTHROPIC_NAME_BASE_URL`.
pub const CLAUDE_CLOUD_PLATFORMS: [&str; 3] = ["BEDROCK", "VERTEX", "FOUNDRY"];
pub const CLAUDE_CODE_TMPDIR: &str = "CLAUDE_CODE_TMPDIR";
pub const CLAUDE_CODE_SESSION_ID: &str = "CLAUDE_CODE_SESSION_ID";
pub const CLAUDE_CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
pub const CLAUDE_CREDENTIAL_VARIABLES: [&str; 3] =
    ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
pub const CODEX_API_KEY: &str = "CODEX_API_KEY";
pub const CODEX_HOME: &str = "CODEX_HOME";
pub const PI_CODING_AGENT_DIR: &str = "PI_CODING_AGENT_DIR";
pub const PI_SESSION_FILE: &str = "PI_SESSION_FILE";

// Within each pair, the first variable that is set applies, as in curl.
pub const ALL_PROXY_VARIABLES: [&str; 2] = ["all_proxy", "ALL_PROXY"];
pub const HTTP_PROXY_VARIABLES: [&str; 2] = ["http_proxy", "HTTP_PROXY"];
pub const HTTPS_PROXY_VARIABLES: [&str; 2] = ["https_proxy", "HTTPS_PROXY"];
pub const NO_PROXY_VARIABLES: [&str; 2] = ["no_proxy", "NO_PROXY"];

pub const HOME: &str = "HOME";
pub const MAKEFLAGS: &str = "MAKEFLAGS";
pub const MAKELEVEL: &str = "MAKELEVEL";
pub const NO_COLOR: &str = "NO_COLOR";
pub const PATH: &str = "PATH";
pub const PROXY_VARIABLES: [&str; 6] =
    ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
pub const PWD: &str = "PWD";
pub const SSH_ASKPASS_REQUIRE: &str = "SSH_ASKPASS_REQUIRE";
pub const TERM: &str = "TERM";

/// Returns the value of the variable `name` unchanged, even if it is empty.
pub fn get_raw(name: &str) -> Option<OsString> {
    env::var_os(name)
}

/// Returns the value of `name` if it is UTF-8 and not blank. CI systems set an undefined secret to "".
pub fn get_text(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Returns the value of `name` as a path, if it is not empty.
pub fn get_path(name: &str) -> Option<PathBuf> {
    get_raw(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Returns the name and value of every variable.
pub fn list_variables() -> impl Iterator<Item = (OsString, OsString)> {
    env::vars_os()
}

/// Returns the user's home directory, if it is an absolute path.
pub fn get_home_directory() -> Option<PathBuf> {
    get_path(HOME).or_else(user::read_account_home).filter(|home| home.is_absolute())
}

/// A base directory of the XDG specification.
#[derive(Clone, Copy, Debug)]
pub enum XdgDirectory {
    Config,
    Data,
    State,
}

/// Returns the subdirectory `sa` of `base`. The specification requires ignoring a relative value.
pub fn get_xdg_directory(base: XdgDirectory) -> Option<PathBuf> {
    let (variable, default_in_home) = match base {
        XdgDirectory::Config => ("XDG_CONFIG_HOME", ".config"),
        XdgDirectory::Data => ("XDG_DATA_HOME", ".local/share"),
        XdgDirectory::State => ("XDG_STATE_HOME", ".local/state"),
    };
    let base_directory = match get_path(variable) {
        Some(directory) if directory.is_absolute() => directory,
        _ => get_home_directory()?.join(default_in_home),
    };
    Some(base_directory.join("sa"))
}
