//! Launching runs in a test environment, and inspecting them through `sa-status`.

use std::ffi::OsStr;

use serde_json::Value;

use super::TestEnvironment;
use crate::polling::{TEST_TIMEOUT, poll_until};
use crate::process::{Signal, send_signal};

impl TestEnvironment {
    /// Runs `sa-launch`, asserts that it succeeds, and returns the run id that it printed.
    #[track_caller]
    pub fn launch_run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
        self.run_command("sa-launch", arguments).assert_success().get_single_line()
    }

    /// Returns the output of `sa-status --json` for `run`, an id or a name.
    #[track_caller]
    pub fn read_record(&self, run: &str) -> Value {
        self.run_command("sa-status", ["--json", run]).assert_success().parse_json()
    }

    /// Waits until `run` is in `state`, and returns its record.
    #[track_caller]
    pub fn wait_for_state(&self, run: &str, state: &str) -> Value {
        let record = self.poll_record(run, |record| record["state"] == state);
        assert!(record["state"] == state, "timed out waiting for {run} to be {state}: {record}");
        record
    }

    /// Waits until `run` has a supervisor, and returns its pid.
    #[track_caller]
    pub fn get_supervisor_pid(&self, run: &str) -> u32 {
        let record = self
            .poll_record(run, |record| !record["pid"].is_null() || !record["ended_at"].is_null());
        let Some(pid) = record["pid"].as_u64() else { panic!("{run} has no supervisor: {record}") };
        pid as u32
    }

    /// Kills the supervisor of `run`, and waits until the run is reported as lost.
    #[track_caller]
    pub fn kill_supervisor(&self, run: &str) {
        send_signal(self.get_supervisor_pid(run), Signal::KILL);
        assert_eq!(self.wait_for_state(run, "failed")["reason"], "lost");
    }

    /// Returns the first record of `run` that satisfies `predicate`, or the last one on timeout.
    fn poll_record(&self, run: &str, predicate: impl Fn(&Value) -> bool) -> Value {
        let mut record = Value::Null;
        poll_until(TEST_TIMEOUT, || {
            record = self.read_record(run);
            predicate(&record)
        });
        record
    }
}
