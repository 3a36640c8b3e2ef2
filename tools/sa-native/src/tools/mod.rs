//! Dispatches the model's tool calls to the granted tools.

mod bash;
pub mod definition;
mod edit;
pub mod error;
mod file;
mod find;
mod glob_filter;
pub mod grant;
mod grep;
mod lock;
mod ls;
mod mcp;
mod ordered_results;
mod output_buffer;
mod page;
mod read;
mod replacement;
pub mod shell;
mod similar_path;
mod similar_text;
mod walk;
pub mod workspace;
mod write;

use std::sync::Arc;

use sa_cli::print_diagnostic;
use sa_cli::tool_arguments::coerce_arguments;
use sa_cli::tool_schema::ToolSchema;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use self::definition::ToolDefinition;
use self::error::ToolError;
use self::grant::{BuiltinTool, McpGrant, ToolGrant};
use self::mcp::{McpClient, McpError};
use self::shell::Shell;
use self::workspace::Workspace;
use crate::control::{Controller, Interrupted};
use crate::known_files::KnownFiles;
use crate::message::ToolCall;

enum McpState {
    Disabled,
    NotStarted(McpGrant),
    Running(McpClient),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot initialize {program}: {source}")]
struct McpStartupError {
    program: String,
    source: McpError,
}

pub struct Toolbox {
    workspace: Arc<Workspace>,
    shell: Shell,
    /// The granted tools. Those of the MCP server are added when it starts.
    definitions: Vec<ToolDefinition>,
    mcp_state: McpState,
}

impl Toolbox {
    pub fn new(grant: ToolGrant, workspace: Workspace, shell: Shell) -> Self {
        Self {
            workspace: Arc::new(workspace),
            shell,
            definitions: grant.builtin_tools.into_iter().map(build_definition).collect(),
            mcp_state: grant.mcp.map_or(McpState::Disabled, McpState::NotStarted),
        }
    }

    pub fn get_definitions(&self) -> &[ToolDefinition] {
        &self.definitions
    }

    /// Adapts the size limit of later results to a context window of `context_tokens`.
    pub fn set_context_tokens(&mut self, context_tokens: usize) {
        Arc::make_mut(&mut self.workspace).set_context_tokens(context_tokens);
    }

    /// Starts the MCP server if its tools are granted and it is not running. A failure is fatal.
    pub fn start_mcp_server(&mut self, controller: &mut Controller) -> Result<(), Interrupted> {
        let McpState::NotStarted(grant) = &self.mcp_state else { return Ok(()) };
        let program = grant.command.get_program().display().to_string();

        let (client, mut definitions) = match McpClient::start_server(&grant.command, controller) {
            Ok(started) => started,
            Err(McpError::Interrupted(interrupted)) => return Err(interrupted),
            Err(source) => {
                return Err(controller.set_fatal_error(McpStartupError { program, source }));
            }
        };
        for name in &grant.tool_names {
            if !definitions.iter().any(|definition| definition.name == *name) {
                print_diagnostic(format!("MCP server {program} does not provide the tool {name}"));
            }
        }

        definitions.retain(|definition| grant.tool_names.contains(&definition.name));
        self.definitions.extend(definitions);
        self.mcp_state = McpState::Running(client);
        Ok(())
    }

    pub fn run_call(
        &mut self,
        call: &ToolCall,
        known_files: &mut KnownFiles,
        controller: &mut Controller,
    ) -> Result<String, ToolError> {
        if self.is_granted(&call.name) {
            if let Ok(tool) = call.name.parse() {
                return self.run_builtin_tool(tool, call, known_files, controller);
            }
            if let McpState::Running(client) = &mut self.mcp_state {
                return Ok(client.call_tool(&call.name, parse_arguments(call)?, controller)?);
            }
        }
        Err(ToolError::UnknownTool { name: call.name.clone() })
    }

    fn is_granted(&self, tool_name: &str) -> bool {
        self.definitions.iter().any(|definition| definition.name == tool_name)
    }

