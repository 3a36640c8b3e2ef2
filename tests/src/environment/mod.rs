//! The isolated directories, variables and processes of one test.

mod agents;
mod runs;
mod system_path;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use self::system_path::prepare_system_directories;
use crate::command::{BackgroundCommand, CommandBuilder};
use crate::mock_model::MockModelServer;
use crate::output::CommandOutput;
use crate::paths::get_tools_directory;
use crate::polling::{TEST_TIMEOUT, poll_until};
use crate::process::{ProcessInfo, Signal, list_processes_in, send_signal};
use crate::runner::Runner;
use crate::skip::skip_test;

const DISABLED_SANDBOX_SETTING: &str = "sandbox.enabled = false\n";

/// A temporary directory with `home/`, `work/` (the working directory), `tmp/` and `bin/` (first on
/// PATH). `SA_HOME` is `store/`, which is not created. Dropping the environment kills its remaining
/// processes.
pub struct TestEnvironment {
    root_directory: TempDir,
    variables: BTreeMap<String, OsString>,
    default_runner: Option<Runner>,
    model_server: Option<MockModelServer>,
}

impl Default for TestEnvironment {
    fn default() -> Self {
        Self::new()
    }
}

impl TestEnvironment {
    /// Creates an environment with the built tools on PATH, and no agent CLI, API key or model.
    pub fn new() -> Self {
        let parent_directory = std::env::temp_dir().canonicalize().unwrap();
        let root_directory = TempDir::with_prefix_in("sa-test-", parent_directory).unwrap();
        let root_path = root_directory.path().to_owned();
        for name in ["home", "work", "tmp", "bin"] {
            fs::create_dir(root_path.join(name)).unwrap();
        }

        let mut path_directories = vec![root_path.join("bin"), get_tools_directory()];
        path_directories.extend(prepare_system_directories(&root_path));

        let mut env = Self {
            root_directory,
            variables: BTreeMap::new(),
            default_runner: None,
            model_server: None,
        };
        env.set_variable("PATH", std::env::join_paths(path_directories).unwrap());
        env.set_variable("HOME", env.get_home_directory());
        env.set_variable("SA_HOME", env.get_store_directory());
        env.set_variable("XDG_CONFIG_HOME", env.get_home_directory().join(".config"));
        env.set_variable("TMPDIR", root_path.join("tmp"));
        env.set_variable("LANG", "C.UTF-8");
        env.set_variable("DO_NOT_TRACK", "1");
        env.set_variable("GIT_CONFIG_NOSYSTEM", "1");
        env.set_variable("GIT_CEILING_DIRECTORIES", root_path);
        // Only the tests of the sandbox itself are skipped on such a kernel.
        if !sa_sandbox_core::is_supported() {
            env.disable_sandbox();
        }
        env
    }

    /// Returns whether all `programs` are on PATH. If not, reports the test as skipped.
    #[must_use]
    #[track_caller]
    pub fn require_programs(&self, programs: &[&str]) -> bool {
        for program in programs {
            let mut directories = std::env::split_paths(&self.variables["PATH"]);
            if !directories.any(|directory| directory.join(program).exists()) {
                skip_test(program);
                return false;
            }
        }
        true
    }

    pub fn get_root_directory(&self) -> &Path {
        self.root_directory.path()
    }

    pub fn get_home_directory(&self) -> PathBuf {
        self.get_root_directory().join("home")
    }

    pub fn get_store_directory(&self) -> PathBuf {
        self.get_root_directory().join("store")
    }

    pub fn get_bin_directory(&self) -> PathBuf {
        self.get_root_directory().join("bin")
    }

    pub fn get_working_directory(&self) -> PathBuf {
        self.get_root_directory().join("work")
    }

    /// Resolves `path` against the working directory, or against the home directory if it starts
    /// with `~/`. All file methods resolve paths in this way.
    pub fn resolve_path(&self, path: impl AsRef<Path>) -> PathBuf {
        match path.as_ref().strip_prefix("~") {
            Ok(relative_path) => self.get_home_directory().join(relative_path),
            Err(_) => self.get_working_directory().join(path),
        }
    }

