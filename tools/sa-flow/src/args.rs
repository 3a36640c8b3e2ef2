//! The command line of sa-flow.

use std::time::Duration;

use sa_cli::args::parse_duration;
use sa_cli::client::launch::ClientRequest;
use sa_cli::launch::workflow::WorkflowSettings;

/// Run a JavaScript workflow of agents
///
/// Runs a script that calls agent(), parallel() and pipeline(), and prints its return value: a string verbatim,
/// anything else as JSON. The script has no access to files, the network, modules or the clock. sa-workflow(7)
/// describes its API.
///
/// A workflow is a run, and its agents are its children, so the other tools watch, steer and stop them as usual.
/// A signal that kills sa-flow stops it, unless it was started with -d. Whatever its outcome, --resume continues it and
/// replays the answers of the completed agents at no cost.
///
/// Without --write, its agents can read files but not change them.
#[derive(clap::Parser)]
#[command(name = "sa-flow", version, after_long_help = AFTER_HELP)]
#[command(override_usage = "\
sa-flow [OPTIONS] SCRIPT
       sa-flow [OPTIONS] --resume RUN [SCRIPT]
       sa-flow --check SCRIPT | --list | --guide | --author TASK")]
pub struct Args {
    /// A script's path, a saved workflow's name, or - for stdin
    #[arg(value_name = "SCRIPT", required_unless_present_any = ["resume", "list", "guide", "author"])]
    pub script: Option<String>,
    #[command(flatten)]
    pub settings: WorkflowSettings,
    /// Fail the workflow and stop its agents after this long; 0 disables the limit
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Limits")]
    pub timeout: Option<Duration>,
    /// Let agents change files and run commands
    #[arg(long)]
    pub write: bool,
    /// Continue an ended workflow: replay its completed calls and reattach to its live agents. The stored script and options apply unless overridden
    #[arg(long, value_name = "RUN", group = "mode", conflicts_with = "name")]
    pub resume: Option<String>,
    /// Reuse the live or completed workflow that has this key and the same script, arguments and files, or resume an unfinished one
    #[arg(long, value_name = "KEY", conflicts_with = "resume")]
    pub key: Option<String>,
    /// Write the answer to this file, only on success, with the launch time as its mtime
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<String>,
    /// Print the run's id and return
    #[arg(short, long)]
    pub detach: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Name the run
    #[arg(short, long, value_name = "NAME")]
    pub name: Option<String>,
    /// Tag the run; repeatable
    #[arg(short, long, value_name = "TAG")]
    pub tag: Vec<String>,

    /// Parse the script, and start nothing
    #[arg(long, group = "mode", help_heading = "Writing workflows")]
    pub check: bool,
    /// List the saved and built-in workflows
    #[arg(long, group = "mode", conflicts_with = "script", help_heading = "Writing workflows")]
    pub list: bool,
    /// Print a guide to writing scripts, for you or for an agent
    #[arg(long, group = "mode", conflicts_with = "script", help_heading = "Writing workflows")]
    pub guide: bool,
    /// Have an agent write a script for this task, check it, and print it without running it
    #[arg(long, value_name = "TASK", group = "mode", conflicts_with_all = ["script", "write"], help_heading = "Writing workflows")]
    pub author: Option<String>,

    /// Execute the script on stdin in this process; for the workflow's supervisor
    #[arg(long, hide = true, group = "mode")]
    pub engine: bool,
    /// Restrict the caller's grant to these tools; for sa-mcp
    #[arg(long = "within", value_name = "LIST", hide = true, value_delimiter = ',')]
    pub caller_tools: Option<Vec<String>>,
    /// The parent agent that starts the workflow; for sa-mcp
    #[arg(long, value_name = "JSON", hide = true)]
    pub client: Option<ClientRequest>,
}

const AFTER_HELP: &str = "\
Examples:
  # Review the uncommitted work from several angles
  git diff > work.diff && sa-flow review --args 'the change in work.diff'

  # Run your own script with 16 concurrent agents and a budget of about five dollars
  sa-flow -n audit audit.js --args '[\"src/a.rs\", \"src/b.rs\"]' -j 16 --max-cost 5

  # Resume that run after a failure, with the corrected script
  sa-flow --resume audit audit.js

  # In CI, where a retry of the job continues the workflow instead of repeating it
  sa-flow audit.js --key audit --timeout 1h -o audit.md

  # Generate a script, to read before you run it
  sa-flow --author 'Find dead code in each crate, and double-check it' > dead.js

Exit status:
  0    the script returned; with -d, it was launched
  1    the script threw, every agent failed, or the workflow timed out or was stopped
  2    usage error or a script that does not parse; nothing was started
  3    a descendant run is asking; prints ID<TAB>question, and the workflow continues
  125  sa itself failed: I/O, a corrupt run, a newer format";
