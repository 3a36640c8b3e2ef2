//! Detects a script that computes for too long without waiting for an agent.

use std::cell::Cell;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// This is CPU time, so that a loaded or suspended machine is never mistaken for an infinite loop.
pub const MAX_CPU_TIME: Duration = Duration::from_secs(5);

pub struct CpuTimeLimit {
    /// The CPU time of the process when the current interval started.
    interval_start: Cell<Duration>,
    /// Never cleared, so that a script cannot catch the interrupt and continue.
    is_exceeded: Cell<bool>,
}

impl CpuTimeLimit {
    pub fn new() -> Self {
        Self { interval_start: Cell::new(read_cpu_time()), is_exceeded: Cell::new(false) }
    }

    /// Allows another `MAX_CPU_TIME` from now.
    pub fn restart_interval(&self) {
        self.interval_start.set(read_cpu_time());
    }

    /// Reads the clock, and returns whether the interpreter must interrupt the script.
    pub fn should_interrupt(&self) -> bool {
        if read_cpu_time().saturating_sub(self.interval_start.get()) > MAX_CPU_TIME {
            self.is_exceeded.set(true);
        }
        self.is_exceeded()
    }

    /// Returns whether the script has been interrupted.
    pub fn is_exceeded(&self) -> bool {
        self.is_exceeded.get()
    }
}

fn read_cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
