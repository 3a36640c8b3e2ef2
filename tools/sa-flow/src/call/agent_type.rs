//! Resolves the `agentType` of a call, including the names that Claude Code uses.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sa_config::{AgentDefinition, BUILTIN_PREFIX, find_catalog_entry, get_builtin_text};
use sa_store::Digest;

use crate::call::error::CallError;

/// The definition that an `agentType` refers to.
#[derive(Clone)]
pub struct ResolvedAgent {
    /// The value of `LaunchOptions::agent`.
    pub reference: String,
    /// The digest of the text of the agent file.
    pub definition_digest: Digest,
}

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    agent_type: String,
    working_directory: PathBuf,
}

/// Caches each result, so that an agent file is read once for all calls of an attempt.
#[derive(Default)]
pub struct AgentTypeResolver {
    cache: HashMap<CacheKey, Option<ResolvedAgent>>,
}

impl AgentTypeResolver {
    /// Returns `None` if `agent_type` refers to a plain agent, which has no definition.
    pub fn resolve_agent_type(
        &mut self,
        agent_type: &str,
        working_directory: &Path,
    ) -> Result<Option<ResolvedAgent>, CallError> {
        let key = CacheKey {
            agent_type: agent_type.to_owned(),
            working_directory: working_directory.to_owned(),
        };
        if let Some(agent) = self.cache.get(&key) {
            return Ok(agent.clone());
        }

        let agent = find_agent(agent_type, working_directory)?;
        self.cache.insert(key, agent.clone());
        Ok(agent)
    }
}

/// An agent called `agent_type` has precedence over Claude Code's names. sa-launch checks whether it is trusted.
fn find_agent(
    agent_type: &str,
    working_directory: &Path,
) -> Result<Option<ResolvedAgent>, CallError> {
    let lookup_error = match find_catalog_entry(agent_type, working_directory) {
        Ok(entry) => {
            let definition_digest = compute_definition_digest(&entry.definition?)?;
            return Ok(Some(ResolvedAgent { reference: agent_type.to_owned(), definition_digest }));
        }
        Err(error) => error,
    };

    match agent_type.to_ascii_lowercase().as_str() {
        "general-purpose" => Ok(None),
        "explore" => find_agent("scout", working_directory),
        "plan" => find_agent("planner", working_directory),
        _ if let Some(name) = strip_plugin_prefix(agent_type) => {
            find_agent(name, working_directory)
        }
        _ => Err(lookup_error.into()),
    }
}

/// Returns the `NAME` of `PLUGIN:NAME`.
fn strip_plugin_prefix(agent_type: &str) -> Option<&str> {
    if agent_type.starts_with(BUILTIN_PREFIX) {
        return None;
    }
    let (_plugin, name) = agent_type.split_once(':')?;
    Some(name)
}

fn compute_definition_digest(definition: &AgentDefinition) -> Result<Digest, CallError> {
    let content = match &definition.path {
        Some(path) => std::fs::read(path)
            .map_err(|source| CallError::UnreadableAgentFile { path: path.clone(), source })?,
        None => get_builtin_text(&definition.name).unwrap_or_default().into(),
    };
    Ok(Digest::from_parts(&[&content]))
}
