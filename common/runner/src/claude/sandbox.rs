//! The settings that send Claude Code's commands to the sandbox, and give its file tools the same paths.

use std::collections::BTreeMap;

use sa_os::command::CommandSpec;
use sa_sandbox_core::Sandbox;
use sa_store::Store;
use serde::Serialize;

use crate::claude::project::{format_read_rule, to_path_glob};
use crate::process::ProcessContext;

#[derive(Serialize)]
pub struct SandboxOverrides {
    /// The variables are settings too, because those of the user's settings would replace them.
    env: BTreeMap<&'static str, String>,
    sandbox: OwnSandboxSettings,
}

/// Claude Code's own sandbox cannot start inside another.
#[derive(Serialize)]
struct OwnSandboxSettings {
    enabled: bool,
}

impl SandboxOverrides {
    pub fn from_sandbox(sandbox: &Sandbox) -> Self {
        let directory = sandbox.get_directory();
        let env = BTreeMap::from([
            ("CLAUDE_CODE_SHELL", directory.get_shell_path().display().to_string()),
            // Each command writes its final directory there.
            ("CLAUDE_CODE_TMPDIR", directory.get_cache_directory().display().to_string()),
            // For these, Claude Code runs `git status` itself, under a config that a command may have written.
            ("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "1".to_owned()),
        ]);
        Self { env, sandbox: OwnSandboxSettings { enabled: false } }
    }

    pub fn set_variables(&self, command: &mut CommandSpec) {
        for (name, value) in &self.env {
            command.set_variable(name, value);
        }
    }
}

/// Returns the allow rules for the shell's `$TMPDIR` and for the paths of `--allow-read`.
pub fn list_allow_rules(context: &ProcessContext) -> Vec<String> {
    let mut rules = Vec::new();
    // With `--add-dir`, its random name would be in the system prompt and defeat the prompt cache.
    if let Some(sandbox) = context.sandbox {
        let glob = to_path_glob(&sandbox.get_directory().get_temp_directory());
        rules.extend(["Read", "Edit"].map(|tool| format!("{tool}(/{glob}/**)")));
    }
    for path in context.get_readable_paths() {
        if path.is_dir() {
            rules.push(format_read_rule(path));
        } else {
            rules.push(format!("Read(/{})", to_path_glob(path)));
        }
    }
    rules
}

/// Returns the deny rules for the store, if a granted directory contains it.
pub fn list_hiding_rules(context: &ProcessContext) -> Vec<String> {
    let store = Store::from_run(context.run);
    let Ok(store_root) = store.get_root().canonicalize() else { return Vec::new() };
    let Some(sandbox) = &context.request.sandbox else { return Vec::new() };

    // A deny rule has no exceptions, so it would also apply to a worktree.
    let working_directory = context.working_directory.canonicalize().unwrap_or_default();
    let mut granted_paths =
        sandbox.writable_paths.iter().chain(&sandbox.readable_paths).chain([&working_directory]);
    if working_directory.starts_with(&store_root)
        || !granted_paths.any(|path| store_root.starts_with(path))
    {
        return Vec::new();
    }
    ["Read", "Edit"].map(|tool| format!("{tool}(/{}/**)", to_path_glob(&store_root))).into()
}
