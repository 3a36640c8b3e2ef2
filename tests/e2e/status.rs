//! sa-status: listings, the details of one run, its log and its patch.

mod detail;
mod list;
mod log;
mod patch;
mod record_fields;
mod report_limits;
mod selectors;
mod usage;
mod watch;

use sa_tests::*;

use crate::support::{launch_and_wait, overwrite_run_file};

/// A shell command that runs until the file `go` exists.
const WAIT_FOR_GO_FILE: &str = "until [ -e go ]; do sleep 0.02; done";

fn run_status(env: &TestEnvironment, args: &[&str]) -> CommandOutput {
    env.run_command("sa-status", args)
}
