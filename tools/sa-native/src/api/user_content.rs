//! Divides user messages into the parts that a request contains.

use sa_model::{PromptImage, split_leading_files};

use crate::api::request::{ModelRequest, RequestPurpose};
use crate::message::{Message, UserPrompt};

pub enum UserPart<'a> {
    Text {
        text: &'a str,
        /// Whether the prefix that sibling runs share ends here.
        is_cache_point: bool,
    },
    Image(&'a PromptImage),
}

/// The default marks no cache point.
#[derive(Default)]
pub struct UserContentSplitter {
    /// The last message that starts with files. Providers limit the number of cache points.
    cache_point_index: Option<usize>,
}

impl UserContentSplitter {
    /// Returns a splitter for a server that needs explicit cache points.
    pub fn with_cache_point(request: &ModelRequest) -> Self {
        if request.purpose != RequestPurpose::Reply {
            return Self::default();
        }
        let starts_with_files = |message: &Message| matches!(message, Message::User(prompt) if split_leading_files(&prompt.text).is_some());
        Self { cache_point_index: request.messages.iter().rposition(starts_with_files) }
    }

    /// Returns the leading files of `prompt`, its images, and then its other text.
    pub fn list_parts<'a>(
        &self,
        message_index: usize,
        prompt: &'a UserPrompt,
    ) -> Vec<UserPart<'a>> {
        let mut parts = Vec::new();
        let mut text = prompt.text.as_str();
        if (self.cache_point_index.is_some() || !prompt.images.is_empty())
            && let Some((files, remainder)) = split_leading_files(text)
        {
            let is_cache_point = self.cache_point_index == Some(message_index);
            parts.push(UserPart::Text { text: files, is_cache_point });
            text = remainder;
        }
        parts.extend(prompt.images.iter().map(UserPart::Image));
        parts.push(UserPart::Text { text, is_cache_point: false });
        parts
    }
}