    fn run_builtin_tool(
        &self,
        tool: BuiltinTool,
        call: &ToolCall,
        known_files: &mut KnownFiles,
        controller: &mut Controller,
    ) -> Result<String, ToolError> {
        // Without `read`, the model could never resolve a rejected `write`.
        let can_read = self.is_granted(BuiltinTool::Read.into());
        let known_files = if can_read { known_files } else { &mut KnownFiles::default() };

        match tool {
            BuiltinTool::Find => self.run_read_only_tool(find::find_paths, call, controller),
            BuiltinTool::Grep => self.run_read_only_tool(grep::search_files, call, controller),
            BuiltinTool::Ls => self.run_read_only_tool(ls::list_directory, call, controller),
            BuiltinTool::Read => {
                read::read_file(parse_arguments(call)?, &self.workspace, known_files, controller)
            }
            BuiltinTool::Edit => {
                edit::edit_file(parse_arguments(call)?, &self.workspace, known_files, controller)
            }
            BuiltinTool::Write => {
                write::write_file(parse_arguments(call)?, &self.workspace, known_files, controller)
            }
            BuiltinTool::Bash => bash::run_command(
                parse_arguments(call)?,
                self.workspace.get_max_result_bytes(),
                &self.shell,
                controller,
            ),
        }
    }

    /// Runs `run_tool` on a thread. It modifies nothing, so an abort can safely detach the thread.
    fn run_read_only_tool<A: DeserializeOwned + JsonSchema + Send + 'static>(
        &self,
        run_tool: fn(A, &Workspace) -> Result<String, ToolError>,
        call: &ToolCall,
        controller: &mut Controller,
    ) -> Result<String, ToolError> {
        let arguments = parse_arguments(call)?;
        let workspace = Arc::clone(&self.workspace);
        controller.run_blocking(move || run_tool(arguments, &workspace))?
    }
}

fn build_definition(tool: BuiltinTool) -> ToolDefinition {
    let name = tool.into();
    match tool {
        BuiltinTool::Bash => ToolDefinition::from_arguments::<bash::BashArguments>(name),
        BuiltinTool::Edit => ToolDefinition::from_arguments::<edit::EditArguments>(name),
        BuiltinTool::Find => ToolDefinition::from_arguments::<find::FindArguments>(name),
        BuiltinTool::Grep => ToolDefinition::from_arguments::<grep::GrepArguments>(name),
        BuiltinTool::Ls => ToolDefinition::from_arguments::<ls::LsArguments>(name),
        BuiltinTool::Read => ToolDefinition::from_arguments::<read::ReadArguments>(name),
        BuiltinTool::Write => ToolDefinition::from_arguments::<write::WriteArguments>(name),
    }
}

fn parse_arguments<A: DeserializeOwned + JsonSchema>(call: &ToolCall) -> Result<A, ToolError> {
    let wrap_error = |source| ToolError::InvalidArguments { tool_name: call.name.clone(), source };
    let mut arguments = call.parse_arguments().map_err(wrap_error)?;
    coerce_arguments(&mut arguments, &ToolSchema::from_arguments::<A>().parameters);
    serde_json::from_value(arguments.into()).map_err(wrap_error)
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    /// Every request includes the definitions, and their tokens are billed.
    const MAX_DEFINITION_BYTES: usize = 2702;

    #[test]
    fn builtin_definitions_do_not_exceed_size_limit() {
        let mut total_bytes = 0;
        for &tool in BuiltinTool::VARIANTS {
            let ToolDefinition { name, description, schema } = build_definition(tool);
            total_bytes += name.len() + description.len() + schema.to_string().len();
        }
        assert!(total_bytes <= MAX_DEFINITION_BYTES, "the definitions have {total_bytes} bytes");
    }

    #[test]
    fn edit_schema_requires_edits_and_hides_shorthand_fields() {
        let expected = concat!(
            r#"{"type":"object","properties":{"path":{"type":"string"},"edits":{"type":"array","#,
            r#""items":{"type":"object","properties":{"oldText":{"type":"string"},"#,
            r#""newText":{"type":"string"}},"required":["oldText","newText"]}}},"#,
            r#""required":["path","edits"]}"#,
        );
        assert_eq!(build_definition(BuiltinTool::Edit).schema.to_string(), expected);
    }
}
