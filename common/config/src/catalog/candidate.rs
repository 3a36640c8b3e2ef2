//! The agent files that compete for a name, identified but not yet parsed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use sa_os::parallel::map_on_cores;

use crate::agent::builtin::BUILTIN_AGENTS;
use crate::agent::error::AgentFileError;
use crate::agent::identity::AgentIdentity;
use crate::agent::source::AgentSource;
use crate::discovery::{DiscoveryError, Scope, SearchDirectory, list_agent_files};

/// Fewer files are read faster on a single thread.
pub const MIN_PARALLEL_FILE_COUNT: usize = 200;

/// Where an agent is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum AgentOrigin {
    Builtin,
    User,
    Project,
}

impl AgentOrigin {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

pub struct NameCandidate {
    pub identity: AgentIdentity,
    pub origin: AgentOrigin,
    /// The rank of the search directory. A higher value overrides a lower one; 0 is built in.
    pub precedence: usize,
    location: SourceLocation,
}

enum SourceLocation {
    Builtin { text: &'static str },
    File(PathBuf),
}

impl NameCandidate {
    /// Returns `None` for a built-in agent.
    pub fn get_path(&self) -> Option<&Path> {
        match &self.location {
            SourceLocation::Builtin { .. } => None,
            SourceLocation::File(path) => Some(path),
        }
    }

    pub fn read_source(&self) -> Result<AgentSource, AgentFileError> {
        match &self.location {
            SourceLocation::Builtin { text } => Ok(AgentSource::from_builtin_text(text)),
            SourceLocation::File(path) => AgentSource::read_file(path),
        }
    }
}

pub fn list_builtin_candidates() -> impl Iterator<Item = NameCandidate> {
    BUILTIN_AGENTS.iter().filter_map(|&(_, text)| {
        Some(NameCandidate {
            identity: AgentIdentity::from_text(text, None)?,
            origin: AgentOrigin::Builtin,
            precedence: 0,
            location: SourceLocation::Builtin { text },
        })
    })
}

/// Lists the agent files in `directory`. A file with misplaced frontmatter is omitted if a file with
/// well-placed frontmatter has the same name.
pub fn scan_directory(
    directory: &SearchDirectory,
    precedence: usize,
) -> Result<Vec<NameCandidate>, DiscoveryError> {
    let origin = match directory.scope {
        Scope::User => AgentOrigin::User,
        Scope::Project => AgentOrigin::Project,
    };
    let paths = list_agent_files(&directory.path)?;
    let identities =
        map_on_cores(MIN_PARALLEL_FILE_COUNT, &paths, |path| AgentIdentity::from_file(path));

    let mut candidates = Vec::new();
    let mut misplaced_candidates = Vec::new();
    for (path, identity) in paths.into_iter().zip(identities) {
        let Some(identity) = identity else { continue };
        let candidate =
            NameCandidate { identity, origin, precedence, location: SourceLocation::File(path) };
        if candidate.identity.has_misplaced_frontmatter {
            misplaced_candidates.push(candidate);
        } else {
            candidates.push(candidate);
        }
    }

    if !misplaced_candidates.is_empty() {
        let get_name_key = |candidate: &NameCandidate| candidate.identity.name.to_lowercase();
        let used_names: HashSet<_> = candidates.iter().map(get_name_key).collect();
        misplaced_candidates.retain(|candidate| !used_names.contains(&get_name_key(candidate)));
        candidates.append(&mut misplaced_candidates);
    }
    Ok(candidates)
}
