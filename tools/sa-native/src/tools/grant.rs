//! Parses `--tools` and `--mcp` into the set of tools that the model may call.

use std::collections::BTreeSet;

use sa_os::command::{CommandSpec, EnvironmentPolicy};
use strum::{EnumString, IntoStaticStr, VariantArray, VariantNames};

use crate::args::Args;
use crate::tools::mcp::MCP_TOOL_PREFIX;

/// Requests list the tools in variant order. A fixed order keeps the provider's prompt cache valid.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum BuiltinTool {
    Bash,
    Edit,
    Find,
    Grep,
    Ls,
    Read,
    Write,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "unknown tool `{name}` in --tools; use {} or, with --mcp, {MCP_TOOL_PREFIX}TOOL",
    <BuiltinTool as VariantNames>::VARIANTS.join(", ")
)]
pub struct UnknownToolError {
    name: String,
}

pub struct ToolGrant {
    pub builtin_tools: BTreeSet<BuiltinTool>,
    /// `None` if no MCP tool is granted, in which case the server is not started.
    pub mcp: Option<McpGrant>,
}

pub struct McpGrant {
    pub command: CommandSpec,
    /// Each name starts with [`MCP_TOOL_PREFIX`].
    pub tool_names: BTreeSet<String>,
}

impl ToolGrant {
    pub fn from_args(args: &Args) -> Result<Self, UnknownToolError> {
        let mut builtin_tools = BTreeSet::new();
        let mut mcp_tool_names = BTreeSet::new();
        for name in args.tool_list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            if let Ok(tool) = name.parse() {
                builtin_tools.insert(tool);
            } else if name.starts_with(MCP_TOOL_PREFIX) && args.mcp_program.is_some() {
                mcp_tool_names.insert(name.to_owned());
            } else {
                return Err(UnknownToolError { name: name.to_owned() });
            }
        }

        let mut mcp = None;
        if let Some(program) = &args.mcp_program
            && !mcp_tool_names.is_empty()
        {
            let mut command = CommandSpec::new(program, EnvironmentPolicy::Inherit);
            command.add_args(&args.mcp_arguments);
            mcp = Some(McpGrant { command, tool_names: mcp_tool_names });
        }
        Ok(Self { builtin_tools, mcp })
    }
}
