//! The command line of sa-sandbox.

use std::ffi::OsString;
use std::path::PathBuf;

/// Run the commands of an agent in a sandbox
///
/// sa-launch starts sa-sandbox for each run that has a shell or a gate. To run a command of your own in a sandbox, use sa-launch --sandbox --exec.
///
/// What a sandbox allows is described in sa-sandbox(7).
#[derive(clap::Parser)]
#[command(name = "sa-sandbox", version, after_long_help = AFTER_HELP)]
pub struct Args {
    /// server or executor, the two processes of a sandbox; or run, to start CMD in it
    #[arg(value_name = "ROLE", hide_possible_values = true)]
    pub role: ProcessRole,

    /// The directory with the socket and the temporary files of the sandbox
    #[arg(value_name = "DIR")]
    pub control_path: PathBuf,

    /// The program and its arguments
    #[arg(value_name = "CMD", trailing_var_arg = true, allow_hyphen_values = true)]
    #[arg(required_if_eq("role", "run"))]
    pub argv: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ProcessRole {
    Server,
    Executor,
    Run,
}

const AFTER_HELP: &str = "\
Examples:
  # Try a command as an agent would run it
  sa-launch -w --sandbox --exec make check

Exit status:
  0    success; with run, the status is that of CMD
  2    invalid usage
  125  the sandbox is not running, or cannot start";
