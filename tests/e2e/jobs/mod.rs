//! Launching, queueing, waiting for and stopping runs, independent of the runner.

mod background_processes;
mod batch_trust;
mod budgets;
mod configured_limits;
mod deadlocks;
mod dependencies;
mod depfile;
mod fan_out;
mod halt;
mod hooks;
mod inherited_state;
mod inputs;
mod item_placeholder;
mod keys;
mod launch;
mod nested_runs;
mod output;
mod output_in_place;
mod path_placeholders;
mod queue;
mod requests;
mod resume;
mod resume_list;
mod settings;
mod stop;
mod streaming;
mod wait;
mod waiter_death;
mod worktree;
mod worktree_capture;
mod worktree_environment;
mod worktree_isolation;
mod worktree_patch;

use sa_tests::*;

/// The directory, relative to the environment's root, in which `block` reads and writes its files.
const BLOCK_STATE_DIRECTORY: &str = "block-state";

/// Extends `TestEnvironment` with commands that run until the test unblocks them.
trait JobEnvironment {
    /// Installs `block NAME`, which records its start, waits until it is unblocked and prints NAME.
    fn with_block_command(self) -> Self;

    /// Returns the NAME of each `block` command that has started, in start order.
    fn get_started_names(&self) -> Vec<String>;

    fn wait_for_start(&self, name: &str);

    /// Lets `block NAME` exit. The name `all` unblocks every command.
    fn unblock_command(&self, name: &str);

    /// Returns the number of runs in the store.
    fn count_runs(&self) -> usize;
}

impl JobEnvironment for TestEnvironment {
    fn with_block_command(self) -> Self {
        let state_directory = self.get_root_directory().join(BLOCK_STATE_DIRECTORY);
        self.write_file(state_directory.join("started"), "");
        let body = r#"echo "$1" >> started
            until [ -e "$1" ] || [ -e all ]; do sleep 0.02; done
            echo "$1""#;
        self.install_script("block", &format!("cd {}; {body}", state_directory.display()));
        self
    }

    fn get_started_names(&self) -> Vec<String> {
        let path = self.get_root_directory().join(BLOCK_STATE_DIRECTORY).join("started");
        self.read_file(path).lines().map(String::from).collect()
    }

    fn wait_for_start(&self, name: &str) {
        wait_until(&format!("{name} has started"), || {
            self.get_started_names().iter().any(|started_name| started_name == name)
        });
    }

    fn unblock_command(&self, name: &str) {
        self.write_file(self.get_root_directory().join(BLOCK_STATE_DIRECTORY).join(name), "");
    }

    fn count_runs(&self) -> usize {
        self.run_command("sa-status", ["--all", "-q"]).assert_success().get_lines().len()
    }
}

/// Returns the `state` of each run in the store, ordered by `item`.
fn get_states_by_item(env: &TestEnvironment) -> Vec<String> {
    let mut records = env.run_shell("sa-status --all --json").assert_success().parse_json_lines();
    records.sort_by_key(|record| record["item"].to_string());
    records.iter().map(|record| record["state"].as_str().unwrap().to_owned()).collect()
}

/// Starts `sa-launch --each` with the space-separated `arguments` and `items`.
fn spawn_each(env: &TestEnvironment, arguments: &str, items: &str) -> BackgroundCommand {
    env.build_command("sa-launch", ["--each"].into_iter().chain(arguments.split(' ')))
        .with_stdin(items.replace(' ', "\n"))
        .spawn_background()
}

/// Returns the `reason` of each record, or `-` if it is null.
fn get_reasons(records: &[Value]) -> Vec<&str> {
    records.iter().map(|record| record["reason"].as_str().unwrap_or("-")).collect()
}
