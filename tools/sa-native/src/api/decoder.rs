//! The interface that converts the events of one API's stream to a reply.

use sa_model::json::convert_or_default;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::error::ApiError;
use crate::api::error_body::{convert_error_event, has_error};
use crate::events::DeltaKind;
use crate::message::{Reply, StopReason};

/// Receives each fragment of a reply as it is decoded.
pub type DeltaHandler<'a> = dyn FnMut(DeltaKind, &str) + 'a;

pub trait StreamDecoder: Send {
    /// Processes the `data` of one event.
    fn decode_event(
        &mut self,
        data: &[u8],
        on_delta: &mut DeltaHandler,
    ) -> Result<StreamState, ApiError>;

    /// Returns the content decoded so far, even if the stream is incomplete.
    fn into_reply(self: Box<Self>) -> DecodedReply;
}

#[derive(Debug, PartialEq)]
pub enum StreamState {
    InProgress,
    /// The stop reason has arrived, but usage or an error may follow.
    ReplyComplete,
    /// The last event has arrived.
    Ended,
}

pub struct DecodedReply {
    pub reply: Reply,
    pub stop_reason: Result<StopReason, ApiError>,
}

/// Parses `data` as an event of type `T`. Fails if it reports an error or is not a JSON object:
/// skipping a malformed event could lose part of the answer.
pub fn parse_event<T: DeserializeOwned + Default>(data: &[u8]) -> Result<T, ApiError> {
    let document = Value::Object(serde_json::from_slice(data).map_err(ApiError::MalformedEvent)?);
    if has_error(&document) {
        return Err(convert_error_event(&document).into());
    }
    Ok(convert_or_default(document))
}
