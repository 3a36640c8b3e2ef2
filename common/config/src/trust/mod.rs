//! Decides which of a project's files need the user's trust, and records that trust.

mod policy;
mod record;

pub use policy::{TrustReason, find_trust_reason};
pub(crate) use record::is_agent_trusted;
pub use record::{TrustError, is_trusted, list_extension_files, record_trust, revoke_trust};
