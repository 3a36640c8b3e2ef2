//! The command line of sa-wait.

use std::time::Duration;

use sa_cli::args::{Selectors, parse_duration};
use sa_cli::wait::{WaitFormat, WaitOptions, WaitOrder};

/// Wait for runs and print their answers
///
/// Prints the answers in the order given, each as soon as those before it are printed. If a live run has
/// --intercom, they are printed only when all runs have ended. Failures go to stderr.
/// An agent's answer ends in a newline; a command's stdout is printed byte for byte, even if it failed.
///
/// A wait can be repeated at any time. On INT, TERM or HUP it prints the answers that it has, and the runs continue.
#[derive(clap::Parser)]
#[command(name = "sa-wait", version, after_long_help = AFTER_HELP)]
pub struct Args {
    /// An id, a name or a prefix of an id; - reads ids from stdin, as does giving no RUN and no selector
    #[arg(value_name = "RUN")]
    pub runs: Vec<String>,
    /// Return when the first run ends, and print only its answer
    #[arg(long, conflicts_with = "unordered")]
    pub any: bool,
    /// Print each answer as its run ends
    #[arg(long)]
    pub unordered: bool,
    /// Exit 124 after this timeout; 0 checks once
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Print one JSON record for each run, with the answer in "result"
    #[arg(long)]
    pub json: bool,
    /// Print no answers
    #[arg(short, long, conflicts_with = "json")]
    pub quiet: bool,
    /// Succeed when there is nothing to wait for
    #[arg(long)]
    pub allow_empty: bool,
    #[command(flatten)]
    pub selectors: Selectors,
}

impl Args {
    pub fn to_wait_options(&self) -> WaitOptions<'static> {
        let mut options = WaitOptions { timeout: self.timeout, ..WaitOptions::default() };
        if self.any {
            options.order = WaitOrder::FirstOnly;
        } else if self.unordered {
            options.order = WaitOrder::Completion;
        }

        if self.json {
            options.format = WaitFormat::Json;
        } else if self.quiet {
            options.format = WaitFormat::Quiet;
        }
        options
    }
}

const AFTER_HELP: &str = "\
Examples:
  # Start two agents, then collect both answers
  a=$(sa-launch -a scout 'Where is the config parsed?')
  b=$(sa-launch -a scout 'Where are errors printed?')
  sa-wait \"$a\" \"$b\"

  # Print each result of a fan-out as it arrives
  git ls-files '*.sh' | sa-launch --each 'Audit {}' | sa-wait --unordered --json | jq -r .result

  # Check once whether everything tagged nightly has ended
  sa-wait -q --timeout 0 --tag nightly

Exit status:
  0    every run completed
  1    a run failed or was stopped
  2    bad usage, an unknown run, or nothing to wait for
  3    a run, a descendant or an --after dependency is asking; prints ID<TAB>question and no further answer
  124  the wait timed out, or stdout was closed before the last run ended; the runs continue
  125  sa itself failed: I/O, a corrupt run, a newer format";
