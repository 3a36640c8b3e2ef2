//! The error object of a response, and the errors of the transport layer.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use serde_json::Value;

/// The codes of JSON-RPC 2.0, and the one that MCP adds.
#[derive(Clone, Copy)]
pub enum ErrorCode {
    ParseError = -32700,
    InvalidRequest = -32600,
    MethodNotFound = -32601,
    InvalidParams = -32602,
    InternalError = -32603,
    UnsupportedVersion = -32022,
}

/// The `error` member of a response.
#[derive(Debug, Serialize)]
pub struct JsonRpcError {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
}

impl JsonRpcError {
    pub fn new(code: ErrorCode, source: &impl Display) -> Self {
        Self { code: code as i32, message: source.to_string(), data: None }
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }
}

/// The reason why a message is rejected before it reaches the handler.
#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    #[error("the message exceeds the limit of {} MiB", max_bytes >> 20)]
    TooLong { max_bytes: u64 },
    #[error("invalid JSON: {0}")]
    InvalidJson(serde_json::Error),
    #[error("expected a JSON-RPC message")]
    NotAMessage,
    #[error("method must be a string, and id a string or a number")]
    InvalidMethodOrId,
    #[error("jsonrpc must be \"2.0\"")]
    InvalidVersion,
    #[error("a request with this id is still in progress")]
    DuplicateId,
    #[error("invalid params: {0}")]
    InvalidParams(serde_json::Error),
    #[error("cannot create the cancellation pipe: {0}")]
    CancellationPipe(io::Error),
}

impl From<MessageError> for JsonRpcError {
    fn from(error: MessageError) -> Self {
        let code = match error {
            MessageError::InvalidJson(_) => ErrorCode::ParseError,
            MessageError::TooLong { .. }
            | MessageError::NotAMessage
            | MessageError::InvalidMethodOrId
            | MessageError::InvalidVersion
            | MessageError::DuplicateId => ErrorCode::InvalidRequest,
            MessageError::InvalidParams(_) => ErrorCode::InvalidParams,
            MessageError::CancellationPipe(_) => ErrorCode::InternalError,
        };
        Self::new(code, &error)
    }
}

/// A failure that ends the server.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("cannot read stdin: {0}")]
    ReadStdin(io::Error),
    #[error("cannot start a thread for a request: {0}")]
    SpawnThread(io::Error),
}
