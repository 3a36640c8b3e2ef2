//! A model request that the mock server recorded, with accessors that work for all three APIs.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Instant;

use serde_json::Value;

use super::conversation::{ConversationEntry, get_array_elements, parse_conversation};
use crate::model_api::ModelApi;

/// The dotted paths of the parameters that set a reasoning level or budget.
const REASONING_PARAMETERS: [&str; 4] =
    ["reasoning_effort", "reasoning.effort", "output_config.effort", "thinking.budget_tokens"];

/// One request for a model reply.
pub struct ModelRequest {
    pub api: ModelApi,
    pub model: String,
    pub body: Value,
    /// Header values by lowercase name.
    pub headers: BTreeMap<String, String>,
    pub received_at: Instant,
    /// The index of the TCP connection, in the order in which the server accepted them.
    pub connection_index: usize,
}

impl ModelRequest {
    /// Returns the value of the `Authorization` or `x-api-key` header.
    pub fn get_auth_header(&self) -> Option<&str> {
        let header = self.headers.get("authorization").or(self.headers.get("x-api-key"));
        header.map(String::as_str)
    }

    /// Returns whether `text` occurs in the conversation or the system prompt.
    pub fn contains_text(&self, text: &str) -> bool {
        self.get_conversation().iter().any(|entry| entry.get_text().contains(text))
    }

    /// Returns the name and value of the parameter that sets a reasoning level or budget.
    pub fn get_reasoning_parameter(&self) -> Option<(&'static str, &Value)> {
        for name in REASONING_PARAMETERS {
            let value = name.split('.').fold(&self.body, |value, key| &value[key]);
            if !value.is_null() {
                return Some((name, value));
            }
        }
        None
    }

    pub fn get_system_prompt(&self) -> String {
        self.collect_texts(|entry| matches!(entry, ConversationEntry::System(_))).join("\n")
    }

    /// Returns the user messages in order, without the text that an agent CLI inserted. Claude Code
    /// appends a newline to a message that it merges with the next one.
    pub fn get_user_texts(&self) -> Vec<String> {
        self.collect_texts(|entry| matches!(entry, ConversationEntry::User(_)))
    }

    pub fn get_assistant_texts(&self) -> Vec<String> {
        self.collect_texts(|entry| matches!(entry, ConversationEntry::Assistant(_)))
    }

    pub fn get_tool_results(&self) -> Vec<String> {
        self.collect_texts(|entry| matches!(entry, ConversationEntry::ToolResult(_)))
    }

    /// Returns the names of the offered tools. A tool in a Responses namespace is `NAMESPACE.NAME`.
    pub fn get_tool_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for tool in get_array_elements(&self.body["tools"]) {
            let name = get_tool_name(tool);
            let Some(nested_tools) = tool["tools"].as_array() else {
                names.push(name.to_owned());
                continue;
            };
            for nested_tool in nested_tools {
                names.push(format!("{name}.{}", get_tool_name(nested_tool)));
            }
        }
        names
    }

    pub(super) fn get_conversation(&self) -> Vec<ConversationEntry> {
        parse_conversation(&self.body)
    }

    fn collect_texts(&self, is_selected: fn(&ConversationEntry) -> bool) -> Vec<String> {
        let entries = self.get_conversation();
        entries.into_iter().filter(is_selected).map(|entry| entry.get_text().to_owned()).collect()
    }
}

impl fmt::Debug for ModelRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let user_texts = format!("{:?}", self.get_user_texts());
        write!(formatter, "{:?} {} {user_texts:.500}", self.api, self.model)
    }
}

fn get_tool_name(tool: &Value) -> &str {
    let candidates = [&tool["function"]["name"], &tool["name"], &tool["type"]];
    candidates.into_iter().find_map(Value::as_str).unwrap_or_default()
}
