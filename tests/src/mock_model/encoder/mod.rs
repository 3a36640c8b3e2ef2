//! Encodes a reply as the server-sent events of each model API.

mod chat;
mod events;
mod messages;
mod responses;

pub use self::events::{DeltaKind, EventEncoder, FinishReason, TokenUsage, build_error_body};
use crate::model_api::ModelApi;

/// Creates an encoder for one reply of `model` that reports `usage`.
pub fn create_encoder(api: ModelApi, model: &str, usage: TokenUsage) -> Box<dyn EventEncoder> {
    let model = model.to_owned();
    match api {
        ModelApi::Chat => Box::new(chat::ChatEncoder::new(model, usage)),
        ModelApi::Messages => Box::new(messages::MessagesEncoder::new(model, usage)),
        ModelApi::Responses => Box::new(responses::ResponsesEncoder::new(model, usage)),
    }
}
