//! The harness for end-to-end tests: real tools and agent CLIs, a temporary home, a mock model.
//!
//! ```ignore
//! use sa_tests::*;
//!
//! #[test]
//! fn launch_prints_stdout_of_command() {
//!     let env = TestEnvironment::new();
//!     env.run_shell("sa-launch -w --exec echo hi").assert_success().assert_stdout_eq("hi\n");
//! }
//!
//! // One test for each runner. `test_each_runner!(name, [Pi, Codex], |env| …)` selects some.
//! test_each_runner!(steer_replaces_answer_of_running_agent, |env| {
//!     let id = env.launch_run(["::barrier busy ::say first"]);
//!     env.get_model_server().wait_for_barrier("busy");
//!     env.run_command("sa-steer", [&id, "::say second"]).assert_success();
//!     env.get_model_server().open_barrier("busy");
//!     env.run_command("sa-wait", [&id]).assert_success().assert_stdout_eq("second\n");
//! });
//! ```
//!
//! | Item | Provides |
//! |---|---|
//! | [`mock_model`] | the script language, barriers and recorded requests |
//! | [`TestEnvironment`] | files, git, run records, live processes |
//! | [`CommandBuilder`], [`BackgroundCommand`], [`CommandOutput`] | stdin, signals, assertions |
//! | [`store_fixture`] | thousands of finished runs of any age |
//! | [`Runner`] | each runner's configuration, model names and prices |
//!
//! Agents and their gates run in the sandbox, as they do for a user. A test whose commands must reach outside
//! the working directory passes the narrowest option, such as `--add-dir`.
//!
//! Cargo does not build other packages' binaries for a test, so build the tools first:
//! `cargo build --workspace && cargo test -p sa-tests --test e2e FILTER`. `make test` does both,
//! after `tests/setup` has installed the agent CLIs. `SA_TEST_BIN` overrides the tools' directory.

mod command;
mod environment;
mod kernel;
mod macros;
pub mod mock_model;
mod model_api;
mod output;
mod paths;
mod polling;
mod process;
mod runner;
mod shell;
mod skip;
pub mod store_fixture;

pub use command::{BackgroundCommand, CommandBuilder};
pub use environment::TestEnvironment;
pub use kernel::{KernelLimit, require_landlock, require_namespaces};
pub use mock_model::{MockModelServer, ModelRequest};
pub use model_api::ModelApi;
pub use output::CommandOutput;
pub use paths::{get_agents_directory, get_repository_root, get_tools_directory};
pub use polling::{TEST_TIMEOUT, wait_until};
pub use process::{ProcessInfo, Signal, send_signal};
pub use runner::{ModelSize, Runner};
pub use serde_json::{Value, json};
pub use shell::quote_for_shell;
pub use skip::skip_test;
