//! The index of all agent names and aliases that are visible from a working directory.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use sa_os::fs::canonicalize_or_keep;
use sa_os::parallel::map_on_cores;

use super::candidate::{
    AgentOrigin, MIN_PARALLEL_FILE_COUNT, NameCandidate, list_builtin_candidates, scan_directory,
};
use super::entry::CatalogEntry;
use super::error::{CatalogError, NameConflict};
use crate::agent::definition::AgentDefinition;
use crate::agent::source::AgentSource;
use crate::discovery::list_agent_directories;
use crate::trust::{TrustReason, find_trust_reason, is_agent_trusted};

/// A name is suggested if its Jaro similarity to the requested name is above this value.
const MIN_SUGGESTION_SIMILARITY: f64 = 0.8;
/// Bounds the time that the similarity search takes for a very long argument.
const MAX_COMPARED_CHARS: usize = 100;

/// Maps a lowercase name to indices of `candidates`: at least one, lowest precedence first.
type CandidateIndices = BTreeMap<String, Vec<usize>>;

/// The agents that can be launched by name. A file is parsed only when its entry is requested.
#[derive(Default)]
pub struct AgentCatalog {
    working_directory: PathBuf,
    candidates: Vec<NameCandidate>,
    indices_by_name: CandidateIndices,
    indices_by_alias: CandidateIndices,
}

impl AgentCatalog {
    /// Indexes the built-in agents, the user's files and those of the enclosing project.
    pub fn scan_directories(working_directory: &Path) -> Result<Self, CatalogError> {
        let mut catalog = Self::from_builtin_agents(working_directory);
        for (precedence, directory) in (1..).zip(list_agent_directories(working_directory)) {
            for candidate in scan_directory(&directory, precedence)? {
                catalog.add_candidate(candidate);
            }
        }
        Ok(catalog)
    }

    pub(super) fn from_builtin_agents(working_directory: &Path) -> Self {
        let mut catalog =
            Self { working_directory: working_directory.to_owned(), ..Self::default() };
        for candidate in list_builtin_candidates() {
            catalog.add_candidate(candidate);
        }
        catalog
    }

