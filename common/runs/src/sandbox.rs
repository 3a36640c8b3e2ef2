//! Derives the paths, variables and hosts that a run may access from its request.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sa_os::fs::canonicalize_or_keep;
use sa_sandbox_core::{SandboxPolicy, list_object_directories};
use sa_store::{Run, RunFile, SandboxRequest, Store, WorktreeRequest};

/// The usual names of the directories in a checkout that contain its installed dependencies.
const DEPENDENCY_DIRECTORY_NAMES: [&str; 4] = ["node_modules", ".venv", "venv", "env"];

/// Returns the policy for `sandbox` in the canonical `directory`, which is writable.
fn build_policy(store: &Store, sandbox: &SandboxRequest, directory: &Path) -> SandboxPolicy {
    let mut policy = SandboxPolicy {
        writable_paths: sandbox.writable_paths.clone(),
        readable_paths: sandbox.readable_paths.clone(),
        allowed_variables: sandbox.allowed_variables.clone(),
        secret_variables: sandbox.secret_variables.clone(),
        allowed_hosts: sandbox.allowed_hosts.clone(),
        ..SandboxPolicy::default()
    };
    policy.writable_paths.push(directory.to_owned());
    policy.add_hidden_path(store.get_root());
    // Inside the store, the directory is the worktree of this run or of an ancestor.
    if policy.hidden_paths.iter().any(|root| directory.starts_with(root) && directory != root) {
        policy.private_checkouts.push(directory.to_owned());
    }
    policy.add_checkout(directory);
    policy
}

/// Returns the policy of `run`, which was launched for `launch_directory` and may have a `worktree`. It lacks the
/// [default paths](SandboxPolicy::add_default_paths).
pub fn build_run_policy(
    run: &Run,
    sandbox: &SandboxRequest,
    worktree: Option<&WorktreeRequest>,
    launch_directory: &Path,
) -> SandboxPolicy {
    let store = Store::from_run(run);
    match worktree {
        Some(worktree) => {
            WorktreePaths::from_run(run, worktree, launch_directory).build_policy(&store, sandbox)
        }
        None => build_policy(&store, sandbox, launch_directory),
    }
}

/// The locations of a worktree in the store, and of the checkout that it copies.
pub struct WorktreePaths<'a> {
    pub root: PathBuf,
    /// sa's git directory for the worktree.
    pub run_repository: PathBuf,
    /// The user's git directory.
    pub repository: &'a Path,
    pub checkout_root: &'a Path,
    /// The directory in the checkout that corresponds to the working directory.
    pub launch_directory: &'a Path,
}

impl<'a> WorktreePaths<'a> {
    pub fn from_run(run: &Run, worktree: &'a WorktreeRequest, launch_directory: &'a Path) -> Self {
        Self {
            root: run.get_file_path(RunFile::Worktree),
            run_repository: run.get_file_path(RunFile::Repository),
            repository: &worktree.repository,
            checkout_root: worktree.get_checkout_root(launch_directory),
            launch_directory,
        }
    }

    /// Returns the policy for `sandbox` in the worktree. It lacks the [default paths](SandboxPolicy::add_default_paths).
    pub fn build_policy(&self, store: &Store, sandbox: &SandboxRequest) -> SandboxPolicy {
        let canonical_root = canonicalize_or_keep(&self.root);
        let mut policy = build_policy(store, sandbox, &canonical_root);
        policy.resolve_alias(&self.root);
        // Otherwise a gate could pass on the checkout's code.
        if !policy.is_writable(self.checkout_root) {
            policy.add_hidden_path(self.checkout_root);
        }
        policy.readable_paths.extend(self.list_borrowed_paths());
        policy.add_git_directory(self.repository);
        policy.add_lfs_store(self.repository);
        policy
    }

    /// Returns what the worktree needs from outside: git's objects, and the checkout's dependencies.
    pub fn list_borrowed_paths(&self) -> Vec<PathBuf> {
        let mut paths = list_object_directories(&self.run_repository);
        let directories = self.launch_directory.ancestors();
        for directory in directories.take_while(|path| path.starts_with(self.checkout_root)) {
            for name in DEPENDENCY_DIRECTORY_NAMES {
                let path = directory.join(name).canonicalize();
                paths.extend(path.ok().filter(|path| is_dependency_directory(path)));
            }
        }
        paths
    }
}

/// Returns the directories in `checkout_root` that the programs on `search_path` need.
pub fn list_program_directories(search_path: &OsStr, checkout_root: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for path in env::split_paths(search_path).filter(|path| path.is_absolute()) {
        let Ok(directory) = path.canonicalize() else { continue };
        if directory.starts_with(checkout_root) && directory != checkout_root {
            let mut ancestors = directory.ancestors().take_while(|path| *path != checkout_root);
            let dependency_directory = ancestors.find(|path| is_dependency_directory(path));
            paths.push(dependency_directory.unwrap_or(&directory).to_owned());
        }
    }
    paths
}

/// Whether `directory` has Node's packages, or is an environment of Python or conda.
fn is_dependency_directory(directory: &Path) -> bool {
    directory.ends_with("node_modules")
        || directory.join("pyvenv.cfg").is_file()
        || directory.join("conda-meta").is_dir()
}
