//! Describes a process to start. [`CommandSpec::spawn_process`] is the only function that starts one.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;

use rustix::process::{Signal, getpid, getppid};

use crate::ownership::ProcessOwnership;
use crate::restrictions::ProcessRestrictions;
use crate::{environment, platform, resources, signal};

/// The search path that `execvp` uses when `PATH` is unset.
const DEFAULT_SEARCH_PATH: &str = "/usr/bin:/bin";

/// The variables of this process that a child inherits. There is no default: each caller chooses.
#[derive(Clone, Debug)]
pub enum EnvironmentPolicy {
    Inherit,
    InheritExcept(Vec<OsString>),
}

impl EnvironmentPolicy {
    /// Returns the policy that passes on every variable except those in `names`.
    pub fn inherit_except(names: impl IntoIterator<Item: Into<OsString>>) -> Self {
        Self::InheritExcept(names.into_iter().map(Into::into).collect())
    }
}

/// The process group that a child runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessGroup {
    /// The group of this process, so a terminal's signals reach both.
    Shared,
    /// A new group. The child keeps running when this process exits.
    Independent,
    /// A new group. The child receives SIGTERM when the thread that started it exits.
    Supervised,
}

/// The standard streams of a child.
#[derive(Debug)]
pub struct StandardStreams {
    pub stdin: Stdio,
    pub stdout: Stdio,
    pub stderr: Stdio,
}

impl StandardStreams {
    /// Connects all three streams to pipes.
    pub fn new_piped() -> Self {
        Self { stdin: Stdio::piped(), stdout: Stdio::piped(), stderr: Stdio::piped() }
    }

    /// Connects stdin to `/dev/null`, and stdout and stderr to pipes.
    pub fn new_captured() -> Self {
        Self { stdin: Stdio::null(), ..Self::new_piped() }
    }
}

/// A program with its arguments, working directory, environment and process group.
#[derive(Clone, Debug)]
pub struct CommandSpec {
    program: OsString,
    arguments: Vec<OsString>,
    directory: Option<PathBuf>,
    /// The differences from the environment of this process. `None` unsets the variable.
    variable_changes: BTreeMap<OsString, Option<OsString>>,
    process_group: ProcessGroup,
    ownership: ProcessOwnership,
    restrictions: Option<Arc<ProcessRestrictions>>,
}

impl CommandSpec {
    pub fn new(program: impl Into<OsString>, environment_policy: EnvironmentPolicy) -> Self {
        let variable_changes = match environment_policy {
            EnvironmentPolicy::Inherit => BTreeMap::new(),
            EnvironmentPolicy::InheritExcept(names) => {
                names.into_iter().map(|name| (name, None)).collect()
            }
        };
        Self {
            program: program.into(),
            arguments: Vec::new(),
            directory: None,
            variable_changes,
            process_group: ProcessGroup::Shared,
            ownership: ProcessOwnership::Inherited,
            restrictions: None,
        }
    }

