//! The names of commits and refs.

use std::fmt::{self, Display};

/// The full hexadecimal id of a commit, as git printed it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CommitId(pub(crate) String);

impl CommitId {
    /// `id` is an id that was stored in a request or a record.
    pub fn from_stored(id: &str) -> Self {
        Self(id.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Display for CommitId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl From<CommitId> for String {
    fn from(commit: CommitId) -> Self {
        commit.0
    }
}

pub(crate) const RUN_REF_PREFIX: &str = "refs/sa/";

/// Returns the ref that holds the work of the run `run_id`.
pub fn format_run_ref(run_id: impl Display) -> String {
    format!("{RUN_REF_PREFIX}{run_id}")
}

/// Returns the run id in a result of [`format_run_ref`].
pub fn parse_run_ref(revision: &str) -> Option<&str> {
    revision.strip_prefix(RUN_REF_PREFIX)
}
