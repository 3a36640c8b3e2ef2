//! An image in a prompt.

use serde::{Deserialize, Serialize};

/// Its serde form is that of pi's protocol, and of the native runner's session file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "image")]
pub struct PromptImage {
    #[serde(rename = "mimeType")]
    pub media_type: String,
    #[serde(rename = "data")]
    pub base64_data: String,
}

/// The `source` of an image block in Anthropic's API and in Claude Code's protocol.
#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
pub struct ImageSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

impl PromptImage {
    pub fn to_source(&self) -> ImageSource<'_> {
        ImageSource { media_type: &self.media_type, data: &self.base64_data }
    }

    pub fn to_data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64_data)
    }
}
