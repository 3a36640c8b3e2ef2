//! Restricts sa's own commands on files that an agent could write. Such a command has no network.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sa_os::command::CommandSpec;
use sa_os::environment;
use sa_os::restrictions::ProcessRestrictions;

use crate::control_directory::ControlDirectory;
use crate::error::SandboxError;
use crate::platform::build_offline_restrictions;
use crate::policy::SandboxPolicy;
use crate::variables::VariableFilter;

/// Dropping the value deletes its temporary directory.
#[derive(Debug)]
pub struct CommandConfinement {
    restrictions: Arc<ProcessRestrictions>,
    removed_variables: Vec<OsString>,
    directory: ControlDirectory,
}

impl CommandConfinement {
    /// The paths of `policy` must exist. One that is deleted and created again is no longer accessible.
    pub fn from_policy(mut policy: SandboxPolicy) -> Result<Self, SandboxError> {
        let filter = VariableFilter::from_policy(&policy)?;
        let removed_variables = environment::list_variables()
            .filter(|(name, value)| filter.is_removed(name, value))
            .map(|(name, _)| name)
            .collect();

        let directory = ControlDirectory::create_directory(&policy)?;
        policy.writable_paths.push(PathBuf::from(directory.get_path()));
        let restrictions =
            build_offline_restrictions(&policy).inspect_err(|_| directory.remove_directory())?;
        Ok(Self { restrictions: Arc::new(restrictions), removed_variables, directory })
    }

    /// Returns a directory that the commands can write, and an agent cannot.
    pub fn get_temp_directory(&self) -> &Path {
        self.directory.get_path()
    }

    pub fn restrict_command(&self, command: &mut CommandSpec) {
        command.set_restrictions(Arc::clone(&self.restrictions));
        command.set_variable("TMPDIR", self.get_temp_directory());
        for name in &self.removed_variables {
            command.remove_variable(name);
        }
    }
}

impl Drop for CommandConfinement {
    fn drop(&mut self) {
        self.directory.remove_directory();
    }
}
