//! The errors of resolving an agent's name.

use std::path::{Path, PathBuf};

use crate::agent::error::AgentFileError;
use crate::discovery::DiscoveryError;
use crate::trust::TrustReason;

const MAX_LISTED_PATH_COUNT: usize = 20;

/// Why a reference does not resolve to a usable agent.
#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error(
        "unknown agent `{name}`{}; `sa-agents list` shows all agents",
        suggestion.as_ref().map_or_default(|similar_name| format!(" (did you mean `{similar_name}`?)"))
    )]
    UnknownAgent { name: String, suggestion: Option<String> },

    #[error(
        "{}: the agent {reason} and is not trusted; review the file, then run `sa-agents trust` or pass --trust",
        path.display()
    )]
    Untrusted { path: PathBuf, reason: TrustReason },

    #[error(transparent)]
    Conflict(#[from] NameConflict),

    #[error(transparent)]
    InvalidFile(#[from] AgentFileError),

    #[error(transparent)]
    Discovery(#[from] DiscoveryError),
}

/// Several files in one search directory that have the same name or alias.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} share the name `{name}`; rename one, or pass its path", format_paths(paths))]
pub struct NameConflict {
    name: String,
    /// Has one path more than the message lists if the list is truncated.
    paths: Vec<PathBuf>,
}

impl NameConflict {
    pub(super) fn new(name: &str, paths: &[&Path]) -> Self {
        // The error is cloned for each file, so storing all paths would take quadratic memory.
        let paths = paths.iter().take(MAX_LISTED_PATH_COUNT + 1).map(PathBuf::from).collect();
        Self { name: name.to_owned(), paths }
    }
}

fn format_paths(paths: &[PathBuf]) -> String {
    let mut items: Vec<_> =
        paths.iter().take(MAX_LISTED_PATH_COUNT).map(|path| path.to_string_lossy()).collect();
    if paths.len() > MAX_LISTED_PATH_COUNT {
        items.push("more".into());
    }
    items.join(" and ")
}
