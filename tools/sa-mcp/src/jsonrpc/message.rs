//! Parses and validates the messages on one line of input.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::error::MessageError;

pub const JSONRPC_VERSION: &str = "2.0";
const CANCEL_METHOD: &str = "notifications/cancelled";

/// A JSON string or number.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct RequestId(Value);

impl RequestId {
    fn from_value(value: Value) -> Option<Self> {
        is_identifier(&value).then_some(Self(value))
    }
}

/// Returns whether `value` is valid as a request id or a progress token.
pub fn is_identifier(value: &Value) -> bool {
    value.is_string() || value.is_number()
}

#[derive(Debug)]
pub struct Request {
    pub method: String,
    /// Always an object.
    pub params: Value,
}

#[derive(Debug)]
pub enum IncomingMessage {
    Request(RequestId, Request),
    Cancellation(RequestId),
    /// Any other notification, or a response, although this server sends no requests.
    Ignored,
    Invalid(Option<RequestId>, MessageError),
}

pub struct ParsedLine {
    pub messages: Vec<IncomingMessage>,
    /// The line is an array, so its responses form an array too.
    pub is_batch: bool,
}

/// A message before validation.
#[derive(Deserialize)]
struct RawMessage<'a> {
    jsonrpc: Option<Value>,
    #[serde(default, deserialize_with = "deserialize_present_value")]
    id: Option<Value>,
    method: Option<Value>,
    /// Parsed separately, so that the response to invalid `params` still has the request's id.
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

/// Deserializes `null` as `Some`, because a null id is an error whereas an absent id marks a notification.
fn deserialize_present_value<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

pub fn parse_line(line: &[u8]) -> Result<ParsedLine, MessageError> {
    let json: &RawValue = serde_json::from_slice(line).map_err(MessageError::InvalidJson)?;
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json.get())
        && !items.is_empty()
    {
        let messages = items.into_iter().map(parse_message).collect();
        return Ok(ParsedLine { messages, is_batch: true });
    }
    Ok(ParsedLine { messages: vec![parse_message(json)], is_batch: false })
}

fn parse_message(json: &RawValue) -> IncomingMessage {
    let Ok(RawMessage { jsonrpc, id, method, params, result, error }) =
        serde_json::from_str(json.get())
    else {
        return IncomingMessage::Invalid(None, MessageError::NotAMessage);
    };
    if method.is_none() && (result.is_some() || error.is_some()) {
        return IncomingMessage::Ignored;
    }

    let is_notification = id.is_none();
    let id = id.and_then(RequestId::from_value);
    let Some(Value::String(method)) = method else {
        return IncomingMessage::Invalid(id, MessageError::InvalidMethodOrId);
    };
    if is_notification {
        return parse_notification(&method, params);
    }
    let Some(id) = id else {
        return IncomingMessage::Invalid(None, MessageError::InvalidMethodOrId);
    };
    if jsonrpc.is_none_or(|version| version != JSONRPC_VERSION) {
        return IncomingMessage::Invalid(Some(id), MessageError::InvalidVersion);
    }

    match parse_params(params) {
        Ok(params) => IncomingMessage::Request(id, Request { method, params }),
        Err(error) => IncomingMessage::Invalid(Some(id), MessageError::InvalidParams(error)),
    }
}

/// A notification gets no response, so an invalid one is ignored.
fn parse_notification(method: &str, params: Option<&RawValue>) -> IncomingMessage {
    if method == CANCEL_METHOD
        && let Ok(mut params) = parse_params(params)
        && let Some(id) = RequestId::from_value(params["requestId"].take())
    {
        return IncomingMessage::Cancellation(id);
    }
    IncomingMessage::Ignored
}

fn parse_params(params: Option<&RawValue>) -> serde_json::Result<Value> {
    let members = match params {
        Some(params) => serde_json::from_str(params.get())?,
        None => Map::new(),
    };
    Ok(Value::Object(members))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    fn parse_single_message(line: &str) -> IncomingMessage {
        parse_line(line.as_bytes()).unwrap().messages.remove(0)
    }

    #[test]
    fn null_id_is_invalid_and_absent_id_marks_notification() {
        assert_matches!(
            parse_single_message(r#"{"jsonrpc": "2.0", "id": null, "method": "ping"}"#),
            IncomingMessage::Invalid(None, MessageError::InvalidMethodOrId)
        );
        assert_matches!(
            parse_single_message(r#"{"jsonrpc": "2.0", "method": "ping"}"#),
            IncomingMessage::Ignored
        );
    }

    #[test]
    fn request_keeps_its_id_when_params_contain_unpaired_surrogate() {
        let line = r#"{"jsonrpc": "2.0", "id": 7, "method": "ping", "params": {"a": "\ud83d"}}"#;
        assert_matches!(
            parse_single_message(line),
            IncomingMessage::Invalid(Some(RequestId(id)), MessageError::InvalidParams(_)) if id == 7
        );
    }

    #[test]
    fn array_is_batch_unless_empty() {
        assert!(parse_line(b"[{}]").unwrap().is_batch);
        assert!(!parse_line(b"[]").unwrap().is_batch);
    }
}
