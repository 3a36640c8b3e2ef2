//! The command line of sa-status.

use sa_cli::args::Selectors;

/// List runs, or show the task, log and answer of one
///
/// With no RUN, lists the live runs and the twenty that ended last, oldest first. Selectors, --usage and
/// --format read every run in the store. With a RUN, shows its prompt, usage, log, messages and result.
///
/// On a terminal a listing is a table that fits its width. Otherwise it has no header and nothing is truncated:
/// each run is a line of tab-separated fields, with - for an empty one. The fields are id, state, reason, name, agent,
/// launch time, seconds run, tokens (input plus output), US dollars and task.
///
/// --watch prints those fields, on a terminal too: first for each selected run that is live or named, then for
/// each change of state, later runs included. The changes of one run are in order. None is missed or repeated,
/// even if sa-gc deletes the run first.
///
/// sa-status changes no run. Its exit status does not depend on how runs ended; use sa-wait for that.
#[derive(clap::Parser)]
#[command(name = "sa-status", version, after_long_help = AFTER_HELP)]
pub struct Args {
    /// An id, a name or a prefix of an id; - reads ids from stdin
    #[arg(value_name = "RUN")]
    pub runs: Vec<String>,
    /// List every run
    #[arg(short, long, conflicts_with = "runs")]
    pub all: bool,
    /// List children under their parents; a RUN includes its descendants
    #[arg(long, conflicts_with_all = ["follow", "patch", "prompt"])]
    pub tree: bool,
    /// Print only ids
    #[arg(short, long, group = "view", conflicts_with = "json")]
    pub quiet: bool,
    /// Print a line of JSON for each run, log entry or total; a named run's has its "result"
    #[arg(long)]
    pub json: bool,
    /// Print every log entry in full, and a command's stderr and stdout
    #[arg(long, group = "view")]
    pub log: bool,
    /// Print one run's log as it grows, until the run ends
    #[arg(short, long, conflicts_with_all = ["quiet", "patch", "prompt", "usage", "format"])]
    pub follow: bool,
    /// Print a line for each change of state of the selected runs, until interrupted
    #[arg(long, conflicts_with_all = ["tree", "log", "follow", "patch", "prompt", "usage", "format"])]
    pub watch: bool,
    /// Print what one run changed in its worktree, for git apply
    #[arg(long, group = "view", conflicts_with = "json")]
    pub patch: bool,
    /// Print one run's complete task
    #[arg(long, group = "view", conflicts_with = "json")]
    pub prompt: bool,
    /// Total the tokens and cost, over all or by group, with those of deleted runs; time selectors apply to each attempt
    #[arg(long, group = "view", value_name = "GROUP", require_equals = true)]
    pub usage: Option<Option<UsageGroup>>,
    /// The same as --usage=GROUP
    #[arg(long, value_name = "GROUP", requires = "usage")]
    pub by: Option<UsageGroup>,
    /// Print a report for CI
    #[arg(long, group = "view", conflicts_with = "json")]
    pub format: Option<ReportFormat>,
    /// Succeed when stdin names no run, or there is none to report on
    #[arg(long)]
    pub allow_empty: bool,
    #[command(flatten)]
    pub selectors: Selectors,
}

impl Args {
    pub fn requires_single_run(&self) -> bool {
        self.follow || self.patch || self.prompt
    }

    /// Returns whether the output has one line for each run.
    pub fn is_listing(&self) -> bool {
        let shows_content = self.requires_single_run() || self.log || self.format.is_some();
        !shows_content && (self.quiet || self.tree || self.runs.is_empty())
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum UsageGroup {
    Agent,
    Cwd,
    Day,
    Model,
    Tag,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    /// A job summary under 1 MiB: a table, then each error or answer, failures first
    Markdown,
    /// A test case for each run, failures first, under 10 MB
    Junit,
}

const AFTER_HELP: &str = "\
Examples:
  # Watch an agent work
  sa-status -f \"$id\"

  # Show why last night's runs failed
  sa-status --state failed --since 12h --json | jq -r .error

  # Find last week's runs that mention a deadlock
  sa-status --since 7d --grep '(?i)deadlock'

  # Apply what an agent did in its worktree
  sa-wait \"$id\" && sa-status --patch \"$id\" | git -C \"$(git rev-parse --show-toplevel)\" apply

  # See what each model cost this week
  sa-status --usage=model --since 7d

  # See what each day cost
  sa-status --usage=day

  # Put a CI job's answers on its summary page
  sa-status --format markdown --tag \"ci-$JOB\" >>\"$GITHUB_STEP_SUMMARY\"

Exit status:
  0    success, regardless of the state of the runs
  2    bad usage, an unknown run, no patch to print, or no run on stdin or to report on
  125  an internal error: I/O, a corrupt run, a newer format; the other runs are still shown";
