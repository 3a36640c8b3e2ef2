//! The agent runners of a test environment, and the mock model server that they call.

use std::os::unix::fs::symlink;

use super::TestEnvironment;
use crate::mock_model::MockModelServer;
use crate::paths::get_agents_directory;
use crate::runner::{ModelSize, Runner};
use crate::skip::skip_test;

impl TestEnvironment {
    /// Creates an environment for the native runner, which starts quickly and is never skipped.
    pub fn with_native_runner() -> Self {
        Self::new().with_runner(Runner::NativeOpenai).expect("the native runner needs no CLI")
    }

    /// Starts a model server and makes `runner` the default, with its small model. Returns `None`,
    /// and reports the test as skipped, if the runner's CLI is not installed.
    #[track_caller]
    pub fn with_runner(mut self, runner: Runner) -> Option<Self> {
        self.model_server = Some(MockModelServer::start_on_free_port());
        self.add_runner(runner).then_some(self)
    }

    /// Configures `runner` for the existing model server, and makes it the default. Returns false,
    /// and reports the test as skipped, if the runner's CLI is not installed.
    #[must_use]
    #[track_caller]
    pub fn add_runner(&mut self, runner: Runner) -> bool {
        if let Some(cli_name) = runner.get_cli_name()
            && !(self.add_program(cli_name) && self.add_program("node"))
        {
            return false;
        }

        self.default_runner = Some(runner);
        self.unset_variable("SA_MODEL");
        let port = self.get_model_server().get_port();
        for (name, value) in runner.configure_home(&self.get_home_directory(), port) {
            self.set_variable(name, value);
        }
        true
    }

    /// Puts `node`, `pi`, `claude` or `codex` from `tests/setup` on PATH. Returns false, and
    /// reports the test as skipped, if `name` is not installed.
    #[must_use]
    #[track_caller]
    pub fn add_program(&self, name: &str) -> bool {
        let installed_path = get_agents_directory().join("bin").join(name);
        if !installed_path.exists() {
            skip_test(&format!("{name} (run tests/setup)"));
            return false;
        }

        let link_path = self.get_bin_directory().join(name);
        if !link_path.exists() {
            symlink(installed_path, link_path).unwrap();
        }
        true
    }

    /// Returns the default runner.
    pub fn get_runner(&self) -> Runner {
        self.default_runner.expect("no runner is configured; call `with_runner` first")
    }

    pub fn get_model_server(&self) -> &MockModelServer {
        self.model_server.as_ref().expect("no model server is running; call `with_runner` first")
    }

    /// Returns the `-m` value of the default runner's small model, which is its default model.
    pub fn get_small_model(&self) -> String {
        self.get_runner().get_model_name(ModelSize::Small)
    }

    /// Returns the `-m` value of the default runner's large model.
    pub fn get_large_model(&self) -> String {
        self.get_runner().get_model_name(ModelSize::Large)
    }
}
