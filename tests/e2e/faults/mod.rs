//! Crashes, corruption and resource exhaustion. Each must end in a correct state or a clear error.

mod batch_recovery;
pub mod chaos;
mod clock;
mod corruption;
mod crash;
mod disk_full;
mod format;
mod limits;
mod relocation;
mod stalls;
mod users;

use sa_tests::*;

/// Extends `TestEnvironment` with commands that record their execution outside the store.
trait FaultEnvironment {
    /// Installs `mark NAME`, which appends NAME to the file `marks` and prints it, and
    /// `block NAME`, which does the same but waits for `unblock_command` before it prints.
    fn with_marker_commands(self) -> Self;

    /// Returns how many times `mark NAME` or `block NAME` has started.
    fn count_starts(&self, name: &str) -> usize;

    /// Launches `block NAME` with `options`, waits until it has started, and returns the run id.
    fn launch_blocked_run(&self, name: &str, options: &[&str]) -> String;

    fn unblock_command(&self, name: &str);

    /// Waits until `run` has ended, and returns its record.
    fn wait_for_record(&self, run: &str) -> Value;

    /// Asserts that the store accepts a new run, and that `sa-gc` can then delete every run.
    fn assert_store_is_usable(&self);
}

impl FaultEnvironment for TestEnvironment {
    fn with_marker_commands(self) -> Self {
        let marks_path = self.write_file("marks", "");
        let append_mark = format!(r#"echo "$1" >> {}"#, marks_path.display());
        let wait_for_unblock =
            format!(r#"until [ -e {}."$1" ]; do sleep 0.02; done"#, marks_path.display());
        self.install_script("mark", &format!(r#"{append_mark}; echo "$1""#));
        self.install_script("block", &format!(r#"{append_mark}; {wait_for_unblock}; echo "$1""#));
        self
    }

    fn count_starts(&self, name: &str) -> usize {
        self.read_file("marks").lines().filter(|&line| line == name).count()
    }

    fn launch_blocked_run(&self, name: &str, options: &[&str]) -> String {
        let id = self.launch_run([options, &["--exec", "block", name]].concat());
        wait_until(&format!("{name} has started"), || self.count_starts(name) > 0);
        id
    }

    fn unblock_command(&self, name: &str) {
        self.write_file(format!("marks.{name}"), "");
    }

    #[track_caller]
    fn wait_for_record(&self, run: &str) -> Value {
        self.run_command("sa-wait", ["--json", run])
            .assert_satisfies(|output| output.exit_code <= 1, "exit 0 or 1")
            .parse_json()
    }

    #[track_caller]
    fn assert_store_is_usable(&self) {
        self.run_shell("sa-launch -w -j 1 --exec echo usable")
            .assert_success()
            .assert_stdout_eq("usable\n");
        self.run_shell("sa-status --all -q | sa-wait -q")
            .assert_satisfies(|output| output.exit_code <= 1, "exit 0 or 1");
        self.wait_for_no_processes();
        self.run_shell(r#"sa-gc --older-than 0 && sa-status --all -q && ls -A "$SA_HOME/runs""#)
            .assert_success()
            .assert_stderr_eq("")
            .assert_stdout_eq("");
    }
}

/// Returns the `reason` of a failed run, or the `state` of any other run.
fn get_outcome(record: &Value) -> &str {
    record["reason"].as_str().or(record["state"].as_str()).expect("the record has no `state`")
}
