//! The provider-independent form of a request.

use serde::Serialize;

use crate::message::Message;
use crate::tools::definition::ToolDefinition;

#[derive(Clone, Copy, PartialEq)]
pub enum RequestPurpose {
    Reply,
    /// The output is not part of the answer, and the input is sent only once, so it is not cached.
    Summary,
}

pub struct ModelRequest<'a> {
    pub purpose: RequestPurpose,
    pub system_prompt: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolDefinition],
}

impl ModelRequest<'_> {
    /// Returns the size of the encoded images, which does not determine their token count.
    pub fn count_image_bytes(&self) -> usize {
        let mut byte_count = 0;
        for message in self.messages {
            if let Message::User(prompt) = message {
                byte_count +=
                    prompt.images.iter().map(|image| image.base64_data.len()).sum::<usize>();
            }
        }
        byte_count
    }
}

/// The value of a `cache_control` field, which enables Claude's prompt cache.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CacheControl {
    Ephemeral,
}

pub fn serialize_body(body: &impl Serialize) -> String {
    serde_json::to_string(body).expect("request bodies are serializable")
}
