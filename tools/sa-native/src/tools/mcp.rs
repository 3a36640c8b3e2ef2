//! A minimal MCP client, which lists and calls the tools of sa-mcp over stdio.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::{ChildStdin, ChildStdout, Stdio};

use sa_cli::output::append_json_line;
use sa_model::json::{convert_or_default, parse_elements, parse_line_or_default, parse_or_default};
use sa_os::command::{CommandSpec, StandardStreams};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::control::line_buffer::LineBuffer;
use crate::control::{Controller, Interrupted};
use crate::tools::definition::ToolDefinition;

/// The model sees each tool of the server under this prefix.
pub const MCP_TOOL_PREFIX: &str = "mcp__sa__";
const PROTOCOL_VERSION: &str = "2025-06-18";

#[derive(Debug, thiserror::Error)]
pub enum McpError {
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error("cannot start the MCP server: {0}")]
    Spawn(io::Error),
    #[error("the MCP server closed its stdin: {0}")]
    StdinClosed(io::Error),
    #[error("the MCP server closed its stdout")]
    StdoutClosed,
    /// A JSON-RPC error response.
    #[error("{message}")]
    Response { message: String },
    /// A tool result that has `isError`.
    #[error("{output}")]
    ToolFailed { output: String },
}

#[derive(Serialize)]
struct OutgoingMessage<'a> {
    /// `None` for a notification.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    #[serde(flatten)]
    method: McpMethod<'a>,
    jsonrpc: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "method", content = "params", rename_all_fields = "camelCase")]
enum McpMethod<'a> {
    #[serde(rename = "initialize")]
    Initialize {
        protocol_version: &'static str,
        capabilities: Map<String, Value>,
        client_info: ClientInfo,
    },
    #[serde(rename = "notifications/initialized")]
    Initialized,
    #[serde(rename = "tools/list")]
    ListTools {},
    #[serde(rename = "tools/call")]
    CallTool { name: &'a str, arguments: Value },
    #[serde(rename = "notifications/cancelled")]
    Cancelled { request_id: u64 },
}

#[derive(Serialize)]
struct ClientInfo {
    name: &'static str,
    version: &'static str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IncomingMessage {
    #[serde(deserialize_with = "parse_or_default")]
    id: Option<u64>,
    /// Null in a response. A request from the server can have the same `id` as one from the client.
    method: Value,
    result: Value,
    #[serde(deserialize_with = "parse_or_default")]
    error: ResponseError,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseError {
    #[serde(deserialize_with = "parse_or_default")]
    message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListToolsResult {
    #[serde(deserialize_with = "parse_elements")]
    tools: Vec<ListedTool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListedTool {
    #[serde(deserialize_with = "parse_or_default")]
    name: String,
    #[serde(deserialize_with = "parse_or_default")]
    description: String,
    input_schema: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CallToolResult {
    #[serde(deserialize_with = "parse_elements")]
    content: Vec<ResultBlock>,
    #[serde(deserialize_with = "parse_or_default")]
    is_error: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResultBlock {
    #[serde(deserialize_with = "parse_or_default")]
    text: Option<String>,
}

/// Dropping the client closes the server's stdin, which makes the server exit.
pub struct McpClient {
    server_stdin: ChildStdin,
    server_stdout: ChildStdout,
    stdout_buffer: LineBuffer,
    last_request_id: u64,
}

impl McpClient {
    /// Starts and initializes the server. Returns the client and the tools that the server provides.
    pub fn start_server(
        command: &CommandSpec,
        controller: &mut Controller,
    ) -> Result<(Self, Vec<ToolDefinition>), McpError> {
        let streams = StandardStreams { stderr: Stdio::inherit(), ..StandardStreams::new_piped() };
        let server = command.spawn_process(streams).map_err(McpError::Spawn)?;
        let mut client = Self {
            server_stdin: server.stdin.expect("stdin is piped"),
            server_stdout: server.stdout.expect("stdout is piped"),
            stdout_buffer: LineBuffer::default(),
            last_request_id: 0,
        };

        let initialize_method = McpMethod::Initialize {
            protocol_version: PROTOCOL_VERSION,
            capabilities: Map::new(),
            client_info: ClientInfo { name: "sa-native", version: env!("CARGO_PKG_VERSION") },
        };
        client.send_request::<Value>(initialize_method, controller)?;
        client.send_message(None, McpMethod::Initialized)?;

        let definitions = client.list_tools(controller)?;
        Ok((client, definitions))
    }

    /// Calls the tool `prefixed_name` and returns the text blocks of its result.
    pub fn call_tool(
        &mut self,
        prefixed_name: &str,
        arguments: Value,
        controller: &mut Controller,
    ) -> Result<String, McpError> {
        let name = prefixed_name.trim_prefix(MCP_TOOL_PREFIX);
        let result: CallToolResult =
            self.send_request(McpMethod::CallTool { name, arguments }, controller)?;

        let texts: Vec<String> =
            result.content.into_iter().filter_map(|block| block.text).collect();
        let output = texts.join("\n");
        if result.is_error { Err(McpError::ToolFailed { output }) } else { Ok(output) }
    }

    fn list_tools(&mut self, controller: &mut Controller) -> Result<Vec<ToolDefinition>, McpError> {
        let result: ListToolsResult = self.send_request(McpMethod::ListTools {}, controller)?;
        let definitions = result.tools.into_iter().map(|tool| ToolDefinition {
            name: format!("{MCP_TOOL_PREFIX}{}", tool.name),
            description: tool.description,
            schema: tool.input_schema,
        });
        Ok(definitions.collect())
    }

    /// Sends a request and waits for its result. There is no timeout, because the calls that block
    /// (a question to the parent run, a wait for a child run) have their own.
    fn send_request<T: DeserializeOwned + Default>(
        &mut self,
        method: McpMethod,
        controller: &mut Controller,
    ) -> Result<T, McpError> {
        self.last_request_id += 1;
        let request_id = self.last_request_id;
        self.send_message(Some(request_id), method)?;

        loop {
            if let Some(response) = self.take_response(request_id) {
                return match response.error.message {
                    Some(message) => Err(McpError::Response { message }),
                    None => Ok(convert_or_default(response.result)),
                };
            }
            let descriptors = [self.server_stdout.as_fd()];
            if let Err(interrupted) = controller.wait_for_input(&descriptors, None) {
                let _ = self.send_message(None, McpMethod::Cancelled { request_id });
                return Err(interrupted.into());
            }
            if self.stdout_buffer.read_from_pipe(&self.server_stdout).is_err() {
                return Err(McpError::StdoutClosed);
            }
        }
    }

    /// Returns the buffered response to `request_id`, and discards the messages before it.
    fn take_response(&mut self, request_id: u64) -> Option<IncomingMessage> {
        loop {
            let message: IncomingMessage = parse_line_or_default(&self.stdout_buffer.take_line()?);
            if message.id == Some(request_id) && message.method.is_null() {
                return Some(message);
            }
        }
    }

    fn send_message(&mut self, id: Option<u64>, method: McpMethod) -> Result<(), McpError> {
        let mut line = Vec::new();
        append_json_line(&mut line, &OutgoingMessage { id, method, jsonrpc: "2.0" })
            .expect("MCP messages are serializable");
        self.server_stdin.write_all(&line).map_err(McpError::StdinClosed)
    }
}
