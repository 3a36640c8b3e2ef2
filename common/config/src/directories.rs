//! The per-user directories of sa and of the agent CLIs.

use std::path::{self, Path, PathBuf};

use sa_os::environment::{self, XdgDirectory, get_home_directory};

/// Returns the user's agent directory with the highest precedence, which `sa-agents new` writes to.
pub fn get_user_agent_directory() -> Option<PathBuf> {
    Some(environment::get_xdg_directory(XdgDirectory::Config)?.join("agents"))
}

/// Returns the directory of pi's settings, credentials and agents.
pub fn get_pi_agent_directory() -> Option<PathBuf> {
    match environment::get_path(environment::PI_CODING_AGENT_DIR) {
        Some(directory) => path::absolute(resolve_path(&directory, Path::new(""))).ok(),
        None => Some(get_home_directory()?.join(".pi/agent")),
    }
}

/// Returns the directory of Claude Code's settings and conversations.
pub fn get_claude_directory() -> PathBuf {
    get_cli_directory(environment::CLAUDE_CONFIG_DIR, ".claude")
}

/// Returns the directory of Codex's settings and conversations.
pub fn get_codex_directory() -> PathBuf {
    get_cli_directory(environment::CODEX_HOME, ".codex")
}

/// Returns the directory of OpenCode's settings and agents.
pub(crate) fn get_opencode_directory() -> Option<PathBuf> {
    Some(environment::get_xdg_directory(XdgDirectory::Config)?.with_file_name("opencode"))
}

fn get_cli_directory(variable: &str, default_in_home: &str) -> PathBuf {
    if let Some(directory) = environment::get_path(variable)
        && let Ok(absolute_directory) = path::absolute(directory)
    {
        return absolute_directory;
    }
    get_home_directory().unwrap_or_default().join(default_in_home)
}

/// Resolves a path that is absolute, starts with `~`, or is relative to `base_directory`.
pub fn resolve_path(path: &Path, base_directory: &Path) -> PathBuf {
    // Collecting the components removes `.` segments and a trailing slash.
    base_directory.join(expand_home(path)).components().collect()
}

/// Replaces a leading `~` component with the home directory, if there is one.
fn expand_home(path: &Path) -> PathBuf {
    if let Ok(relative_path) = path.strip_prefix("~")
        && let Some(home) = get_home_directory()
    {
        return home.join(relative_path);
    }
    path.to_owned()
}