    /// Writes a file, creating its parent directories, and returns its absolute path.
    pub fn write_file(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.resolve_path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn read_file(&self, path: impl AsRef<Path>) -> String {
        let path = self.resolve_path(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    pub fn has_file(&self, path: impl AsRef<Path>) -> bool {
        self.resolve_path(path).exists()
    }

    /// Installs `body` as the executable `name` on PATH, and returns its path. `body` is a shell
    /// script unless it starts with `#!`.
    pub fn install_script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.get_bin_directory().join(name);
        let shebang = if body.starts_with("#!") { "" } else { "#!/bin/sh\n" };
        // `name` may be a symlink to an installed CLI, whose target must not be overwritten.
        let _ = fs::remove_file(&path);
        // Write the file from a child process. Another test's fork could inherit a descriptor that
        // this process opened for writing, and executing the file would then fail with ETXTBSY.
        self.build_command("tee", [&path])
            .with_stdin(format!("{shebang}{body}\n"))
            .run_to_exit()
            .assert_success();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Prepends `toml` to sa's config.toml, so that its top-level keys are not part of an existing
    /// table.
    pub fn add_config(&self, toml: &str) {
        let path = self.resolve_path("~/.config/sa/config.toml");
        let existing_config = fs::read_to_string(&path).unwrap_or_default();
        let mut config = format!("{toml}\n{existing_config}");
        // The setting must occur once, and before the first table header.
        if config.contains(DISABLED_SANDBOX_SETTING) {
            config =
                DISABLED_SANDBOX_SETTING.to_owned() + &config.replace(DISABLED_SANDBOX_SETTING, "");
        }
        self.write_file(path, config);
    }

    /// Makes `--no-sandbox` the default.
    pub fn disable_sandbox(&self) {
        self.add_config(DISABLED_SANDBOX_SETTING.trim_end());
    }

    /// Initializes a git repository on `main` in the working directory, and commits all its files.
    pub fn init_repository(&self) {
        let config_file =
            fs::File::options().create(true).append(true).open(self.resolve_path("~/.gitconfig"));
        config_file
            .unwrap()
            .write_all(b"[user]\nname = test\nemail = test@example.invalid\n")
            .unwrap();
        self.run_shell("git init -qb main && git add -A && git commit -q --allow-empty -m start")
            .assert_success();
    }

    pub fn set_variable(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.insert(name.to_owned(), value.as_ref().to_owned());
    }

    pub fn unset_variable(&mut self, name: &str) {
        self.variables.remove(name);
    }

    pub fn get_variables(&self) -> &BTreeMap<String, OsString> {
        &self.variables
    }

    /// Builds a standard `Command` with this environment's variables and working directory.
    pub fn build_std_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(self.get_working_directory());
        command
    }

    /// Builds a command whose stdin, variables, directory and timeout can still be set.
    pub fn build_command(
        &self,
        program: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> CommandBuilder {
        let mut command = self.build_std_command(program);
        command.args(arguments);
        CommandBuilder::new(command)
    }

    #[track_caller]
    pub fn run_command(
        &self,
        program: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> CommandOutput {
        self.build_command(program, arguments).run_to_exit()
    }

    #[track_caller]
    pub fn spawn_command(
        &self,
        program: &str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> BackgroundCommand {
        self.build_command(program, arguments).spawn_background()
    }

    /// Runs `sh -c script`.
    #[track_caller]
    pub fn run_shell(&self, script: impl AsRef<str>) -> CommandOutput {
        self.run_command("sh", ["-c", script.as_ref()])
    }

    /// Returns the live processes that were started in this environment, and their descendants.
    pub fn list_processes(&self) -> Vec<ProcessInfo> {
        list_processes_in(self.get_root_directory())
    }

    /// Waits until `list_processes` is empty.
    #[track_caller]
    pub fn wait_for_no_processes(&self) {
        let is_empty = poll_until(TEST_TIMEOUT, || self.list_processes().is_empty());
        assert!(is_empty, "timed out waiting for processes to exit: {:#?}", self.list_processes());
    }

    /// Sends SIGKILL to every process in `list_processes`, until none is left.
    pub fn kill_processes(&self) {
        // Repeat, because a process can fork between the listing and the signal.
        poll_until(TEST_TIMEOUT, || {
            let processes = self.list_processes();
            for process in &processes {
                send_signal(process.pid, Signal::KILL);
            }
            processes.is_empty()
        });
    }
}

impl Drop for TestEnvironment {
    fn drop(&mut self) {
        self.kill_processes();
    }
}
