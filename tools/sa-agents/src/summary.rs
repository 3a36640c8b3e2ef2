//! The JSON record of an agent that `list` prints and `show` extends.

use std::borrow::Cow;
use std::path::Path;

use sa_config::{AgentDefinition, CatalogEntry};
use serde::Serialize;

#[derive(Serialize)]
pub struct AgentSummary<'a> {
    name: &'a str,
    description: Option<&'a str>,
    origin: &'static str,
    path: Option<Cow<'a, str>>,
    #[serde(rename = "ok")]
    is_valid: bool,
    error: Option<String>,
    /// Why the agent needs `sa-agents trust`, if it is not trusted.
    #[serde(rename = "untrusted")]
    missing_trust: Option<String>,
    aliases: &'a [String],
    tools: Vec<String>,
    model: Option<&'a str>,
}

impl<'a> AgentSummary<'a> {
    pub fn from_entry(entry: &'a CatalogEntry) -> Self {
        let agent = entry.definition.as_ref().ok();
        Self {
            name: &entry.name,
            description: agent.map(|agent| agent.description.as_str()),
            origin: entry.origin.as_str(),
            path: entry.path.as_deref().map(Path::to_string_lossy),
            is_valid: agent.is_some(),
            error: entry.definition.as_ref().err().map(ToString::to_string),
            missing_trust: entry.missing_trust.as_ref().map(ToString::to_string),
            aliases: agent.map_or_default(|agent| agent.aliases.as_slice()),
            tools: agent.map_or_default(AgentDefinition::get_granted_tools),
            model: agent
                .and_then(|agent| agent.model.as_ref().or(agent.preferred_models.first()))
                .map(String::as_str),
        }
    }
}
