//! Accepts connections on threads, and copies bytes between two of them.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

/// The delay after a failed `accept`, which would fail again at once while descriptors are exhausted.
const ACCEPT_RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// Runs `task` on a new thread. If there can be none, the connection that `task` owns is closed.
pub(super) fn spawn_task(task: impl FnOnce() + Send + 'static) {
    let _ = thread::Builder::new().spawn(task);
}

/// Calls `handle_connection` on a thread for each of `connections`, until the process exits.
pub(super) fn serve_connections<S: Send + 'static>(
    connections: impl Iterator<Item = io::Result<S>>,
    handle_connection: impl Fn(S) + Clone + Send + 'static,
) {
    for connection in connections {
        let handle_connection = handle_connection.clone();
        match connection {
            Ok(stream) => spawn_task(move || handle_connection(stream)),
            Err(_) => thread::sleep(ACCEPT_RETRY_INTERVAL),
        }
    }
}

/// Copies in both directions until both have ended.
pub(super) fn relay_streams(left: &TcpStream, right: &TcpStream) {
    let copy_bytes = |mut source: &TcpStream, mut destination: &TcpStream| {
        let _ = destination.set_nodelay(true);
        let direction = match io::copy(&mut source, &mut destination) {
            Ok(_) => Shutdown::Write,
            Err(_) => Shutdown::Both,
        };
        let _ = destination.shutdown(direction);
    };
    thread::scope(|scope| {
        if thread::Builder::new().spawn_scoped(scope, || copy_bytes(left, right)).is_ok() {
            copy_bytes(right, left);
        }
    });
}
