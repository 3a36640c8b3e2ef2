//! The command line of sa-gc.

use std::time::Duration;

use sa_cli::BoxedError;
use sa_cli::args::{Selectors, parse_duration, parse_size, require_unit};

/// Delete old runs
///
/// Deletes the runs that ended, and were last reused by --key, at least --older-than ago, oldest first. It is designed
/// for cron: it prints nothing on success, exits 0 when another pass is in progress, works on a full disk, and can be
/// killed at any point. RUN arguments and selectors restrict the runs that it considers, for --keep and --max-size too.
///
/// It keeps runs that are live, awaited or pinned, the ancestors, descendants and --after runs of live runs, all runs
/// of a batch while one of them is live, and the descendants of a workflow that is kept. It also keeps, and reports,
/// runs that it cannot read, runs whose worktree has uncaptured changes, and runs whose job may still be running at
/// its provider.
///
/// With a run, it deletes the transcript and the temporary files that the run's agent CLI keeps outside the store,
/// unless the conversation was continued outside sa. Codex deletes a transcript only after those of its forks.
///
/// A pass first terminates the orphaned processes of lost runs, regardless of their age. Without selectors, it also
/// deletes the idle worktrees of sa-launch --worktree-cache whose pool has no live run.
#[derive(clap::Parser)]
#[command(name = "sa-gc", version, after_long_help = AFTER_HELP)]
#[command(group = clap::ArgGroup::new("action").conflicts_with_all(RETENTION_OPTIONS))]
pub struct Args {
    /// An id, a name or a prefix of an id, or - for ids on stdin
    #[arg(value_name = "RUN")]
    pub runs: Vec<String>,
    /// Delete runs that ended at least this long ago; "never" deletes only for --max-size
    #[arg(long, value_name = "DURATION", value_parser = parse_age, default_value = "30d")]
    pub older_than: Duration,
    /// Keep the N runs that ended last, regardless of age and size
    #[arg(long, value_name = "N")]
    pub keep: Option<usize>,
    /// Also delete the oldest runs until the rest fit in SIZE, such as 500M; never one from the last hour. Warns
    /// if they still do not fit
    #[arg(long, value_name = "SIZE", value_parser = parse_max_size)]
    pub max_size: Option<u64>,
    /// Delete at most N runs; the next pass continues
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Stop after about this long; the next pass continues. 0 means no limit
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub max_time: Option<Duration>,
    /// Also delete each run's refs/sa/ID from its git repository
    #[arg(long, conflicts_with_all = ["pin", "unpin"])]
    pub refs: bool,
    /// Print the ids of the runs that would be deleted, and change nothing
    #[arg(long, conflicts_with_all = ["pin", "unpin"])]
    pub dry_run: bool,
    /// Print a JSON record, with "bytes", for each run that is deleted, pinned or unpinned. A record is deleted only
    /// after it has been printed
    #[arg(long)]
    pub json: bool,
    /// Print a summary on stderr: what was deleted and freed, and what was kept and why
    #[arg(short, long, conflicts_with_all = ["pin", "unpin"])]
    pub verbose: bool,
    /// Keep these runs until they are unpinned
    #[arg(long, group = "action")]
    pub pin: bool,
    /// Allow these runs to be deleted again
    #[arg(long, group = "action")]
    pub unpin: bool,
    /// Delete these runs now, and no others; only a live run or one of a newer format is rejected
    #[arg(long, group = "action", requires = "runs")]
    pub force: bool,
    /// Succeed when stdin names no run, or there is nothing to pin, unpin or force
    #[arg(long)]
    pub allow_empty: bool,
    #[command(flatten)]
    pub selectors: Selectors,
}

impl Args {
    /// Whether a pass considers only some of the runs.
    pub fn has_selection(&self) -> bool {
        !self.runs.is_empty() || !self.selectors.is_empty()
    }
}

fn parse_age(text: &str) -> Result<Duration, BoxedError> {
    if text == "never" {
        return Ok(Duration::MAX);
    }
    require_unit(text, "d")?;
    Ok(parse_duration(text)?)
}

fn parse_max_size(text: &str) -> Result<u64, BoxedError> {
    require_unit(text, "M")?;
    Ok(parse_size(text)?)
}

const RETENTION_OPTIONS: [&str; 5] = ["older_than", "keep", "max_size", "limit", "max_time"];

const AFTER_HELP: &str = "\
Examples:
  # List what a week's retention would delete
  sa-gc --older-than 7d --dry-run

  # Keep a month of runs, but no more than 2 GiB
  sa-gc --older-than 30d --max-size 2G

  # Keep a week of runs, except releases, and print a summary
  sa-gc --older-than 7d --exclude-tag 'release*' -v

  # Keep only the last ten runs tagged nightly
  sa-gc --tag nightly --older-than 0 --keep 10

  # Pin a run, then delete it despite the pin
  id=$(sa-launch --exec date)
  sa-gc --pin \"$id\"
  sa-wait -q \"$id\" && sa-gc --force \"$id\"

Exit status:
  0    success, or another pass is in progress, or there is no store
  2    usage error, an unknown run, or --force on a live run
  125  a run could not be read or deleted; the others were processed";
