//! A loopback server whose responses a closure computes, for behavior that the script language lacks.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use serde_json::Value;

use super::http::{HttpConnection, HttpRequest};

/// A request that a [`HandlerServer`] has received.
#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    /// The path, or the URL or address in a request to a proxy.
    pub target: String,
    /// Header values by lowercase name.
    pub headers: BTreeMap<String, String>,
    /// Null unless the body is JSON.
    pub body: Value,
}

/// What a [`HandlerServer`] sends for one request.
pub enum HandlerResponse {
    Error {
        status: u16,
        body: Value,
    },
    /// Server-sent events with these values as their data.
    Events(Vec<Value>),
    /// A stream with one value on each line.
    JsonLines(Vec<Value>),
}

type RequestHandler = dyn Fn(&ReceivedRequest) -> HandlerResponse + Send + Sync;

/// A server that runs until the test process exits.
pub struct HandlerServer {
    port: u16,
    requests: Arc<Mutex<Vec<ReceivedRequest>>>,
}

impl HandlerServer {
    pub fn start_with_handler(
        handler: impl Fn(&ReceivedRequest) -> HandlerResponse + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };

        let requests = Arc::clone(&server.requests);
        let recording_handler: Arc<RequestHandler> = Arc::new(move |request| {
            requests.lock().unwrap().push(request.clone());
            handler(request)
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let handler = Arc::clone(&recording_handler);
                thread::spawn(move || serve_connection(stream, handler.as_ref()));
            }
        });
        server
    }

    pub fn get_port(&self) -> u16 {
        self.port
    }

    /// Returns `http://127.0.0.1:PORT`.
    pub fn get_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Returns the requests received so far, oldest first.
    pub fn get_requests(&self) -> Vec<ReceivedRequest> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve_connection(stream: TcpStream, handler: &RequestHandler) -> io::Result<()> {
    let mut connection = HttpConnection::new(stream)?;
    loop {
        let HttpRequest { target, headers, body, .. } = connection.read_request()?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let text: String = match handler(&ReceivedRequest { target, headers, body }) {
            HandlerResponse::Error { status, body } => {
                connection.send_response(status, None, Some(&body))?;
                continue;
            }
            HandlerResponse::Events(events) => {
                events.iter().map(|event| format!("data: {event}\n\n")).collect()
            }
            HandlerResponse::JsonLines(lines) => {
                lines.iter().map(|line| format!("{line}\n")).collect()
            }
        };
        connection.send_chunk(text.as_bytes())?;
        connection.end_stream()?;
    }
}
