//! Finds the toolchains outside the system directories, without the credentials that some keep beside them.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sa_os::environment;

use crate::policy::SandboxPolicy;

/// The directories in the home from which version managers and their shims run programs, and the package caches
/// that builds only read.
const HOME_DIRECTORIES: [&str; 27] = [
    ".asdf",
    ".bun/install",
    ".config/mise",
    ".dotnet",
    ".elan",
    ".gem/ruby",
    ".ghcup",
    ".local/lib",
    ".local/pipx",
    ".local/share/gem/ruby",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/pnpm",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".m2/repository",
    ".nodenv",
    ".nvm",
    ".opam",
    ".pyenv",
    ".python-version",
    ".rbenv",
    ".rustup",
    ".sdkman/candidates",
    ".tool-versions",
    ".volta",
    "go/pkg/mod",
];
/// The parts of Cargo's home, which also contains `credentials.toml`.
const CARGO_ENTRIES: [&str; 5] = ["bin", "config", "config.toml", "git", "registry"];
/// The variables that list the locations of toolchains, libraries and certificates.
const LOCATION_VARIABLES: [&str; 24] = [
    "ANDROID_HOME",
    "ASDF_DATA_DIR",
    "CLASSPATH",
    "CONDA_PREFIX",
    "CPATH",
    "CURL_CA_BUNDLE",
    "GEM_HOME",
    "GEM_PATH",
    "GOMODCACHE",
    "GOROOT",
    "JAVA_HOME",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LIBRARY_PATH",
    "MISE_DATA_DIR",
    "NODE_EXTRA_CA_CERTS",
    "NODE_PATH",
    "PERL5LIB",
    "PKG_CONFIG_PATH",
    "PYENV_ROOT",
    "PYTHONPATH",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_FILE",
];
/// The symlinks in these lead to other system directories, and are too many to follow.
const SYSTEM_PROGRAM_DIRECTORIES: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
const EXECUTABLE_MODE_BITS: u32 = 0o111;

pub(super) struct ToolchainFinder<'a> {
    policy: &'a SandboxPolicy,
    home: Option<&'a Path>,
}

impl<'a> ToolchainFinder<'a> {
    pub fn new(policy: &'a SandboxPolicy, home: Option<&'a Path>) -> Self {
        Self { policy, home }
    }

    pub fn list_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if let Some(home) = self.home {
            paths.extend(HOME_DIRECTORIES.map(|name| home.join(name)));
            // Cargo also reads the config in each ancestor of the working directory.
            paths.extend(CARGO_ENTRIES.map(|name| home.join(".cargo").join(name)));
        }
        if let Some(cargo_home) = environment::get_path("CARGO_HOME") {
            paths.extend(CARGO_ENTRIES.map(|name| cargo_home.join(name)));
        }
        for name in LOCATION_VARIABLES {
            paths.extend(self.list_locations(name));
        }

        for directory in self.list_locations(environment::PATH) {
            if SYSTEM_PROGRAM_DIRECTORIES.iter().any(|system| directory == Path::new(system)) {
                continue;
            }
            for entry in directory.read_dir().into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|file_type| file_type.is_symlink()) {
                    paths.extend(self.list_program_paths(&entry.path()));
                }
            }
            paths.extend(
                directory
                    .canonicalize()
                    .ok()
                    .and_then(|target| self.find_installation_prefix(&target)),
            );
            paths.push(directory);
        }
        paths.sort();
        paths.dedup();
        paths
    }

    /// Returns `program` and the installation that contains its target, if that is an executable.
    pub fn list_program_paths(&self, program: &Path) -> Vec<PathBuf> {
        let Ok(target) = program.canonicalize() else { return Vec::new() };
        let is_executable = target.metadata().is_ok_and(|metadata| {
            metadata.is_file() && metadata.permissions().mode() & EXECUTABLE_MODE_BITS != 0
        });
        if !is_executable || self.is_project_path(program) {
            return Vec::new();
        }

        let modules_directory =
            target.ancestors().filter(|path| path.ends_with("node_modules")).last();
        let mut paths = Vec::from_iter(modules_directory.map(Path::to_owned));
        paths.extend(target.parent().and_then(|parent| self.find_installation_prefix(parent)));
        paths.push(program.to_owned());
        paths
    }

    /// Returns the entries of the variable `name`, without those that would expose the user's files.
    fn list_locations(&self, name: &str) -> Vec<PathBuf> {
        let mut locations = Vec::new();
        for path in env::split_paths(&environment::get_raw(name).unwrap_or_default()) {
            if path.is_absolute()
                && let Ok(location) = path.canonicalize()
                && !self.is_project_path(&path)
                && !self.is_project_path(&location)
                && !self.contains_home(&location)
            {
                locations.push(path);
            }
        }
        locations
    }

    /// Returns the parent of `program_directory` if it is a toolchain, and not a project or a program's settings.
    fn find_installation_prefix(&self, program_directory: &Path) -> Option<PathBuf> {
        let prefix = program_directory.parent()?;
        if program_directory.ends_with("node_modules/.bin") {
            return Some(prefix.to_owned());
        }
        let is_installation = program_directory.ends_with("bin")
            && (prefix.join("lib").is_dir() || prefix.join("libexec").is_dir())
            && !prefix.join(".git").exists()
            && !prefix.ends_with(".local")
            && !self.contains_home(prefix);
        is_installation.then(|| prefix.to_owned())
    }

    /// Whether `path` is in the checkout or in the store, where an agent may have created symlinks.
    fn is_project_path(&self, path: &Path) -> bool {
        let is_hidden = self.policy.hidden_paths.iter().any(|hidden_path| {
            Some(hidden_path.as_path()) != self.home && path.starts_with(hidden_path)
        });
        is_hidden || self.policy.is_readable(path)
    }

    fn contains_home(&self, path: &Path) -> bool {
        path.parent().is_none() || self.home.is_some_and(|home| home.starts_with(path))
    }
}
