//! The paths that every sandbox can read: the system, the toolchains, git's settings and the checkout.

mod git;
mod toolchains;

use std::path::{Path, PathBuf};

use sa_os::{environment, installation, user};

pub use self::git::list_object_directories;
use self::toolchains::ToolchainFinder;
use crate::policy::SandboxPolicy;

const SYSTEM_PATHS: [&str; 17] = [
    "/bin",
    "/etc",
    // Often a symlink into /run.
    "/etc/resolv.conf",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/var/cache/fontconfig",
    "/var/lib/dpkg",
];
/// File modes protect these from every user but root.
const ROOT_SECRET_PATHS: [&str; 7] = [
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];

impl SandboxPolicy {
    /// Lets commands read the checkout that contains the canonical `directory`, and its repository.
    pub fn add_checkout(&mut self, directory: &Path) {
        self.readable_paths.push(directory.to_owned());
        let Some(root) = git::find_project_root(directory) else { return };
        self.readable_paths.push(root.to_owned());

        if let Some(git_directory) = git::find_git_directory(root) {
            self.add_readable_path(&git_directory);
            // An agent can write the list of alternates in a worktree.
            if !self.is_hidden(root) {
                self.readable_paths.extend(list_object_directories(&git_directory));
                self.add_git_directory(&git_directory);
            }
        }
    }

    /// Lets commands read the system, the user's toolchains and git's settings. Call it after all other paths are
    /// added, because it follows no symlink that a command could have planted in those.
    pub fn add_default_paths(&mut self) {
        let home = environment::get_home_directory().and_then(|home| home.canonicalize().ok());
        let mut private_paths = Vec::from_iter(home.clone());
        if user::get_user_id() == 0 {
            private_paths.extend(ROOT_SECRET_PATHS.map(PathBuf::from));
        }
        // A home can be inside a system directory, as in many containers.
        for path in private_paths {
            if !self.is_readable(&path) {
                self.add_hidden_path(path);
            }
        }

        let mut paths = ToolchainFinder::new(self, home.as_deref()).list_paths();
        paths.extend(git::list_user_settings(home.as_deref()));
        paths.extend(installation::get_tools_directory());
        for path in SYSTEM_PATHS.map(PathBuf::from).into_iter().chain(paths) {
            self.add_default_path(&path, home.as_deref());
        }
    }

    /// Lets commands run `program`, which need not be on `PATH`.
    pub fn add_program(&mut self, program: &Path) {
        let home = environment::get_home_directory().and_then(|home| home.canonicalize().ok());
        for path in ToolchainFinder::new(self, home.as_deref()).list_program_paths(program) {
            self.add_default_path(&path, home.as_deref());
        }
    }

    fn add_default_path(&mut self, path: &Path, home: Option<&Path>) {
        let Some(canonical_path) = self.resolve_alias(path) else { return };
        let is_planted = self.is_writable(path) && canonical_path != path;
        if !is_planted
            && Some(canonical_path.as_path()) != home
            && !self.is_readable(&canonical_path)
        {
            self.readable_paths.push(canonical_path);
        }
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.hidden_paths.iter().any(|hidden_path| path.starts_with(hidden_path))
    }
}
