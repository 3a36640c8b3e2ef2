//! The result of looking up one name in the catalog.

use std::path::PathBuf;

use super::candidate::AgentOrigin;
use super::error::CatalogError;
use crate::agent::definition::AgentDefinition;
use crate::trust::TrustReason;

/// The agent that a name resolves to, which may be invalid or untrusted.
pub struct CatalogEntry {
    pub name: String,
    pub origin: AgentOrigin,
    /// `None` for a built-in agent.
    pub path: Option<PathBuf>,
    pub definition: Result<AgentDefinition, CatalogError>,
    /// Set if the definition is valid, needs trust and is not trusted.
    pub missing_trust: Option<TrustReason>,
}
