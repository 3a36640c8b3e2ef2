//! The command line of sa-merge.

use sa_cli::args::Selectors;

/// Merge the patches of runs into one branch that passes a gate
///
/// Waits for runs that were launched with --worktree in the current repository. Each completed run becomes one commit
/// on the branch, in the order given, by three-way merge. You are its author, its subject is from the task, its body is
/// the answer, and its trailer Sa-Run-Id has the run's id. Git hooks do not run, and commits are not signed.
///
/// The checkout, its index and HEAD are not changed, and your uncommitted work never reaches the branch. A run whose
/// changes cannot be separated from that work is a conflict. A run that was launched with --base RUN follows that run, and
/// includes its changes if the branch lacks them.
///
/// The gate runs in a new checkout of the result, in the same subdirectory as sa-merge. If all runs have the same
/// --setup, that prepares the checkout first. If the gate fails, the failing commits are found by bisection and left
/// out, so the branch moves only to commits that passed. A gate also fails after 30 minutes, or after ten times its
/// duration without the runs if that is longer. It runs in a sandbox that allows what the config does, and what every run
/// was allowed. It has none if every run is an agent that had none.
///
/// It prints ID, OUTCOME and COMMIT for each run, separated by tabs, and the cause of each failure on stderr. It can be
/// killed at any point or run twice at once; a later call merges only what is missing. It needs git 2.38 or later.
#[derive(clap::Parser)]
#[command(name = "sa-merge", version, after_long_help = AFTER_HELP)]
pub struct Args {
    /// An id, a name or a prefix of an id; - reads ids from stdin, as does giving no RUN and no selector
    #[arg(value_name = "RUN")]
    pub runs: Vec<String>,
    /// The branch to create or extend; it must not be checked out
    #[arg(long, value_name = "NAME")]
    pub branch: String,
    /// Start a new branch at this revision [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub onto: Option<String>,
    /// Require this shell command to succeed on the result
    #[arg(long, value_name = "CMD")]
    pub gate: Option<String>,
    /// Print one JSON object for each run, with id, name, item, outcome, commit, conflicts and error
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub selectors: Selectors,
}

const AFTER_HELP: &str = "\
Outcomes:
  merged       the branch has the run's changes, in COMMIT
  empty        the run changed nothing, or the branch had its changes already
  run_failed   the run failed or was stopped, or its work is unreadable
  conflict     its changes conflict with the branch
  gate_failed  the gate passed before its commit, and failed with it

Examples:
  # Port each file in its own worktree, and collect the results on one branch
  git ls-files 'src/*.py' |
    sa-launch --each -a worker --worktree -t port --protect-path 'tests/**' 'Port {} to the new API' |
    sa-merge --branch port --gate 'make check'

  # Later, add the runs that have been resumed since, and list those that are still missing
  sa-merge --branch port --gate 'make check' --tag port | grep -v merged

Exit status:
  0    every run is merged or empty
  1    a run is not merged, or the gate fails without any of the runs
  2    bad usage, an unknown run or revision, or a branch that is checked out
  3    a run is asking, as in sa-wait; nothing is merged
  125  sa itself or git failed";
