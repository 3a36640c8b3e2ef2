//! The errors of an invalid agent file: for the file, its content and one field.

use std::path::{Path, PathBuf};

use crate::choices::UnknownValue;
use crate::frontmatter::scanner::SyntaxError;
use crate::frontmatter::value::ValueError;
use crate::text_file::ReadError;

/// An agent file that is unreadable or invalid.
#[derive(Debug, thiserror::Error)]
pub enum AgentFileError {
    #[error(transparent)]
    Read(#[from] ReadError),

    /// `path` is `None` for a built-in agent.
    #[error("{}: {cause}", path.as_deref().unwrap_or(Path::new("built-in agent")).display())]
    Invalid { path: Option<PathBuf>, cause: Box<DefinitionError> },
}

#[derive(Debug, thiserror::Error)]
pub enum DefinitionError {
    #[error("the file is empty; create one from a template with `sa-agents new`")]
    Empty,

    #[error(
        "the file is {format}, so its settings would be lost; rewrite it as Markdown with frontmatter, as in sa-agent(5)"
    )]
    UnsupportedFormat { format: &'static str },

    #[error("line {line_number}: invalid TOML: {}", cause.message().trim())]
    InvalidToml { line_number: usize, cause: Box<toml::de::Error> },

    #[error(
        "the file is TOML without developer_instructions, so it is not a Codex agent; see sa-agent(5)"
    )]
    MissingCodexPrompt,

    #[error(transparent)]
    Syntax(#[from] SyntaxError),

    #[error("line {line_number}: the frontmatter must come first; move it to the top of the file")]
    MisplacedFrontmatter { line_number: usize },

    #[error("the frontmatter has more than {max_count} keys; move the prompt below it")]
    TooManyFields { max_count: usize },

    #[error("line {line_number}: {key}: {cause}")]
    InvalidField { line_number: usize, key: String, cause: FieldError },

    #[error("extension `{name}` was not found; use a path relative to {}", directory.display())]
    ExtensionNotFound { name: String, directory: PathBuf },

    #[error("every tool in `tools` is also denied; list one that is not denied")]
    AllToolsDenied,

    #[error(
        "sa cannot enforce {setting} on an external runner; set it in the runner's args or options"
    )]
    UnenforceableOnExternalRunner { setting: &'static str },
}

#[derive(Debug, thiserror::Error)]
pub enum FieldError {
    #[error(transparent)]
    InvalidValue(#[from] ValueError),

    #[error(transparent)]
    UnknownValue(#[from] UnknownValue),

    #[error("unknown key; write `{restriction}`, or remove it")]
    MisspelledRestriction { restriction: &'static str },

    #[error(
        "the key `{restriction}` is parsed as part of this value; write it as an unindented `key: value` line"
    )]
    EmbeddedRestriction { restriction: String },

    #[error("sa cannot enforce this restriction; remove it, and use {alternative} instead")]
    Unenforceable { alternative: &'static str },

    #[error(
        "sa cannot enforce `{name}` on every tool and runner; remove it, and deny tools instead"
    )]
    UnenforceablePermission { name: String },

    #[error("sa cannot call a remote agent; use an external runner of sa-provider(7)")]
    RemoteAgent,

    #[error("the agent is disabled; remove this line to enable it")]
    Disabled,

    #[error("`{name}` is not a tool name; write a list such as `{example}`")]
    InvalidToolName { name: String, example: &'static str },

    #[error("more than {max_count} tools are listed; list MCP servers instead of their tools")]
    TooManyAllowedTools { max_count: usize },

    #[error("more than {max_count} tools are named; list only the allowed ones in `tools`")]
    TooManyDeniedTools { max_count: usize },

    #[error(
        "sa cannot run the {event} hook that guards this agent's tools; remove it, and list only tools that are safe without it"
    )]
    UnenforceableHook { event: String },

    #[error("{0}, external-cli, external-job")]
    UnknownRunnerType(UnknownValue),

    #[error("`{key}` is missing; see sa-agent(5)")]
    MissingRunnerKey { key: &'static str },

    #[error("`{key}` is not a key of runner type {runner_type}; remove it")]
    UnknownRunnerKey { key: String, runner_type: String },

    #[error("`adapter` is not supported; use `runner: claude` or `runner: codex`")]
    UnsupportedAdapter,
}
