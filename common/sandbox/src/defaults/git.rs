//! Finds the files that git needs, without running it.

use std::fs;
use std::path::{Path, PathBuf};

use sa_os::{checkout, environment};

/// git follows at most this many nested includes, and fewer alternates.
const MAX_NESTING_DEPTH: usize = 10;
/// The keys of git's config that name a file which it must be able to read.
const FILE_KEYS: [&str; 4] = ["attributesfile", "excludesfile", "hookspath", "template"];
const INCLUDE_KEY: &str = "path";

/// Returns the root of the checkout that contains `directory`. A repository of dotfiles, whose root is the user's
/// home, does not count.
pub(super) fn find_project_root(directory: &Path) -> Option<&Path> {
    let root = checkout::find_checkout_root(directory)?;
    let home = environment::get_home_directory().and_then(|home| home.canonicalize().ok());
    (root == directory || home.is_none_or(|home| !home.starts_with(root))).then_some(root)
}

/// Returns the git directory with the objects of the checkout at `root`. A command could have written the pointer
/// in `root/.git`, so a target counts only if it belongs to that checkout.
pub(super) fn find_git_directory(root: &Path) -> Option<PathBuf> {
    let git_path = root.join(".git");
    if git_path.symlink_metadata().ok()?.is_dir() {
        return Some(git_path);
    }
    let pointer = fs::read_to_string(&git_path).ok()?;
    let target = root.join(pointer.strip_prefix("gitdir: ")?.trim_end()).canonicalize().ok()?;

    let is_submodule =
        root.ancestors().any(|parent| target.starts_with(parent.join(".git/modules")));
    if is_submodule {
        return Some(target);
    }
    let back_pointer = fs::read_to_string(target.join("gitdir")).ok()?;
    let worktrees_directory = target.parent()?;
    let is_linked_worktree = worktrees_directory.ends_with("worktrees")
        && target.join(back_pointer.trim_end()).canonicalize().ok()? == git_path;
    is_linked_worktree.then_some(worktrees_directory.parent()?.to_owned())
}

/// Returns the canonical object directory of `git_directory`, followed by those that it borrows from.
pub fn list_object_directories(git_directory: &Path) -> Vec<PathBuf> {
    let resolve_directory = |path: PathBuf| {
        let directory = path.canonicalize().ok()?;
        directory.ends_with("objects").then_some(directory)
    };
    let mut directories = Vec::from_iter(resolve_directory(git_directory.join("objects")));
    for index in 0..MAX_NESTING_DEPTH {
        let Some(directory) = directories.get(index).cloned() else { break };
        let alternates = fs::read_to_string(directory.join("info/alternates")).unwrap_or_default();
        directories
            .extend(alternates.lines().filter_map(|line| resolve_directory(directory.join(line))));
    }
    directories
}

/// Returns the user's config files and the files that they name, but not the stored credentials beside them.
pub(super) fn list_user_settings(home: Option<&Path>) -> Vec<PathBuf> {
    let config_directory = environment::get_path("XDG_CONFIG_HOME")
        .or_else(|| Some(home?.join(".config")))
        .unwrap_or_default();
    let mut config_paths = vec![config_directory.join("git/config"), "/etc/gitconfig".into()];
    config_paths.extend(home.map(|home| home.join(".gitconfig")));
    config_paths.extend(
        ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].into_iter().filter_map(environment::get_path),
    );

    let mut paths =
        vec![config_directory.join("git/attributes"), config_directory.join("git/ignore")];
    for config_path in config_paths {
        add_config_file(&mut paths, config_path, home, MAX_NESTING_DEPTH);
    }
    paths.retain(|path| path.is_absolute());
    paths
}

fn add_config_file(
    paths: &mut Vec<PathBuf>,
    config_path: PathBuf,
    home: Option<&Path>,
    remaining_depth: usize,
) {
    if remaining_depth == 0 || paths.contains(&config_path) || !config_path.is_file() {
        return;
    }
    let text = String::from_utf8_lossy_owned(fs::read(&config_path).unwrap_or_default());
    paths.push(config_path.clone());

    let mut is_include_section = false;
    for line in text.lines() {
        let mut line = line.trim_start();
        if let Some((section, remainder)) =
            line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']'))
        {
            is_include_section = section.to_lowercase().starts_with("include");
            line = remainder;
        }
        let Some((key, value)) = line.split_once('=') else { continue };
        let key = key.trim().to_lowercase();
        let value = value.split([';', '#']).next().unwrap_or(value).trim().trim_matches('"');
        let path = match (value.strip_prefix("~/"), home) {
            (Some(relative_path), Some(home)) => home.join(relative_path),
            _ => PathBuf::from(value),
        };

        if is_include_section && key == INCLUDE_KEY {
            add_config_file(
                paths,
                config_path.with_file_name("").join(path),
                home,
                remaining_depth - 1,
            );
        } else if FILE_KEYS.contains(&key.as_str()) {
            paths.push(path);
        }
    }
}
