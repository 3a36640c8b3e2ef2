//! A test environment whose commands are measured and whose processes the watchdog can kill.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use sa_tests::TestEnvironment;

use crate::command::BenchCommand;
use crate::measure::{self, ResourceUsage};
use crate::watchdog::Watchdog;

pub struct BenchEnvironment {
    env: Arc<TestEnvironment>,
    watchdog: Arc<Watchdog>,
}

/// Returns the directory that holds dropped environments until the benchmark ends.
///
/// On ext4 without a journal, creating files is slow for a minute after many deletions, which would
/// distort the next section.
pub fn get_trash_directory() -> PathBuf {
    std::env::temp_dir().join(format!("sa-bench-{}", std::process::id()))
}

impl BenchEnvironment {
    pub fn new(env: TestEnvironment, watchdog: Arc<Watchdog>) -> Self {
        let env = Arc::new(env);
        watchdog.register_environment(&env);
        Self { env, watchdog }
    }

    /// Prepares `command_line`, which is split at whitespace.
    pub fn prepare_command(&self, command_line: &str) -> BenchCommand {
        let mut words = command_line.split_whitespace();
        let program_name = words.next().expect("the command line is not empty");
        // With a bare program name, std would fork this process instead of using posix_spawn.
        let mut command = self.build_std_command(self.find_program(program_name));
        command.args(words);
        BenchCommand::new(command, Arc::clone(&self.watchdog))
    }

    /// Measures `work` and every process that it starts.
    pub fn measure_work<T>(&self, work: impl FnOnce() -> T) -> (ResourceUsage, T) {
        measure::measure_work(&self.watchdog, work)
    }

    /// Blocks until every descendant of this process has exited.
    pub fn wait_for_descendants(&self) {
        measure::reap_descendants();
        self.watchdog.assert_not_cancelled();
    }

    /// Asserts that exactly `expected_count` runs are in one of the comma-separated `states`.
    #[track_caller]
    pub fn assert_run_count(&self, states: &str, expected_count: usize) {
        let stdout = self.prepare_command("sa-status -q --state").with_arg(states).run_to_exit();
        assert_eq!(stdout.read_lines().len(), expected_count);
    }

    /// Returns the pids of this environment's processes that are named `process_name`.
    pub fn find_pids(&self, process_name: &str) -> Vec<u32> {
        let processes = self.list_processes().into_iter();
        processes
            .filter(|process| process.name == process_name)
            .map(|process| process.pid)
            .collect()
    }

    fn find_program(&self, name: &str) -> PathBuf {
        for directory in std::env::split_paths(&self.get_variables()["PATH"]) {
            let path = directory.join(name);
            if path.exists() {
                return path;
            }
        }
        panic!("{name} is not on PATH");
    }
}

impl Deref for BenchEnvironment {
    type Target = TestEnvironment;

    fn deref(&self) -> &TestEnvironment {
        &self.env
    }
}

impl Drop for BenchEnvironment {
    fn drop(&mut self) {
        self.kill_processes();

        let root_directory = self.get_root_directory();
        let trash_directory = get_trash_directory();
        let destination = trash_directory.join(root_directory.file_name().unwrap());
        if fs::create_dir_all(&trash_directory).is_ok() {
            let _ = fs::rename(root_directory, destination);
        }
    }
}
