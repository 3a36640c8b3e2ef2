//! The handle through which a test starts, controls and inspects the mock server.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::{io, thread};

use super::handler::serve_connection;
use super::limits::{ProviderFault, ProviderLimits, RequestCounts};
use super::request::ModelRequest;
use super::state::{ScriptRule, ServerState, SharedState};
use crate::polling::TEST_TIMEOUT;

/// The default backlog of `TcpListener` is too small for a large fan-out.
const LISTEN_BACKLOG: i32 = 4096;

/// A running server. Dropping it closes the port and releases every request at a barrier.
pub struct MockModelServer {
    port: u16,
    shared: Arc<SharedState>,
}

impl MockModelServer {
    pub fn start_on_free_port() -> Self {
        Self::start_on_port(0).expect("cannot listen on 127.0.0.1")
    }

    pub fn start_on_port(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        rustix::net::listen(&listener, LISTEN_BACKLOG)?;

        let server = Self { port: listener.local_addr()?.port(), shared: Arc::default() };
        let shared = Arc::clone(&server.shared);
        thread::spawn(move || accept_connections(&listener, &shared));
        Ok(server)
    }

    pub fn get_port(&self) -> u16 {
        self.port
    }

    /// Returns `http://127.0.0.1:PORT`.
    pub fn get_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Uses `script` whenever the newest user message or the system prompt contains `trigger`. This
    /// covers prompts that the test does not write, such as a request for a summary.
    pub fn add_rule(&self, trigger: &str, script: &str) {
        let rule = ScriptRule { trigger: trigger.to_owned(), script: script.to_owned() };
        self.shared.lock_state().rules.push(rule);
    }

    /// Responds with 429 to the requests that exceed `limits`.
    pub fn set_limits(&self, limits: ProviderLimits) {
        self.shared.lock_state().limiter.limits = limits;
    }

    /// Starts a fault, or ends it with `None`. Requests that are being served continue.
    pub fn set_fault(&self, fault: Option<ProviderFault>) {
        self.shared.lock_state().limiter.fault = fault;
    }

    /// Counts the requests that the limits and faults have accepted and rejected.
    pub fn get_request_counts(&self) -> RequestCounts {
        self.shared.lock_state().limiter.counts
    }

    /// Lets all current and future requests pass `barrier`.
    pub fn open_barrier(&self, barrier: &str) {
        self.shared.open_barrier(barrier);
    }

    /// Lets `count` more requests pass `barrier`, in arrival order.
    pub fn release_requests(&self, barrier: &str, count: usize) {
        self.shared.update_state(|state| state.get_barrier(barrier).release_count += count);
    }

    /// Returns how many requests have reached `barrier`, including those that have passed it.
    pub fn count_arrivals(&self, barrier: &str) -> usize {
        self.shared.lock_state().get_barrier(barrier).arrival_count
    }

    /// Waits until a request has reached `barrier`.
    #[track_caller]
    pub fn wait_for_barrier(&self, barrier: &str) {
        self.wait_for_arrivals(barrier, 1);
    }

    /// Waits until `count` requests have reached `barrier`.
    #[track_caller]
    pub fn wait_for_arrivals(&self, barrier: &str, count: usize) {
        let description = format!("{count} requests at barrier {barrier:?}");
        self.wait_for_state(&description, |state| {
            state.get_barrier(barrier).arrival_count >= count
        });
    }

    /// Waits until the server has received `count` model requests.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        self.wait_for_state(&format!("{count} requests"), |state| state.requests.len() >= count);
    }

    #[track_caller]
    fn wait_for_state(&self, description: &str, predicate: impl Fn(&mut ServerState) -> bool) {
        if !self.shared.wait_until(TEST_TIMEOUT, predicate) {
            panic!("timed out waiting for {description}; received: {:#?}", self.get_requests());
        }
    }

    /// Returns the model requests received so far, oldest first.
    pub fn get_requests(&self) -> Vec<Arc<ModelRequest>> {
        self.shared.lock_state().requests.clone()
    }

    #[track_caller]
    pub fn get_last_request(&self) -> Arc<ModelRequest> {
        self.get_requests().pop().expect("the model server has received no request")
    }

    /// Returns the requests for other hosts that clients sent to this server as their HTTP proxy.
    /// The server rejects all of them.
    pub fn get_blocked_requests(&self) -> Vec<String> {
        self.shared.lock_state().blocked_requests.clone()
    }
}

impl Drop for MockModelServer {
    fn drop(&mut self) {
        self.shared.update_state(|state| state.is_shut_down = true);
        // A connection makes `accept` return, so that the listener thread sees the flag.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn accept_connections(listener: &TcpListener, shared: &Arc<SharedState>) {
    for (connection_index, stream) in listener.incoming().flatten().enumerate() {
        if shared.lock_state().is_shut_down {
            return;
        }
        let shared = Arc::clone(shared);
        // The result is ignored: an I/O error means that the client disconnected, as many tests do.
        thread::spawn(move || serve_connection(stream, connection_index, &shared));
    }
}
