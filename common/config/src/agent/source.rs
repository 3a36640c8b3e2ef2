//! The unparsed text of an agent file.

use std::borrow::Cow;
use std::path::{self, Path, PathBuf};

use super::definition::AgentDefinition;
use super::error::AgentFileError;
use super::format::{detect_config_format, is_codex_agent};
use super::identity::AgentIdentity;
use super::parser::parse_agent_text;
use crate::frontmatter::scanner::scan_frontmatter;
use crate::text_file::{MAX_CONFIG_BYTES, ReadError, read_text_file};

/// The content of an agent file, read once so that parsing and the trust check see the same text.
#[derive(Debug)]
pub struct AgentSource {
    /// Absolute. `None` for a built-in agent.
    path: Option<PathBuf>,
    text: Cow<'static, str>,
}

impl AgentSource {
    pub fn read_file(path: &Path) -> Result<Self, AgentFileError> {
        let text = read_text_file(path, MAX_CONFIG_BYTES)?;
        let path = path::absolute(path).map_err(|error| ReadError::new(path, error))?;
        Ok(Self { path: Some(path), text: Cow::Owned(text) })
    }

    pub(crate) fn from_builtin_text(text: &'static str) -> Self {
        Self { path: None, text: Cow::Borrowed(text) }
    }

    /// Parses the file without checking trust. Skills are also searched for in the project that
    /// contains `working_directory`.
    pub fn parse_definition(
        &self,
        working_directory: &Path,
    ) -> Result<AgentDefinition, AgentFileError> {
        parse_agent_text(&self.text, self.path.as_deref(), working_directory).map_err(|cause| {
            AgentFileError::Invalid { path: self.path.clone(), cause: Box::new(cause) }
        })
    }

    /// Returns whether the file has frontmatter, even if misplaced, or is in a configuration format.
    pub fn has_settings(&self) -> bool {
        scan_frontmatter(&self.text).is_some()
            || AgentIdentity::from_text(&self.text, self.path.as_deref()).is_some()
            || is_codex_agent(&self.text, self.path.as_deref())
            || detect_config_format(&self.text, self.path.as_deref()).is_some()
    }

    pub(crate) fn get_text(&self) -> &str {
        &self.text
    }
}
