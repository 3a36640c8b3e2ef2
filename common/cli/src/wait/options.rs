//! The parameters and the result of a wait.

use std::collections::HashSet;
use std::time::Duration;

use sa_os::Signal;
use sa_os::signal::SignalReceiver;
use sa_runs::halt::HaltPolicy;
use sa_store::RunId;

use crate::exit::Exit;

/// The order in which results are printed.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum WaitOrder {
    /// Each as soon as those before it have been printed.
    #[default]
    Input,
    /// Each as its run ends.
    Completion,
    /// Only that of the first run to end, which ends the wait.
    FirstOnly,
}

/// What is printed on stdout for each run.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum WaitFormat {
    #[default]
    Answers,
    Json,
    Quiet,
}

#[derive(Default)]
pub struct WaitOptions<'a> {
    pub order: WaitOrder,
    pub format: WaitFormat,
    /// Shows the progress line with [`WaitFormat::Quiet`] too.
    pub forces_progress: bool,
    pub timeout: Option<Duration>,
    /// The runs whose answers go to an output file instead of stdout.
    pub redirected_run_ids: HashSet<RunId>,
    /// Whether an awaited run has `--intercom`. If `None`, the requests of the live runs are read.
    pub has_intercom: Option<bool>,
    /// The policy that another process applies to the runs.
    pub halt_policy: Option<HaltPolicy>,
    /// If set, a termination signal ends the wait with [`WaitOutcome::Interrupted`].
    pub signals: Option<&'a SignalReceiver>,
}

pub enum WaitOutcome {
    Finished(Exit),
    /// The reader of stdout has exited while runs are live.
    StdoutClosed(Exit),
    Interrupted(Signal),
}
