//! Cancels the benchmark on a termination signal or a hang.
//!
//! Measurements block in `wait` instead of polling, so they have no timeout of their own. The watchdog
//! kills the processes that they wait for, and the current section then fails and cleans up.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use sa_os::poll::wait_for_input;
use sa_os::signal::{SignalReceiver, TERMINATION_SIGNALS};
use sa_tests::{Signal, TestEnvironment, send_signal};

/// An environment that is older than this indicates a hang.
const ENVIRONMENT_TIMEOUT: Duration = Duration::from_mins(20);
const CHECK_INTERVAL: Duration = Duration::from_mins(1);
/// The interval between kills after cancellation, since processes may still be forking.
const KILL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Watchdog {
    environments: Mutex<Vec<WatchedEnvironment>>,
    is_cancelled: AtomicBool,
}

struct WatchedEnvironment {
    env: Weak<TestEnvironment>,
    created_at: Instant,
}

impl Watchdog {
    pub fn start_thread() -> Arc<Self> {
        let signals = SignalReceiver::catch_signals(&TERMINATION_SIGNALS).unwrap();
        let watchdog = Arc::new(Self::default());
        let thread_watchdog = Arc::clone(&watchdog);
        std::thread::spawn(move || thread_watchdog.run_loop(&signals));
        watchdog
    }

    pub fn register_environment(&self, env: &Arc<TestEnvironment>) {
        let watched = WatchedEnvironment { env: Arc::downgrade(env), created_at: Instant::now() };
        self.environments.lock().unwrap().push(watched);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    pub fn assert_not_cancelled(&self) {
        assert!(!self.is_cancelled(), "the benchmark was interrupted or timed out");
    }

    fn run_loop(&self, signals: &SignalReceiver) {
        loop {
            let interval = if self.is_cancelled() { KILL_INTERVAL } else { CHECK_INTERVAL };
            wait_for_input(&[signals.as_fd()], Some(Instant::now() + interval)).unwrap();

            if signals.take_termination_signal().is_some() || self.has_timed_out() {
                self.is_cancelled.store(true, Ordering::Relaxed);
            }
            if self.is_cancelled() {
                self.kill_processes();
            }
        }
    }

    fn has_timed_out(&self) -> bool {
        let mut environments = self.environments.lock().unwrap();
        environments.retain(|watched| watched.env.strong_count() > 0);
        environments.iter().any(|watched| watched.created_at.elapsed() > ENVIRONMENT_TIMEOUT)
    }

    fn kill_processes(&self) {
        for watched in self.environments.lock().unwrap().iter() {
            let Some(env) = watched.env.upgrade() else { continue };
            for process in env.list_processes() {
                send_signal(process.pid, Signal::KILL);
            }
        }
    }
}
