//! Translates a scripted tool call to the tool name and arguments that the client uses.

use serde_json::{Value, json};

use crate::shell::quote_for_shell;

/// A tool call in a script, independent of the runner.
#[derive(Clone, Debug, PartialEq)]
pub enum ScriptedCall {
    /// `arguments` is sent verbatim, so that a test can send invalid JSON.
    Named {
        name: String,
        arguments: String,
    },
    Shell {
        command: String,
    },
    Read {
        path: String,
    },
    Write {
        path: String,
        content: String,
    },
    /// Lists the working directory, which a read-only agent may do.
    ListFiles,
}

/// A tool call as it is sent to the client.
pub struct ToolCall {
    pub name: String,
    /// JSON text.
    pub arguments: String,
}

impl ToolCall {
    fn new(name: &str, arguments: Value) -> Self {
        Self { name: name.to_owned(), arguments: arguments.to_string() }
    }
}

impl ScriptedCall {
    /// Selects the tool for the client that offers `offered_tools`. A tool that is not offered is
    /// still called, because tests check that the client rejects it.
    pub fn to_tool_call(&self, offered_tools: &[String]) -> ToolCall {
        let is_offered = |name: &str| offered_tools.iter().any(|tool| tool == name);
        let is_codex = is_offered("exec_command");
        let is_claude = is_offered("Read") || is_offered("Glob") || is_offered("Bash");

        match self {
            Self::Named { name, arguments } => {
                let offered_name = offered_tools.iter().find(|tool| matches_tool_name(tool, name));
                let arguments = if arguments.is_empty() { "{}" } else { arguments };
                ToolCall {
                    name: offered_name.unwrap_or(name).clone(),
                    arguments: arguments.to_owned(),
                }
            }

            Self::Shell { command } if is_codex => build_codex_call(command),
            Self::Read { path } if is_codex => {
                build_codex_call(&format!("cat {}", quote_for_shell(path)))
            }
            Self::Write { path, content } if is_codex => {
                let command =
                    format!("printf %s {} > {}", quote_for_shell(content), quote_for_shell(path));
                build_codex_call(&command)
            }
            Self::ListFiles if is_codex => build_codex_call("ls"),

            Self::Shell { command } if is_claude => {
                ToolCall::new("Bash", json!({"command": command}))
            }
            Self::Read { path } if is_claude => ToolCall::new("Read", json!({"file_path": path})),
            Self::Write { path, content } if is_claude => {
                ToolCall::new("Write", json!({"file_path": path, "content": content}))
            }
            Self::ListFiles if is_claude => ToolCall::new("Glob", json!({"pattern": "*"})),

            Self::Shell { command } => ToolCall::new("bash", json!({"command": command})),
            Self::Read { path } => ToolCall::new("read", json!({"path": path})),
            Self::Write { path, content } => {
                ToolCall::new("write", json!({"path": path, "content": content}))
            }
            Self::ListFiles => ToolCall::new("ls", json!({})),
        }
    }
}

fn build_codex_call(command: &str) -> ToolCall {
    ToolCall::new("exec_command", json!({"cmd": command, "login": false}))
}

/// Returns whether `offered_name` is `scripted_name` in another case, or with an MCP prefix.
fn matches_tool_name(offered_name: &str, scripted_name: &str) -> bool {
    if offered_name.eq_ignore_ascii_case(scripted_name) {
        return true;
    }
    let Some(prefix) = offered_name.strip_suffix(scripted_name) else { return false };
    prefix.ends_with("__") || prefix.ends_with('.')
}
