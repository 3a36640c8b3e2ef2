//! Parses the conversation in a request body of any of the three APIs into one representation.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConversationEntry {
    System(String),
    User(String),
    /// Text that an agent CLI inserted with the user role: reminders, the environment, AGENTS.md.
    Context(String),
    Assistant(String),
    /// The name of a called tool.
    ToolCall(String),
    ToolResult(String),
}

impl ConversationEntry {
    pub fn get_text(&self) -> &str {
        match self {
            Self::System(text)
            | Self::User(text)
            | Self::Context(text)
            | Self::Assistant(text)
            | Self::ToolCall(text)
            | Self::ToolResult(text) => text,
        }
    }
}

/// The prefixes of the texts that Claude Code and Codex insert with the user role.
const CONTEXT_PREFIXES: [&str; 6] = [
    "<system-reminder>",
    "<environment_context>",
    "<turn_aborted>",
    "# AGENTS.md instructions",
    "[Request interrupted by user",
    "Continue from where you left off.",
];

pub fn parse_conversation(body: &Value) -> Vec<ConversationEntry> {
    let mut entries = Vec::new();
    for key in ["system", "instructions", "messages", "input"] {
        append_entries(&body[key], "system", &mut entries);
    }
    entries
}

/// Returns the elements of `value`, or an empty slice if it is not an array.
pub fn get_array_elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Appends the entries in `node`. `role` applies wherever `node` does not set its own.
fn append_entries(node: &Value, role: &str, entries: &mut Vec<ConversationEntry>) {
    match node {
        Value::Array(elements) => {
            for element in elements {
                append_entries(element, role, entries);
            }
        }
        Value::String(text) => entries.push(classify_text(text, role)),
        Value::Object(_) => {
            let role = node["role"].as_str().unwrap_or(role);
            match (role, node["type"].as_str().unwrap_or_default()) {
                ("tool", _) | (_, "tool_result") => append_tool_result(&node["content"], entries),
                (_, "function_call_output") => append_tool_result(&node["output"], entries),
                (_, "tool_use" | "function_call") => entries.push(parse_tool_call(node)),
                (_, "reasoning") => {}
                _ => {
                    append_entries(node.get("content").unwrap_or(&node["text"]), role, entries);
                    for tool_call in get_array_elements(&node["tool_calls"]) {
                        entries.push(parse_tool_call(&tool_call["function"]));
                    }
                }
            }
        }
        _ => {}
    }
}

fn parse_tool_call(node: &Value) -> ConversationEntry {
    ConversationEntry::ToolCall(node["name"].as_str().unwrap_or_default().to_owned())
}

fn classify_text(text: &str, role: &str) -> ConversationEntry {
    if role == "assistant" {
        return ConversationEntry::Assistant(text.to_owned());
    }
    if let Some(steer_text) = extract_steer_text(text) {
        return ConversationEntry::User(steer_text.to_owned());
    }
    if role != "user" {
        return ConversationEntry::System(text.to_owned());
    }
    if CONTEXT_PREFIXES.iter().any(|prefix| text.trim_start().starts_with(prefix)) {
        return ConversationEntry::Context(text.to_owned());
    }
    ConversationEntry::User(text.to_owned())
}

/// Appends a tool result whose `content` is a string or an array of text blocks.
fn append_tool_result(content: &Value, entries: &mut Vec<ConversationEntry>) {
    let mut texts = Vec::from_iter(content.as_str());
    for block in get_array_elements(content) {
        texts.extend(block["text"].as_str());
    }
    let text = texts.join("\n");

    // Claude Code appends its reminders, which include steers, to a tool's output.
    let mut sections = text.split("\n\n<system-reminder>");
    let tool_output = sections.next().unwrap_or_default();
    entries.push(ConversationEntry::ToolResult(tool_output.to_owned()));
    for reminder in sections {
        entries.push(classify_text(&format!("<system-reminder>{reminder}"), "user"));
    }
}

/// Extracts the user's text from the wrapper that Claude Code adds to a message sent during a turn.
fn extract_steer_text(text: &str) -> Option<&str> {
    let (_, wrapped_text) =
        text.split_once("The user sent a new message while you were working:\n")?;
    match wrapped_text.rsplit_once("\n\n") {
        Some((steer_text, _instructions)) => Some(steer_text),
        None => Some(wrapped_text),
    }
}