    pub fn add_arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.arguments.push(argument.as_ref().to_owned());
        self
    }

    pub fn add_args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        for argument in arguments {
            self.add_arg(argument);
        }
        self
    }

    /// Sets the working directory, and `PWD` with it so that a shell does not see a stale value.
    pub fn set_directory(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        let directory = directory.as_ref();
        self.directory = Some(directory.to_owned());
        if directory.is_absolute() {
            self.set_variable(environment::PWD, directory);
        }
        self
    }

    pub fn set_variable(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.variable_changes.insert(name.as_ref().to_owned(), Some(value.as_ref().to_owned()));
        self
    }

    pub fn remove_variable(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.variable_changes.insert(name.as_ref().to_owned(), None);
        self
    }

    /// Sets the variable `name`, or removes it if `value` is `None`.
    pub fn assign_variable(&mut self, name: &str, value: Option<impl AsRef<OsStr>>) -> &mut Self {
        match value {
            Some(value) => self.set_variable(name, value),
            None => self.remove_variable(name),
        }
    }

    pub fn set_process_group(&mut self, process_group: ProcessGroup) -> &mut Self {
        self.process_group = process_group;
        self
    }

    pub fn set_ownership(&mut self, ownership: ProcessOwnership) -> &mut Self {
        self.ownership = ownership;
        self
    }

    /// Makes the child apply `restrictions` to itself before it executes the program.
    pub fn set_restrictions(&mut self, restrictions: Arc<ProcessRestrictions>) -> &mut Self {
        self.restrictions = Some(restrictions);
        self
    }

    /// Makes the program and its arguments the last arguments of `wrapper`, which is a program and its own.
    pub fn prepend_wrapper(&mut self, wrapper: &[&OsStr]) -> &mut Self {
        let mut argv: Vec<OsString> = wrapper.iter().map(Into::into).collect();
        argv.push(self.program.clone());
        argv.append(&mut self.arguments);
        self.program = argv.remove(0);
        self.arguments = argv;
        self
    }

    /// Puts `directory` first in the child's `PATH`, unless it is in `PATH` already.
    pub fn prepend_search_path(&mut self, directory: &Path) -> &mut Self {
        self.extend_search_path(directory, |directories, added| directories.insert(0, added))
    }

    /// Puts `directory` last in the child's `PATH`, unless it is in `PATH` already.
    pub fn append_search_path(&mut self, directory: &Path) -> &mut Self {
        self.extend_search_path(directory, Vec::push)
    }

    fn extend_search_path(
        &mut self,
        directory: &Path,
        insert: fn(&mut Vec<PathBuf>, PathBuf),
    ) -> &mut Self {
        let mut directories: Vec<PathBuf> = env::split_paths(&self.get_search_path()).collect();
        if directories.iter().any(|listed| listed == directory) {
            return self;
        }
        insert(&mut directories, directory.to_owned());
        // A directory whose path contains a colon cannot be listed.
        if let Ok(search_path) = env::join_paths(directories) {
            self.set_variable(environment::PATH, search_path);
        }
        self
    }

    pub fn get_program(&self) -> &OsStr {
        &self.program
    }

    pub fn get_args(&self) -> &[OsString] {
        &self.arguments
    }

    pub fn get_directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    /// Returns the whole environment of the child.
    pub fn list_variables(&self) -> Vec<(OsString, OsString)> {
        let mut variables: Vec<_> = environment::list_variables()
            .filter(|(name, _)| !self.variable_changes.contains_key(name))
            .collect();
        for (name, value) in &self.variable_changes {
            variables.extend(value.clone().map(|value| (name.clone(), value)));
        }
        variables
    }

    /// Returns the variables that are set (`Some`) or unset (`None`) for the child, sorted by name.
    pub fn get_variable_changes(&self) -> impl Iterator<Item = (&OsStr, Option<&OsStr>)> {
        self.variable_changes.iter().map(|(name, value)| (name.as_os_str(), value.as_deref()))
    }

    /// Returns the value that the variable `name` has in the child.
    pub fn get_variable(&self, name: &str) -> Option<OsString> {
        match self.variable_changes.get(OsStr::new(name)) {
            Some(changed_value) => changed_value.clone(),
            None => environment::get_raw(name),
        }
    }

    /// Returns the `PATH` in which the child's programs are looked up.
    pub fn get_search_path(&self) -> OsString {
        self.get_variable(environment::PATH).unwrap_or_else(|| DEFAULT_SEARCH_PATH.into())
    }

    /// Starts the process. The descriptors in `streams` are closed in this process before it returns.
    pub fn spawn_process(&self, streams: StandardStreams) -> io::Result<Child> {
        let mut command = self.to_std_command();
        command.stdin(streams.stdin).stdout(streams.stdout).stderr(streams.stderr);
        command.spawn()
    }

    /// Replaces this process with the program, which inherits stdout and stderr. Returns only on failure.
    pub fn replace_process(&self, stdin: Stdio) -> io::Error {
        self.to_std_command().stdin(stdin).exec()
    }

    fn to_std_command(&self) -> Command {
        #[allow(clippy::disallowed_methods)]
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        for (name, value) in &self.variable_changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }

        if self.process_group != ProcessGroup::Shared {
            command.process_group(0);
        }
        if self.process_group == ProcessGroup::Supervised {
            bind_to_parent(&mut command);
        }
        if self.ownership == ProcessOwnership::Shared {
            mark_as_shared(&mut command);
        }
        if let Some(restrictions) = self.restrictions.clone() {
            // SAFETY: `restrict_process` allocates nothing and makes only async-signal-safe system calls.
            unsafe { command.pre_exec(move || restrictions.restrict_process()) };
        }
        command
    }

    /// Runs the process to completion with stdin at `/dev/null`, and returns its output.
    pub fn capture_output(&self) -> io::Result<Output> {
        self.spawn_process(StandardStreams::new_captured())?.wait_with_output()
    }

    /// Starts the process with piped output, writes `input` to its stdin and closes that.
    /// The child must read all of `input` before it writes more than a pipe buffers.
    pub fn spawn_with_stdin(&self, input: &[u8]) -> io::Result<Child> {
        let mut child = self.spawn_process(StandardStreams::new_piped())?;
        if let Some(mut stdin) = child.stdin.take() {
            // If the child closes stdin early, its exit status reports the cause.
            let _ = stdin.write_all(input);
        }
        Ok(child)
    }
}

