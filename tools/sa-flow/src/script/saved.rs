//! The workflows that have names: the built-in ones, and the files in `workflows` directories.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sa_cli::{Error, Result};
use sa_config::discovery::{Scope, list_agent_directories};
use sa_config::{BUILTIN_PREFIX, trust};

use crate::script::source::Script;

const BUILTIN_WORKFLOWS: [BuiltinWorkflow; 4] = [
    BuiltinWorkflow { name: "judge-panel", text: include_str!("../../workflows/judge-panel.js") },
    BuiltinWorkflow { name: "review", text: include_str!("../../workflows/review.js") },
    BuiltinWorkflow { name: "until-clean", text: include_str!("../../workflows/until-clean.js") },
    BuiltinWorkflow { name: "verify", text: include_str!("../../workflows/verify.js") },
];

pub struct BuiltinWorkflow {
    name: &'static str,
    text: &'static str,
}

pub enum SavedWorkflow {
    Builtin(BuiltinWorkflow),
    User(PathBuf),
    Project(PathBuf),
}

impl SavedWorkflow {
    /// Finds the workflow called `name`, in any case. `builtin:NAME` ignores files.
    pub fn find_by_name(name: &str) -> Result<Option<Self>> {
        let name = name.to_lowercase();
        if let Some(builtin_name) = name.strip_prefix(BUILTIN_PREFIX) {
            let builtin =
                BUILTIN_WORKFLOWS.into_iter().find(|builtin| builtin.name == builtin_name);
            return Ok(builtin.map(Self::Builtin));
        }
        Ok(list_saved_workflows()?.remove(&name))
    }

    pub fn read_script(&self) -> Result<Script> {
        match self {
            Self::Builtin(BuiltinWorkflow { name, text }) => {
                Script::new(format!("{BUILTIN_PREFIX}{name}"), text.to_string())
            }
            Self::User(path) | Self::Project(path) => Script::read_file(path),
        }
    }

    /// Returns whether `script`, the result of `read_script`, may run without `--trust`.
    pub fn is_trusted(&self, script: &Script) -> bool {
        match self {
            Self::Builtin(_) | Self::User(_) => true,
            Self::Project(path) => trust::is_trusted(path, script.text.as_bytes()),
        }
    }

    pub fn get_origin_name(&self) -> &'static str {
        match self {
            Self::Builtin(_) => "builtin",
            Self::User(_) => "user",
            Self::Project(_) => "project",
        }
    }

    pub fn get_path(&self) -> Option<&Path> {
        match self {
            Self::Builtin(_) => None,
            Self::User(path) | Self::Project(path) => Some(path),
        }
    }
}

/// Maps each name, in lowercase, to the workflow of that name with the highest precedence.
pub fn list_saved_workflows() -> Result<BTreeMap<String, SavedWorkflow>> {
    let mut workflows = BTreeMap::new();
    for builtin in BUILTIN_WORKFLOWS {
        workflows.insert(builtin.name.to_owned(), SavedWorkflow::Builtin(builtin));
    }

    let working_directory = std::env::current_dir()
        .map_err(|error| Error::from_io("get the working directory", error))?;
    for directory in list_agent_directories(&working_directory) {
        for file in directory.list_workflows() {
            let workflow = match directory.scope {
                Scope::User => SavedWorkflow::User(file.path),
                Scope::Project => SavedWorkflow::Project(file.path),
            };
            workflows.insert(file.name.to_lowercase(), workflow);
        }
    }
    Ok(workflows)
}
