//! The system directories on a test's PATH, without any agent CLI that the developer installed.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

const SYSTEM_DIRECTORIES: [&str; 5] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"];
const AGENT_CLI_NAMES: [&str; 3] = ["pi", "claude", "codex"];

/// Returns the system directories for PATH. One that contains an agent CLI is replaced by a
/// directory under `root_directory` with symlinks to all of its other entries.
pub fn prepare_system_directories(root_directory: &Path) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for directory in SYSTEM_DIRECTORIES.map(Path::new) {
        if AGENT_CLI_NAMES.iter().any(|name| directory.join(name).exists()) {
            directories.push(mirror_without_agent_clis(directory, root_directory));
        } else {
            directories.push(directory.to_owned());
        }
    }
    directories
}

fn mirror_without_agent_clis(directory: &Path, root_directory: &Path) -> PathBuf {
    let mirror_directory = root_directory.join(format!("system{}", directory.display()));
    fs::create_dir_all(&mirror_directory).unwrap();
    for entry in fs::read_dir(directory).unwrap().flatten() {
        if !AGENT_CLI_NAMES.iter().any(|name| entry.file_name() == *name) {
            symlink(entry.path(), mirror_directory.join(entry.file_name())).unwrap();
        }
    }
    mirror_directory
}