    /// Lists all names in order, each spelled as in the file with the highest precedence.
    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        self.indices_by_name
            .values()
            .map(|indices| self.select_candidate(indices).identity.name.as_str())
    }

    /// Loads the entry of every name, in order. Prompts are omitted, since they take most memory.
    pub fn load_entries(&self) -> Vec<CatalogEntry> {
        let index_lists: Vec<_> = self.indices_by_name.values().collect();
        map_on_cores(MIN_PARALLEL_FILE_COUNT, &index_lists, |indices| {
            let mut entry = self.load_entry(indices, None);
            if let Ok(definition) = &mut entry.definition {
                definition.prompt = String::new();
            }
            entry
        })
    }

    /// Returns the conflict of each file that shares a name or an alias with another file in its
    /// search directory, by canonical path.
    pub fn find_conflicts(&self) -> HashMap<PathBuf, NameConflict> {
        let has_same_precedence = |&left: &usize, &right: &usize| {
            self.candidates[left].precedence == self.candidates[right].precedence
        };
        // An alias that is also a name is never used.
        let used_aliases = self
            .indices_by_alias
            .iter()
            .filter(|(alias, _)| !self.indices_by_name.contains_key(*alias));

        let mut conflicts = HashMap::new();
        for (name, indices) in used_aliases.chain(&self.indices_by_name) {
            for directory_indices in indices.chunk_by(has_same_precedence) {
                let Err(conflict) = self.check_unique(directory_indices, name) else { continue };
                for &index in directory_indices {
                    if let Some(Ok(path)) =
                        self.candidates[index].get_path().map(Path::canonicalize)
                    {
                        conflicts.insert(path, conflict.clone());
                    }
                }
            }
        }
        conflicts
    }

    /// Looks up `requested_name` as a name, then as an alias. An alias resolves to a name first, so
    /// it also selects a file that overrides that name.
    pub(super) fn find_entry(&self, requested_name: &str) -> Result<CatalogEntry, CatalogError> {
        let key = requested_name.to_lowercase();
        if let Some(indices) = self.indices_by_name.get(&key) {
            return Ok(self.load_entry(indices, None));
        }

        let Some(alias_indices) = self.indices_by_alias.get(&key) else {
            return Err(CatalogError::UnknownAgent {
                name: requested_name.to_owned(),
                suggestion: self.suggest_name(requested_name).map(String::from),
            });
        };
        self.check_unique(alias_indices, requested_name)?;
        let name_key = self.select_candidate(alias_indices).identity.name.to_lowercase();
        Ok(self.load_entry(&self.indices_by_name[&name_key], Some(requested_name)))
    }

    fn add_candidate(&mut self, candidate: NameCandidate) {
        let index = self.candidates.len();
        self.indices_by_name.entry(candidate.identity.name.to_lowercase()).or_default().push(index);
        for alias in &candidate.identity.aliases {
            self.indices_by_alias.entry(alias.to_lowercase()).or_default().push(index);
        }
        self.candidates.push(candidate);
    }

    /// Returns the candidate with the highest precedence.
    fn select_candidate(&self, indices: &[usize]) -> &NameCandidate {
        &self.candidates[*indices.last().expect("an indexed name has a candidate")]
    }

    /// `alias` is the alias by which the entry was requested, if any.
    fn load_entry(&self, indices: &[usize], alias: Option<&str>) -> CatalogEntry {
        let candidate = self.select_candidate(indices);

        let mut missing_trust = None;
        let definition = self.read_unique_source(indices).and_then(|source| {
            let definition = source.parse_definition(&self.working_directory)?;
            if candidate.origin == AgentOrigin::Project {
                let name = &candidate.identity.name;
                missing_trust = self.find_missing_trust(&definition, &source, name, alias);
            }
            Ok(definition)
        });

        CatalogEntry {
            name: candidate.identity.name.clone(),
            origin: candidate.origin,
            path: candidate.get_path().map(Path::to_owned),
            definition,
            missing_trust,
        }
    }

    fn read_unique_source(&self, indices: &[usize]) -> Result<AgentSource, CatalogError> {
        let candidate = self.select_candidate(indices);
        self.check_unique(indices, &candidate.identity.name)?;
        Ok(candidate.read_source()?)
    }

    /// Returns why the project's `definition` needs trust, unless it needs none or is trusted.
    fn find_missing_trust(
        &self,
        definition: &AgentDefinition,
        source: &AgentSource,
        name: &str,
        alias: Option<&str>,
    ) -> Option<TrustReason> {
        let reason = self
            .find_overridden_agent(name)
            .or_else(|| self.find_overridden_agent(alias?))
            .or_else(|| find_trust_reason(definition))?;
        (!is_agent_trusted(definition, source.get_text())).then_some(reason)
    }

    /// Returns the built-in or user agent that a project's file overrides by using `name`.
    fn find_overridden_agent(&self, name: &str) -> Option<TrustReason> {
        let key = name.to_lowercase();
        let name = name.to_owned();
        for indices_by_key in [&self.indices_by_name, &self.indices_by_alias] {
            let Some(indices) = indices_by_key.get(&key) else { continue };
            for &index in indices.iter().rev() {
                match self.candidates[index].origin {
                    AgentOrigin::Builtin => {
                        return Some(TrustReason::OverridesBuiltinAgent { name });
                    }
                    AgentOrigin::User => return Some(TrustReason::OverridesUserAgent { name }),
                    AgentOrigin::Project => {}
                }
            }
        }
        None
    }

    /// Fails if several files among `indices` have the highest precedence, since none overrides another.
    fn check_unique(&self, indices: &[usize], name: &str) -> Result<(), NameConflict> {
        let highest_precedence = self.select_candidate(indices).precedence;
        let mut paths = Vec::new();
        for &index in indices {
            let candidate = &self.candidates[index];
            if candidate.precedence == highest_precedence {
                paths.extend(candidate.get_path());
            }
        }

        if paths.len() > 1 {
            // Several symlinks to one file do not conflict.
            let mut canonical_paths = HashSet::new();
            paths.retain(|path| canonical_paths.insert(canonicalize_or_keep(path)));
        }
        if paths.len() > 1 {
            return Err(NameConflict::new(name, &paths));
        }
        Ok(())
    }

    /// Returns the name of the agent whose file stem is `unknown_name`, or else the most similar name.
    fn suggest_name(&self, unknown_name: &str) -> Option<&str> {
        for candidate in self.candidates.iter().rev() {
            let file_stem = candidate.get_path().and_then(Path::file_stem);
            if file_stem.is_some_and(|stem| stem.eq_ignore_ascii_case(unknown_name)) {
                return Some(&candidate.identity.name);
            }
        }

        let unknown_name: String =
            unknown_name.to_lowercase().chars().take(MAX_COMPARED_CHARS).collect();
        let (similarity, name) = self
            .list_names()
            .map(|name| (strsim::jaro(&name.to_lowercase(), &unknown_name), name))
            .max_by(|(left, _), (right, _)| left.total_cmp(right))?;
        (similarity > MIN_SUGGESTION_SIMILARITY).then_some(name)
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::agent::builtin::BUILTIN_AGENTS;

    fn build_builtin_catalog() -> AgentCatalog {
        AgentCatalog::from_builtin_agents(Path::new("/"))
    }

    #[test]
    fn builtin_agents_parse_under_their_registered_names() {
        let entries = build_builtin_catalog().load_entries();
        let names: Vec<_> =
            entries.into_iter().map(|entry| entry.definition.unwrap().name).collect();
        let expected: Vec<_> = BUILTIN_AGENTS.iter().map(|&(name, _)| name).collect();
        assert_eq!(names, expected);
    }

    #[test]
    fn find_entry_resolves_alias_in_any_case() {
        assert_eq!(build_builtin_catalog().find_entry("ADVISOR").unwrap().name, "oracle");
    }

    #[test]
    fn find_entry_suggests_only_similar_name() {
        let catalog = build_builtin_catalog();
        assert_matches!(
            catalog.find_entry("reveiwer").err(),
            Some(CatalogError::UnknownAgent { suggestion: Some(name), .. }) if name == "reviewer"
        );
        assert_matches!(
            catalog.find_entry("xyz").err(),
            Some(CatalogError::UnknownAgent { suggestion: None, .. })
        );
    }
}
