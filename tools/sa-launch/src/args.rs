//! The command line of sa-launch.

use clap::Arg;
use clap::builder::NonEmptyStringValueParser;
use sa_cli::launch::options::LaunchOptions;
use sa_runs::halt::HaltPolicy;

/// Start an agent or a command as a job
///
/// Prints the run's id and returns; the run outlives the shell. With -w it waits and prints the answer instead.
///
/// The task is TASK, or stdin if TASK is "-", or is missing and stdin is not a terminal. --stdin appends stdin to TASK.
/// Piped text that would be ignored is an error; a stdin that the calling shell shares, as in a read loop, stays unread.
/// Put -- before a task that starts with a dash.
///
/// An agent can read files but not change them, unless its file or --write allows that.
#[derive(clap::Parser)]
#[command(name = "sa-launch", version, after_long_help = AFTER_HELP)]
#[command(
    override_usage = "sa-launch [OPTIONS] [TASK]\n       sa-launch [OPTIONS] [TASK] --exec CMD [ARG]..."
)]
#[command(mut_args = shorten_help, after_help = SHORT_AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    pub options: LaunchOptions,
    /// The arguments after TASK, which are rejected
    #[arg(hide = true)]
    pub extra_arguments: Vec<String>,

    /// Append stdin to the task
    #[arg(long, conflicts_with = "item_list", help_heading = "Input and output")]
    pub stdin: bool,
    /// Wait and print the answer; a signal that kills this process stops the runs that it started
    #[arg(short, long, help_heading = "Input and output")]
    pub wait: bool,
    /// With -w, print each answer as its run ends, instead of in input order
    #[arg(long, requires = "wait", help_heading = "Input and output")]
    pub unordered: bool,
    /// Print JSON records instead of ids or answers
    #[arg(long, help_heading = "Input and output")]
    pub json: bool,
    /// Accept an empty task, --stdin, -i file or list of items
    #[arg(long, help_heading = "Input and output")]
    pub allow_empty: bool,

    /// Launch one run for each line of stdin; the line replaces {} in the task, --exec, -i, -o, -m, -C, -n, -t, --key, --depfile, --protect-path and --worktree-cache, and is $SA_ITEM in shell commands
    ///
    /// In those options, but not in the task or --exec, {.} is the line without its extension, {/} its file name,
    /// {//} its directory and {/.} its file name without the extension.
    #[arg(long, group = "item_list", help_heading = "Batches and queues")]
    pub each: bool,
    /// Use this placeholder for the item, instead of {}
    #[arg(
        short = 'I',
        long,
        value_name = "STR",
        requires = "each",
        value_parser = NonEmptyStringValueParser::new(),
        help_heading = "Batches and queues"
    )]
    pub replace: Option<String>,
    /// Items are terminated by NUL, not newline
    #[arg(short = '0', long, requires = "each", help_heading = "Batches and queues")]
    pub null: bool,
    /// Launch one run for each JSON object on stdin, keyed by long option names plus "task" and "exec"
    #[arg(long, group = "item_list", help_heading = "Batches and queues")]
    pub batch: bool,
    /// Stop the other runs after N have failed or completed: now,fail=N, soon,fail=N, now,success=N or soon,success=N
    ///
    /// "now" stops the running and the queued runs, and "soon" only the queued ones. With "success", -w prints only
    /// the answers of the completed runs, and exits 0 if there are N.
    #[arg(
        long,
        value_name = "WHEN,CONDITION",
        requires = "item_list",
        help_heading = "Batches and queues"
    )]
    pub halt: Option<HaltPolicy>,
    /// Reject more items than this
    #[arg(long, value_name = "N", default_value_t = 1000, help_heading = "Batches and queues")]
    pub max_runs: usize,

    /// Continue an ended run as a new attempt, with the same id, conversation and restrictions; - reads ids from stdin
    ///
    /// TASK is the next message to an agent. Without it, a run that never started starts, a command runs again, and an
    /// agent that did not complete is told why and continues. "--resume -" without TASK skips live and completed runs.
    #[arg(long, value_name = "RUN", conflicts_with = "item_list", help_heading = "Context")]
    pub resume: Option<String>,
    /// Print the resolved launch, and change nothing
    #[arg(long)]
    pub dry_run: bool,

    /// Read a JSON request from another sa tool on stdin
    #[arg(long, hide = true, conflicts_with_all = ["LaunchOptions", "item_list", "resume"])]
    pub request: bool,
}

/// The options that `-h` lists, by id, each with a description that fits an 80-column terminal.
const COMMON_OPTIONS: [(&str, &str); 17] = [
    ("task", "The prompt for the agent [default: stdin]"),
    ("exec", "Run a plain command instead of an agent; must come last"),
    ("agent", "An agent's name or file; see sa-agents list"),
    ("model", "The model's id or alias"),
    ("write", "Let the agent edit files and run commands"),
    ("worktree", "Work in a copy of the checkout, and keep a patch"),
    ("input", "Append a file to the task; repeatable"),
    ("output", "Write the answer to this file, only on success"),
    ("schema", "Require an answer that fits this JSON Schema"),
    ("gate", "Require this shell command to succeed"),
    ("stdin", "Append stdin to the task"),
    ("wait", "Wait and print the answer, instead of the run's id"),
    ("json", "Print JSON records instead of ids or answers"),
    ("timeout", "Fail after this long [default: 30m for agents]"),
    ("max_cost", "Fail once the run has cost more than this"),
    ("jobs", "Run at most this many at once [default: 8]"),
    ("each", "Launch a run for each line of stdin, which replaces {}"),
];

/// Gives a common option its short description for `-h`, and hides any other option there.
fn shorten_help(arg: Arg) -> Arg {
    let Some((_, short_help)) = COMMON_OPTIONS.iter().find(|(id, _)| arg.get_id() == id) else {
        return arg.hide_short_help(true);
    };
    let long_help = arg.get_long_help().or(arg.get_help()).cloned().unwrap_or_default();
    arg.help(*short_help).long_help(long_help)
}

const SHORT_AFTER_HELP: &str =
    "--help lists all options, with examples. sa(7) is the introduction.";

const AFTER_HELP: &str = "\
Examples:
  # Review a diff and print the findings
  git diff main | sa-launch -w -a reviewer --stdin 'Find bugs in this diff'

  # Audit every file, 32 at a time, with validated JSON answers
  git ls-files '*.rs' | sa-launch -w --json --each -j 32 --schema finding.json 'Audit {}' | jq .value

  # Fix something in a copy of the checkout, and commit the result to a branch
  id=$(sa-launch -a worker --worktree --gate 'cargo test' 'Fix the flaky test')
  sa-merge --branch fix \"$id\"

  # Retry the failed runs of a fan-out
  sa-status -q --tag port --state failed | sa-launch -w --resume -

  # Chain two agents
  plan=$(sa-launch -a planner 'Plan the move to the new config format')
  sa-launch -w -a oracle --after \"$plan\" 'What is wrong with this plan? {previous}'

  # Queue a plain command
  sa-launch --pool builds -j 2 --exec make -C server

Exit status:
  0    launched; with -w, every run completed
  1    with -w, a run failed or was stopped
  2    invalid usage, config or input; nothing was started
  3    with -w, a run is asking; prints ID<TAB>question
  125  sa itself failed: I/O, a corrupt run, a newer format";
