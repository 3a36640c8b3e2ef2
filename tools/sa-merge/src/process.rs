//! Runs one process to its exit, its timeout or a termination signal.

use std::time::{Duration, Instant};

use sa_os::child::{ChildInput, PipedChild};
use sa_os::command::CommandSpec;
use sa_os::output_tail::collect_output_tail;
use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS};

use crate::error::{MergeError, MergeResult};

pub enum ProcessOutcome {
    Succeeded,
    /// `summary` is the exit status, followed by the last lines of the output.
    Failed {
        summary: String,
    },
    TimedOut {
        timeout: Duration,
    },
}

impl ProcessOutcome {
    /// Returns a phrase that follows the name of the process, or `None` if it succeeded.
    pub fn format_failure(&self) -> Option<String> {
        match self {
            Self::Succeeded => None,
            Self::Failed { summary } => Some(summary.clone()),
            Self::TimedOut { timeout } => {
                Some(format!("timed out after {} minutes", timeout.as_secs() / 60))
            }
        }
    }
}

pub struct ProcessRunner {
    signals: SignalReceiver,
}

impl ProcessRunner {
    /// From here on, a termination signal takes effect in the current or the next [`Self::run_process`].
    pub fn catch_signals() -> MergeResult<Self> {
        let signals = SignalReceiver::catch_signals(&TERMINATION_SIGNALS)
            .map_err(|source| MergeError::Io { operation: "install signal handlers", source })?;
        Ok(Self { signals })
    }

    pub fn run_process(
        &self,
        command: &CommandSpec,
        timeout: Option<Duration>,
    ) -> MergeResult<ProcessOutcome> {
        let convert_error =
            |source| MergeError::Io { operation: "run a command of the gate", source };
        let mut child =
            PipedChild::spawn_command(command, &mut ChildInput::Empty).map_err(convert_error)?;

        let mut output_tail = Vec::new();
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let result = child.wait_until(deadline, |child, deadline| {
            child.poll_standalone(deadline).map_err(convert_error)?;
            collect_output_tail(child, &mut output_tail);
            match self.signals.take_termination_signal() {
                Some(signal) => Err(MergeError::Interrupted(signal)),
                None => Ok(()),
            }
        });
        if let Err(error) = result {
            child.terminate_group();
            return Err(error);
        }

        if child.has_succeeded() {
            return Ok(ProcessOutcome::Succeeded);
        }
        if let Some(timeout) = timeout
            && !child.has_exited()
        {
            return Ok(ProcessOutcome::TimedOut { timeout });
        }
        let summary = child.format_status_with_output(&String::from_utf8_lossy(&output_tail));
        Ok(ProcessOutcome::Failed { summary })
    }
}
