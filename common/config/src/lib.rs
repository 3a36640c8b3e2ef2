//! Reads config.toml and agent files, finds them, and decides which project files are trusted.
//!
//! sa-config(5) and sa-agent(5) specify the two formats.

mod agent;
mod catalog;
mod choices;
pub mod directories;
pub mod discovery;
mod file;
mod frontmatter;
mod mock_turns;
pub mod project;
mod sandbox;
pub mod skill;
mod text_file;
pub mod tool_names;
pub mod trust;

pub use agent::builtin::{BUILTIN_PREFIX, get_builtin_text};
pub use agent::definition::{
    AgentDefinition, AgentRunner, DEFAULT_AGENT_TIMEOUT, Isolation, PromptMode,
};
pub use agent::error::AgentFileError;
pub use agent::format::is_other_toml_file;
pub use agent::identity::read_agent_name;
pub use agent::resources::is_builtin_extension;
pub use agent::source::AgentSource;
pub use catalog::{
    AgentCatalog, AgentOrigin, CatalogEntry, CatalogError, NameConflict, TrustMode, find_agent,
    find_catalog_entry,
};
pub use choices::{ContextMode, RunnerName, ThinkingLevel, UnknownValue, split_thinking_suffix};
pub use file::{Config, ConfigError, LauncherConfig, read_runner_variable};
pub use mock_turns::{MockFileError, read_mock_turns};
pub use sandbox::SandboxConfig;
pub use text_file::{ReadError, ReadErrorCause, read_text_file};
