//! The command line of sa-top.

use sa_cli::args::Selectors;

/// Watch, steer and stop runs on a full screen
///
/// Shows the live runs and the hundred that ended last as a tree, with asking runs at the top,
/// then running ones. Selectors narrow that list. Opening a run shows its prompt, usage, log and result.
///
/// Move with the arrows, j and k, Page Up and Page Down, Home and End. Enter opens a run, Tab expands its
/// log entries, and Escape goes back. In either view, s steers the run, r replies to its question, and x stops it
/// and its descendants once you confirm. q quits, and changes no run.
#[derive(clap::Parser)]
#[command(name = "sa-top", version, after_long_help = AFTER_HELP)]
pub struct Args {
    /// A run to open at startup: an id, a name or a prefix of an id
    #[arg(value_name = "RUN")]
    pub run: Option<String>,
    #[command(flatten)]
    pub selectors: Selectors,
}

const AFTER_HELP: &str = "\
Examples:
  # Watch a fan-out
  git ls-files '*.rs' | sa-launch --each -t audit 'Audit {}' >ids
  sa-top --tag audit

  # Watch one agent
  sa-top \"$(sa-launch -a scout 'Where is the config parsed?')\"

Exit status:
  0    success
  2    bad usage, an unknown run, or no terminal
  125  an internal error: I/O, a newer format";
