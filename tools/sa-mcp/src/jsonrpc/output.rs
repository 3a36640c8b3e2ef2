//! Builds outgoing messages, and writes them to stdout from any thread.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::error::JsonRpcError;
use super::message::{JSONRPC_VERSION, RequestId};

pub fn send_message(message: &Value) {
    let line = format!("{message}\n");
    // A client that stops reading also closes stdin, which ends the server.
    let _ = io::stdout().lock().write_all(line.as_bytes());
}

pub fn send_notification(method: &str, params: Value) {
    send_message(&json!({"jsonrpc": JSONRPC_VERSION, "method": method, "params": params}));
}

pub fn build_success_response(id: &RequestId, result: Value) -> Value {
    json!({"jsonrpc": JSONRPC_VERSION, "id": id, "result": result})
}

/// MCP's schema omits an unknown `id`, where plain JSON-RPC would send null.
pub fn build_error_response(id: Option<&RequestId>, error: impl Into<JsonRpcError>) -> Value {
    let error = error.into();
    match id {
        Some(id) => json!({"jsonrpc": JSONRPC_VERSION, "id": id, "error": error}),
        None => json!({"jsonrpc": JSONRPC_VERSION, "error": error}),
    }
}
