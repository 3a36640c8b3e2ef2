//! The command line of sa-native.

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use sa_config::ThinkingLevel;

const EXAMPLES: &str = r#"Examples:
  # start it through sa-launch
  sa-launch -w --runner native -m anthropic/claude-sonnet-5 'What does this project do?'

  # a local server needs no key
  sa-launch -w --runner native -m ollama/qwen3 'Where is the config parsed?'

  # print the prices and context size that it uses for a model
  echo '{"type":"get_state"}' | sa-native --session /tmp/s.jsonl --model openai/qwen3

Exit status:
  0    stdin was closed
  1    the session file or the MCP server cannot be used
  2    invalid usage or config"#;

/// The built-in agent, which needs only an API key or a local server
///
/// sa-launch starts one sa-native for each run with --runner native, and controls it with JSON lines on stdin and stdout. It sends requests to OpenAI-compatible and Anthropic servers, and runs its tools in the current directory.
///
/// Providers, tools, retries, compaction and the protocol are described in sa-native(7).
#[derive(Parser)]
#[command(name = "sa-native", version, after_long_help = EXAMPLES)]
pub struct Args {
    /// The protocol on stdin and stdout
    #[arg(long, value_name = "MODE", default_value = "rpc")]
    pub mode: ProtocolMode,

    /// Store the conversation in FILE, and resume it if FILE has one
    #[arg(long = "session", value_name = "FILE")]
    pub session_path: PathBuf,

    /// The model, as PROVIDER/ID or a bare name such as sonnet
    #[arg(long, value_name = "MODEL")]
    pub model: Option<String>,

    /// The reasoning effort; the default is the provider's
    #[arg(long = "thinking", value_name = "LEVEL")]
    pub thinking_level: Option<ThinkingLevel>,

    /// The tools to grant, of read, grep, find, ls, bash, edit, write and mcp__sa__TOOL
    #[arg(long = "tools", value_name = "LIST", default_value = "read,grep,find,ls")]
    pub tool_list: String,

    /// Replace the base prompt with the text of FILE
    #[arg(long = "system-prompt", value_name = "FILE")]
    pub base_prompt_path: Option<PathBuf>,

    /// Append the text of FILE to the system prompt (repeatable)
    #[arg(long = "append-system-prompt", value_name = "FILE")]
    pub appended_prompt_paths: Vec<PathBuf>,

    /// The JSON Schema that the replies of mock/echo must match
    #[arg(long = "schema", value_name = "FILE")]
    pub schema_path: Option<PathBuf>,

    /// Do not load the project's AGENTS.md, CLAUDE.md and skills
    #[arg(long)]
    pub no_context_files: bool,

    /// Load only the skills named by --skill
    #[arg(long)]
    pub no_skills: bool,

    /// Load a skill's file or directory, or a directory of skills (repeatable)
    #[arg(long = "skill", value_name = "PATH")]
    pub skill_paths: Vec<PathBuf>,

    /// Also allow the file tools to access DIR (repeatable)
    #[arg(long = "add-dir", value_name = "DIR")]
    pub extra_directories: Vec<PathBuf>,

    /// Also allow the file tools to read PATH (repeatable)
    #[arg(long = "allow-read", value_name = "PATH")]
    pub readable_paths: Vec<PathBuf>,

    /// Run commands in the sandbox whose control directory is DIR
    #[arg(long = "sandbox", value_name = "DIR")]
    pub sandbox_path: Option<PathBuf>,

    /// Run PATH as the stdio MCP server that provides the mcp__sa__ tools
    #[arg(long = "mcp", value_name = "PATH")]
    pub mcp_program: Option<PathBuf>,

    /// Pass ARG to the MCP server (repeatable)
    #[arg(
        long = "mcp-arg",
        value_name = "ARG",
        allow_hyphen_values = true,
        requires = "mcp_program"
    )]
    pub mcp_arguments: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ProtocolMode {
    Rpc,
}
