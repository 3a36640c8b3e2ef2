//! The sandbox of sa-sandbox(7). Every secret and listener is one that the test has created.

mod canaries;
mod files;
mod git;
mod nesting;
mod network;
mod options;
mod toolchains;

use sa_tests::*;

use crate::support::{assert_contains, assert_contains_all};

/// The content of every file and variable that must not be readable.
const SECRET: &str = "canary-value";
const ALL_GUARANTEES: [&str; 8] =
    ["reads", "writes", "metadata", "git", "environment", "network", "loopback", "signals"];

/// Generates a module `$name` with two tests, which call `$body` with and without namespaces.
macro_rules! test_each_kernel {
    ($name:ident, $body:expr) => {
        mod $name {
            use super::*;

            fn run_test() {
                let body: fn(&mut TestEnvironment) = $body;
                body(&mut TestEnvironment::with_native_runner());
            }

            #[test]
            fn with_namespaces() {
                if require_namespaces() {
                    run_test();
                }
            }

            #[test]
            fn without_namespaces() {
                if require_landlock() {
                    KernelLimit::NoNamespaces.apply_to_thread();
                    run_test();
                }
            }
        }
    };
}
use test_each_kernel;

/// Returns `None`, and reports the test as skipped, if no sandbox can start.
#[track_caller]
fn create_environment() -> Option<TestEnvironment> {
    require_landlock().then(TestEnvironment::with_native_runner)
}

/// Runs `script` as a sandboxed command with the launch options `args`.
#[track_caller]
fn run_sandboxed(env: &TestEnvironment, args: &[&str], script: &str) -> CommandOutput {
    env.run_command(
        "sa-launch",
        [&["-w", "--sandbox"], args, &["--exec", "sh", "-ec", script]].concat(),
    )
}

/// Runs `script` as the only command of an agent, and returns what that printed.
#[track_caller]
fn run_in_agent(env: &TestEnvironment, args: &[&str], script: &str) -> String {
    env.install_script("agent-script", script);
    let args = [&["-w"], args, &["::sh agent-script ::result"]].concat();
    env.run_command("sa-launch", args).assert_success().stdout
}

#[track_caller]
fn run_to_record(env: &TestEnvironment, args: &[&str]) -> Value {
    env.run_command("sa-launch", [&["-w", "--json"], args].concat()).parse_json()
}

fn list_enforced(record: &Value) -> Vec<&str> {
    let names = record["sandbox"]["enforced"].as_array().unwrap_or_else(|| panic!("{record}"));
    names.iter().map(|name| name.as_str().unwrap()).collect()
}

#[track_caller]
fn assert_excludes(text: &str, substring: &str) {
    assert!(!text.contains(substring), "expected no {substring:?} in:\n{text:.3000}");
}
