//! The state that all sections share: the input sizes and the watchdog.

use std::sync::Arc;

use sa_tests::{Runner, TestEnvironment};

use crate::environment::BenchEnvironment;
use crate::watchdog::Watchdog;

#[derive(Clone, Copy)]
pub enum BenchMode {
    Full,
    /// Uses small inputs, whose results are not comparable with the goals.
    Quick,
}

pub struct BenchContext {
    mode: BenchMode,
    watchdog: Arc<Watchdog>,
}

impl BenchContext {
    pub fn new(mode: BenchMode) -> Self {
        Self { mode, watchdog: Watchdog::start_thread() }
    }

    pub fn is_cancelled(&self) -> bool {
        self.watchdog.is_cancelled()
    }

    pub fn select_by_mode<T>(&self, full_value: T, quick_value: T) -> T {
        match self.mode {
            BenchMode::Full => full_value,
            BenchMode::Quick => quick_value,
        }
    }

    pub fn create_environment(&self) -> BenchEnvironment {
        BenchEnvironment::new(TestEnvironment::new(), Arc::clone(&self.watchdog))
    }

    /// Creates an environment with a mock model server, in which `runner` is the default runner.
    pub fn create_agent_environment(&self, runner: Runner) -> BenchEnvironment {
        let env = TestEnvironment::new().with_runner(runner).expect("the agent CLIs are installed");
        BenchEnvironment::new(env, Arc::clone(&self.watchdog))
    }
}
