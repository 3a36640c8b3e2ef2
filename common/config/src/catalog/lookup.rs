//! Resolves the argument of `-a`: a name, an alias, `builtin:NAME` or a path.

use std::path::Path;

use super::candidate::AgentOrigin;
use super::entry::CatalogEntry;
use super::error::CatalogError;
use super::index::AgentCatalog;
use crate::agent::builtin::BUILTIN_PREFIX;
use crate::agent::definition::AgentDefinition;
use crate::agent::source::AgentSource;
use crate::discovery::is_agent_path;

/// Which of a project's files count as trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrustMode {
    /// Only the files that `sa-agents trust` has recorded.
    RecordedOnly,
    /// Every file, as `--trust` specifies.
    TrustAll,
}

/// Returns the valid and trusted agent that `reference` resolves to in `working_directory`.
///
/// A relative path is resolved against the current directory, like any command-line argument.
pub fn find_agent(
    reference: &str,
    working_directory: &Path,
    trust_mode: TrustMode,
) -> Result<AgentDefinition, CatalogError> {
    let entry = find_catalog_entry(reference, working_directory)?;
    if trust_mode == TrustMode::RecordedOnly
        && let Some(reason) = entry.missing_trust
    {
        return Err(CatalogError::Untrusted { path: entry.path.unwrap_or_default(), reason });
    }
    entry.definition
}

/// Like [`find_agent`], but a name also resolves to an invalid or untrusted file.
pub fn find_catalog_entry(
    reference: &str,
    working_directory: &Path,
) -> Result<CatalogEntry, CatalogError> {
    if let Some(name) = reference.strip_prefix(BUILTIN_PREFIX) {
        return AgentCatalog::from_builtin_agents(working_directory).find_entry(name);
    }
    if !is_agent_path(reference) {
        return AgentCatalog::scan_directories(working_directory)?.find_entry(reference);
    }

    // A file that the user names by path needs no trust.
    let definition =
        AgentSource::read_file(reference.as_ref())?.parse_definition(working_directory)?;
    Ok(CatalogEntry {
        name: definition.name.clone(),
        origin: AgentOrigin::User,
        path: definition.path.clone(),
        definition: Ok(definition),
        missing_trust: None,
    })
}
