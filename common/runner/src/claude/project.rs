//! Reads the parts of a project's `.claude` directory that run no code: its deny rules and its command names.

use std::io;
use std::path::{Path, PathBuf};

use sa_config::directories::get_claude_directory;
use sa_config::read_text_file;
use sa_os::checkout::find_checkout_root;
use sa_store::StoreError;
use serde::Deserialize;

const SETTINGS_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// The tools whose rules contain a path pattern.
const FILE_TOOLS: [&str; 3] = ["Read", "Edit", "Write"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProjectSettings {
    permissions: ProjectPermissions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProjectPermissions {
    deny: Vec<String>,
}

/// Returns the deny rules of the project that contains `working_directory`. If that is in a worktree, `checkout` is
/// its counterpart in the user's checkout, which also has the settings that git ignores.
pub fn read_deny_rules(working_directory: &Path, checkout: &Path) -> sa_store::Result<Vec<String>> {
    let mut directories = list_project_directories(working_directory);
    if checkout != working_directory {
        directories.extend(list_project_directories(checkout));
    }

    let mut rules = Vec::new();
    for directory in directories {
        for file_name in SETTINGS_FILES {
            for rule in read_settings(directory.join(file_name))?.permissions.deny {
                rules.extend(anchor_rule(&rule, directory));
                rules.push(rule);
            }
        }
    }
    Ok(rules)
}

/// Returns the file that defines the custom command or skill that `task` starts with, as in `/audit src`.
pub fn find_command_file(task: &str, working_directory: &Path) -> Option<PathBuf> {
    let name = task.split_whitespace().next()?.strip_prefix('/')?;
    if name.is_empty() || name.contains('/') {
        return None;
    }

    let project_directories = list_project_directories(working_directory);
    let mut directories: Vec<PathBuf> =
        project_directories.iter().map(|directory| directory.join(".claude")).collect();
    directories.push(get_claude_directory());

    let file_names =
        [format!("commands/{}.md", name.replace(':', "/")), format!("skills/{name}/SKILL.md")];
    directories
        .iter()
        .flat_map(|directory| file_names.iter().map(|file_name| directory.join(file_name)))
        .find(|path| path.is_file())
}

/// Returns `directory` and its ancestors up to the root of its repository, or outside git only `directory`.
fn list_project_directories(directory: &Path) -> Vec<&Path> {
    let root = find_checkout_root(directory).unwrap_or(directory);
    directory.ancestors().take_while(|ancestor| ancestor.starts_with(root)).collect()
}

/// Fails on an invalid file, because skipping it would drop its restrictions.
fn read_settings(path: PathBuf) -> sa_store::Result<ProjectSettings> {
    if !path.is_file() {
        return Ok(ProjectSettings::default());
    }
    let source = match read_text_file(&path, MAX_SETTINGS_BYTES) {
        Ok(text) if text.trim().is_empty() => return Ok(ProjectSettings::default()),
        Ok(text) => match serde_json::from_str(&text) {
            Ok(settings) => return Ok(settings),
            Err(error) => error.into(),
        },
        Err(error) => io::Error::other(error.cause),
    };
    Err(StoreError::Io { operation: "read the deny rules in", path, source })
}

/// Returns `rule` with its relative path pattern made absolute, which starts with `//`. A rule in `--settings` is
/// otherwise relative to the working directory, and not to the project in `directory`.
fn anchor_rule(rule: &str, directory: &Path) -> Option<String> {
    let (tool, pattern) = rule.strip_suffix(')')?.split_once('(')?;
    if !FILE_TOOLS.contains(&tool) || pattern.starts_with("//") || pattern.starts_with(['~', '!']) {
        return None;
    }

    // As in .gitignore, a pattern without a directory matches at any depth.
    let depth_glob = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
    let relative_pattern = pattern.trim_prefix("./").trim_prefix("/");
    Some(format!("{tool}(/{}/{depth_glob}{relative_pattern})", to_path_glob(directory)))
}

/// Returns the rule that covers reading the files in `directory`.
pub fn format_read_rule(directory: &Path) -> String {
    format!("Read(/{}/**)", to_path_glob(directory))
}

pub fn to_path_glob(path: &Path) -> String {
    path.to_string_lossy().replace(['[', ']', '\\', '*'], "?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anchor_rule_changes_only_relative_path_patterns() {
        for (rule, expected) in [
            ("Read(./.env)", Some("Read(//project/.env)")),
            ("Edit(/src/**)", Some("Edit(//project/src/**)")),
            ("Read(*.pem)", Some("Read(//project/**/*.pem)")),
            ("Read(//etc/**)", None),
            ("Read(~/.ssh/**)", None),
            ("Bash(./deploy:*)", None),
            ("WebFetch", None),
        ] {
            assert_eq!(anchor_rule(rule, Path::new("/project")).as_deref(), expected);
        }
    }
}
