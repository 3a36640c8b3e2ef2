//! Resolves an agent's name among the built-in agents, the user's files and the project's files.

mod candidate;
mod entry;
mod error;
mod index;
mod lookup;

pub use candidate::AgentOrigin;
pub use entry::CatalogEntry;
pub use error::{CatalogError, NameConflict};
pub use index::AgentCatalog;
pub use lookup::{TrustMode, find_agent, find_catalog_entry};
