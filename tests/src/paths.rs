//! The locations of the repository, the built tools and the installed agent CLIs.

use std::path::{Path, PathBuf};

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("tests/ has a parent directory")
}

/// Returns the directory where `tests/setup` installs `bin/{node,pi,claude,codex}`.
pub fn get_agents_directory() -> PathBuf {
    get_repository_root().join("target/agents")
}

/// Returns the directory of the tools under test: `SA_TEST_BIN`, or else Cargo's output directory.
pub fn get_tools_directory() -> PathBuf {
    if let Some(directory) = std::env::var_os("SA_TEST_BIN") {
        return std::path::absolute(directory).expect("SA_TEST_BIN is a valid path");
    }

    // Cargo puts all binaries of a workspace in one directory, and passes an integration test the
    // path of each binary of its package. A program that is not a test is such a binary itself.
    let binary_variable = std::env::vars_os()
        .find(|(name, _)| name.as_encoded_bytes().starts_with(b"CARGO_BIN_EXE_"));
    let binary = match binary_variable {
        Some((_, path)) => PathBuf::from(path),
        None => std::env::current_exe().expect("the current executable has a path"),
    };
    binary.parent().expect("a binary has a parent directory").to_path_buf()
}
