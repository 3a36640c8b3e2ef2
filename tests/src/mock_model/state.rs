//! The state that the mock server's connection threads share with the test.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::limits::RequestLimiter;
use super::request::ModelRequest;

#[derive(Default)]
pub struct ServerState {
    pub requests: Vec<Arc<ModelRequest>>,
    /// The method and target of each rejected proxy request.
    pub blocked_requests: Vec<String>,
    pub rules: Vec<ScriptRule>,
    /// How often each `::times` directive was evaluated, by script and directive index.
    pub evaluation_counts: HashMap<(String, usize), usize>,
    pub limiter: RequestLimiter,
    pub is_shut_down: bool,
    barriers: HashMap<String, Barrier>,
}

/// Selects `script` for each request whose newest user message or system prompt contains `trigger`.
#[derive(Clone)]
pub struct ScriptRule {
    pub trigger: String,
    pub script: String,
}

#[derive(Default)]
pub struct Barrier {
    pub arrival_count: usize,
    /// The number of arrivals, in arrival order, that may pass.
    pub release_count: usize,
}

impl ServerState {
    /// Returns the barrier `name`, which is created closed on first use.
    pub fn get_barrier(&mut self, name: &str) -> &mut Barrier {
        self.barriers.entry(name.to_owned()).or_default()
    }
}

/// A [`ServerState`] behind a mutex, with a condition variable that signals each update.
#[derive(Default)]
pub struct SharedState {
    state: Mutex<ServerState>,
    updated: Condvar,
}

impl SharedState {
    pub fn lock_state(&self) -> MutexGuard<'_, ServerState> {
        self.state.lock().unwrap()
    }

    /// Calls `update` under the lock, and wakes all waiting threads.
    pub fn update_state<T>(&self, update: impl FnOnce(&mut ServerState) -> T) -> T {
        let result = update(&mut self.lock_state());
        self.updated.notify_all();
        result
    }

    /// Returns whether `predicate` became true within `timeout`.
    pub fn wait_until(
        &self,
        timeout: Duration,
        predicate: impl Fn(&mut ServerState) -> bool,
    ) -> bool {
        let (_state, wait_result) = self
            .updated
            .wait_timeout_while(self.lock_state(), timeout, |state| !predicate(state))
            .unwrap();
        !wait_result.timed_out()
    }

    pub fn open_barrier(&self, name: &str) {
        // Half of the range, so that a later `release_requests` cannot overflow the count.
        self.update_state(|state| state.get_barrier(name).release_count = usize::MAX / 2);
    }

    /// Counts an arrival at the barrier `name`, and blocks until it is released or the server stops.
    pub fn block_at_barrier(&self, name: &str) {
        let arrival_number = self.update_state(|state| {
            let barrier = state.get_barrier(name);
            barrier.arrival_count += 1;
            barrier.arrival_count
        });

        let mut state = self.lock_state();
        while !state.is_shut_down && state.get_barrier(name).release_count < arrival_number {
            state = self.updated.wait(state).unwrap();
        }
    }
}
