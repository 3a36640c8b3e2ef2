//! The `content` of a message or tool result, which has the same form in pi, Claude Code and MCP.

use sa_model::json::{convert_elements, parse_or_default};
use serde::Deserialize;
use serde_json::Value;

/// An array of blocks. A plain string is read as one text block, and any other type as no blocks.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
pub struct Content {
    pub blocks: Vec<ContentBlock>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ContentBlock {
    Text {
        #[serde(default, deserialize_with = "parse_or_default")]
        text: String,
    },
    /// A tool call in pi.
    #[serde(rename = "toolCall")]
    ToolCall,
    /// A tool call in Claude Code.
    ToolUse {
        #[serde(default, deserialize_with = "parse_or_default")]
        id: String,
        #[serde(default, deserialize_with = "parse_or_default")]
        name: String,
        #[serde(default)]
        input: Value,
    },
    ToolResult {
        #[serde(default, deserialize_with = "parse_or_default")]
        tool_use_id: String,
        #[serde(default)]
        content: Content,
        #[serde(default, deserialize_with = "parse_or_default")]
        is_error: bool,
    },
    #[serde(other)]
    Other,
}

impl From<Value> for Content {
    fn from(value: Value) -> Self {
        let blocks = match value {
            Value::Array(elements) => convert_elements(elements),
            Value::String(text) => vec![ContentBlock::Text { text }],
            _ => Vec::new(),
        };
        Self { blocks }
    }
}

impl Content {
    /// Returns the text blocks, separated by newlines.
    pub fn join_text(&self) -> String {
        let mut texts = Vec::new();
        for block in &self.blocks {
            if let ContentBlock::Text { text } = block {
                texts.push(text.as_str());
            }
        }
        texts.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn join_text_skips_unknown_and_invalid_blocks() {
        let content = Content::from(json!([
            { "type": "text", "text": "first" },
            { "type": "thinking", "text": "hidden" },
            null,
            { "text": "untagged" },
            { "type": "text", "text": "second" },
        ]));
        assert_eq!(content.join_text(), "first\nsecond");
    }

    #[test]
    fn join_text_accepts_plain_string() {
        assert_eq!(Content::from(json!("plain")).join_text(), "plain");
    }
}
