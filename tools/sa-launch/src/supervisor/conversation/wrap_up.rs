//! Asks an agent for its final answer when a limit is about to end it.

use std::time::{Duration, Instant};

use sa_model::TASK_FAILED_MARKER;

use crate::supervisor::context::AttemptContext;

/// The time that is reserved for the final answer and the gate, if a quarter of the timeout is longer.
const MAX_RESERVED_TIME: Duration = Duration::from_mins(3);

#[derive(Clone, Copy)]
pub enum WrapUpCause {
    Turns,
    Time,
    Budget,
}

impl WrapUpCause {
    pub fn format_prompt(self) -> String {
        let cause = match self {
            Self::Turns => "You have reached your limit of turns.",
            Self::Time => "Your time has nearly run out.",
            Self::Budget => "Your budget has nearly run out.",
        };
        // Without the request the run would fail, so an unfinished task must not become a success.
        format!(
            "{cause} Call no more tools. Give your whole final answer now, and say what is left undone. \
             If the task is not done, start the answer with {TASK_FAILED_MARKER}:"
        )
    }
}

/// Returns the time from which the request is due for `--timeout`. Returns `None` while the timer is not running,
/// and after the attempt's one request.
pub fn find_wrap_up_time(context: &AttemptContext) -> Option<Instant> {
    if context.recorder.get_record().wrapped_up {
        return None;
    }
    let reserved_time = MAX_RESERVED_TIME.min(context.request.limits.timeout? / 4);
    Some(context.timer.get_deadline()? - reserved_time)
}
