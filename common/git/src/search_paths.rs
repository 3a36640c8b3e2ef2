//! Points the search paths of the environment at the worktree, where they point at the checkout.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use sa_os::command::CommandSpec;
use sa_os::environment;
use sa_os::fs::canonicalize_or_keep;

use crate::editable_installs::list_editable_directories;
use crate::worktree::Worktree;

const PYTHON_PATH_VARIABLE: &str = "PYTHONPATH";
/// The variables that list the directories in which code is looked up. Any other variable that names the checkout
/// may do so on purpose, as the source or destination of a copy.
const SEARCH_PATH_VARIABLES: [&str; 25] = [
    "CLASSPATH",
    "CMAKE_MODULE_PATH",
    "CMAKE_PREFIX_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "DYLD_LIBRARY_PATH",
    "ERL_LIBS",
    "GEM_PATH",
    "GOPATH",
    "JULIA_LOAD_PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "MYPYPATH",
    "NODE_PATH",
    "OCAMLPATH",
    "PATH",
    "PERL5LIB",
    "PERLLIB",
    "PKG_CONFIG_PATH",
    PYTHON_PATH_VARIABLE,
    "RUBYLIB",
    "R_LIBS",
    environment::SA_SANDBOX_PATH,
    "TEXINPUTS",
];

/// The entries of the search paths that are in the checkout, each with its counterpart in the worktree.
#[derive(Default)]
pub struct SearchPathRedirects {
    counterparts: HashMap<PathBuf, PathBuf>,
    /// The counterparts of the directories that an editable Python install names.
    python_directories: Vec<PathBuf>,
}

impl SearchPathRedirects {
    /// An ignored directory, such as that of a virtual environment, has no counterpart and stays listed.
    pub fn new(worktree: &Worktree, checkout_root: &Path) -> Self {
        let mut counterparts = HashMap::new();
        for value in SEARCH_PATH_VARIABLES.into_iter().filter_map(environment::get_raw) {
            for path in env::split_paths(&value) {
                if let Some(counterpart) = find_counterpart(worktree, checkout_root, &path) {
                    counterparts.insert(path, counterpart);
                }
            }
        }
        let python_directories = list_editable_directories(checkout_root)
            .iter()
            .filter_map(|directory| find_counterpart(worktree, checkout_root, directory))
            .collect();
        Self { counterparts, python_directories }
    }

    pub fn redirect_variables(&self, command: &mut CommandSpec) {
        self.replace_entries(command);
        if self.python_directories.is_empty() {
            return;
        }

        // Python searches the variable before any installed package.
        let value = command.get_variable(PYTHON_PATH_VARIABLE).filter(|value| !value.is_empty());
        let paths = value.iter().flat_map(env::split_paths).chain(self.python_directories.clone());
        if let Ok(new_value) = env::join_paths(paths) {
            command.set_variable(PYTHON_PATH_VARIABLE, new_value);
        }
    }

    fn replace_entries(&self, command: &mut CommandSpec) {
        if self.counterparts.is_empty() {
            return;
        }
        for name in SEARCH_PATH_VARIABLES {
            // A runner may have extended `PATH`.
            let value = if name == environment::PATH {
                Some(command.get_search_path())
            } else {
                environment::get_raw(name)
            };
            let Some(value) = value else { continue };
            let paths = env::split_paths(&value)
                .map(|path| self.counterparts.get(&path).cloned().unwrap_or(path));
            if let Ok(new_value) = env::join_paths(paths) {
                command.set_variable(name, new_value);
            }
        }
    }
}

fn find_counterpart(worktree: &Worktree, checkout_root: &Path, path: &Path) -> Option<PathBuf> {
    // A relative path follows the working directory.
    if path.is_relative() {
        return None;
    }
    let resolved_path = canonicalize_or_keep(path);
    let relative_path = resolved_path.strip_prefix(checkout_root).ok()?;
    let counterpart = worktree.get_root().components().chain(relative_path.components()).collect();
    worktree.contains_path(relative_path).then_some(counterpart)
}