/// Makes the child request SIGTERM at its parent's death, and restore the inherited limit on open files.
fn bind_to_parent(command: &mut Command) {
    let parent_pid = getpid();
    let prepare_child = move || {
        // Until exec, the parent's handler would catch that SIGTERM, and the child would survive it.
        signal::restore_default_action(Signal::TERM);
        platform::request_signal_on_parent_death()?;
        // The parent may have exited before the request took effect.
        if getppid() != Some(parent_pid) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        resources::restore_file_limit()
    };
    // SAFETY: `prepare_child` allocates nothing and makes only async-signal-safe system calls.
    unsafe { command.pre_exec(prepare_child) };
}

fn mark_as_shared(command: &mut Command) {
    let prepare_child = || {
        platform::add_shared_marker();
        Ok(())
    };
    // SAFETY: `prepare_child` allocates nothing and makes only async-signal-safe system calls.
    unsafe { command.pre_exec(prepare_child) };
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn search_path_lists_each_directory_once() {
        let mut command = CommandSpec::new("true", EnvironmentPolicy::Inherit);
        command.set_variable("PATH", "/a:/b");
        command.prepend_search_path(Path::new("/b")).prepend_search_path(Path::new("/first"));
        command.append_search_path(Path::new("/a")).append_search_path(Path::new("/last"));
        assert_eq!(command.get_search_path(), "/first:/a:/b:/last");
    }

    #[test]
    fn supervised_child_does_not_inherit_sigterm_disposition() {
        let mut command = CommandSpec::new("/bin/sh", EnvironmentPolicy::Inherit);
        command.add_args(["-c", "kill -TERM $$"]).set_process_group(ProcessGroup::Supervised);

        // Unlike a handler, `SIG_IGN` survives exec, so the child can observe it.
        // SAFETY: `SIG_IGN` installs no handler.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
        let output = command.capture_output();
        signal::restore_default_action(Signal::TERM);

        assert_eq!(output.unwrap().status.signal(), Some(libc::SIGTERM));
    }

    #[test]
    fn child_does_not_inherit_excluded_variable() {
        let read_package_name = |policy| {
            let mut command = CommandSpec::new("/bin/sh", policy);
            command.add_args(["-c", "printf %s \"${CARGO_PKG_NAME-unset}\""]);
            command.capture_output().unwrap().stdout
        };
        assert_eq!(read_package_name(EnvironmentPolicy::Inherit), b"sa-os");
        assert_eq!(
            read_package_name(EnvironmentPolicy::inherit_except(["CARGO_PKG_NAME"])),
            b"unset"
        );
    }
}
