//! Filters runs by the conditions of the selector flags.

use std::path::PathBuf;

use globset::{Glob, GlobMatcher};
use sa_store::{
    FailureReason, Listing, PoolId, Record, RunId, RunState, Store, StoreError, UnreadableRun,
};

use crate::text_search::TextSearch;
use crate::time_range::TimeRange;

/// The characters without which a glob matches only its own text.
const GLOB_METACHARACTERS: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    InvalidGlob(#[from] globset::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Copy)]
pub enum LabelKind {
    Agent,
    Name,
    Tag,
}

/// Matches a name, a tag or the name of an agent.
pub enum LabelPattern {
    Literal(String),
    Glob(GlobMatcher),
}

impl LabelPattern {
    /// Interprets `text` as a glob, unless a run in `store` has a label of `kind` that equals it.
    pub fn resolve_in_store(
        store: &Store,
        kind: LabelKind,
        text: &str,
    ) -> Result<Self, PatternError> {
        if !text.contains(GLOB_METACHARACTERS) {
            return Ok(Self::Literal(text.to_owned()));
        }

        let labeled_runs = store.get_index().filter_map_records(|record| {
            let has_label = match kind {
                LabelKind::Agent => record.agent.as_deref() == Some(text),
                LabelKind::Name => record.name.as_deref() == Some(text),
                LabelKind::Tag => record.tags.iter().any(|tag| tag == text),
            };
            has_label.then_some(())
        })?;
        if !labeled_runs.records.is_empty() {
            return Ok(Self::Literal(text.to_owned()));
        }
        Ok(Self::Glob(Glob::new(text)?.compile_matcher()))
    }

    /// Returns the patterns for excluding the tag `text`: the text itself, and the glob if it is one. An equal tag
    /// does not disable the glob, because sa-gc would then delete the runs that only the glob protects. For the same
    /// reason, each element of a comma-separated list is excluded too.
    pub fn resolve_exclusion(store: &Store, text: &str) -> Result<Vec<Self>, PatternError> {
        let Ok(glob) = Glob::new(text) else {
            return Ok(vec![Self::resolve_in_store(store, LabelKind::Tag, text)?]);
        };

        let mut patterns = vec![Self::Literal(text.to_owned()), Self::Glob(glob.compile_matcher())];
        if text.contains(',')
            && let Ok(alternatives) = Glob::new(&format!("{{{}}}", text.replace(", ", ",")))
        {
            patterns.push(Self::Glob(alternatives.compile_matcher()));
        }
        Ok(patterns)
    }

    fn is_match(&self, label: &str) -> bool {
        match self {
            Self::Literal(text) => text == label,
            Self::Glob(glob) => glob.is_match(label),
        }
    }
}

/// A conjunction of conditions on a run. The default filter matches every run.
#[derive(Default)]
pub struct RunFilter {
    /// Each pattern must match at least one tag.
    pub tag_patterns: Vec<LabelPattern>,
    /// No pattern may match any tag.
    pub excluded_tag_patterns: Vec<LabelPattern>,
    pub name_pattern: Option<LabelPattern>,
    pub agent_pattern: Option<LabelPattern>,
    /// The accepted states. An empty list accepts all of them.
    pub states: Vec<RunState>,
    /// The accepted failure reasons. An empty list accepts runs that have not failed too.
    pub reasons: Vec<FailureReason>,
    pub parent_id: Option<RunId>,
    /// The only runs that match, for a sandboxed caller.
    pub visible_ids: Option<Vec<RunId>>,
    pub pool_name: Option<String>,
    /// A canonical path that must contain the working directory.
    pub directory: Option<PathBuf>,
    /// Must contain the time at which the run was last reused, started or created.
    pub time_range: TimeRange,
    pub text_search: Option<TextSearch>,
}

impl RunFilter {
    /// A run whose files `text_search` cannot read does not match.
    pub fn is_match(&self, record: &Record) -> bool {
        self.try_match(record).unwrap_or(false)
    }

    /// Fails if `text_search` cannot read the run's files.
    fn try_match(&self, record: &Record) -> Result<bool, StoreError> {
        if !self.matches_record(record) {
            return Ok(false);
        }
        self.text_search.as_ref().map_or(Ok(true), |search| search.search_run(record))
    }

    /// Applies `map_record` to every matching run in `store`, oldest first.
    pub fn scan_runs<T: Send>(
        &self,
        store: &Store,
        map_record: impl Fn(&Record) -> T + Sync,
    ) -> Result<Listing<T>, StoreError> {
        if self.text_search.is_none() {
            let map_match =
                |record: &Record| self.matches_record(record).then(|| map_record(record));
            return self.scan_candidates(store, map_match);
        }

        let Listing { records: results, mut unreadable_runs, has_stale_entries } = self
            .scan_candidates(store, |record| match self.try_match(record) {
                Ok(is_match) => is_match.then(|| Ok(map_record(record))),
                Err(error) => Some(Err(UnreadableRun { run_id: record.id, error })),
            })?;
        let mut records = Vec::new();
        for result in results {
            match result {
                Ok(value) => records.push(value),
                Err(unreadable_run) => unreadable_runs.push(unreadable_run),
            }
        }
        Ok(Listing { records, unreadable_runs, has_stale_entries })
    }

    /// Reads only the parent's descendants, or only the live runs, if the filter excludes all others.
    fn scan_candidates<T: Send>(
        &self,
        store: &Store,
        map_match: impl Fn(&Record) -> Option<T> + Sync,
    ) -> Result<Listing<T>, StoreError> {
        let index = store.get_index();
        if let Some(parent_id) = self.parent_id {
            let descendant_ids = store.get_run(parent_id).get_descendants().read_ids()?;
            return Ok(index.read_runs(descendant_ids).filter_map_records(map_match));
        }
        if !self.states.is_empty() && self.states.iter().all(|state| state.is_live()) {
            return Ok(index.list_live_runs()?.filter_map_records(map_match));
        }
        index.filter_map_records(map_match)
    }

    /// Checks the conditions that need no file but the record.
    fn matches_record(&self, record: &Record) -> bool {
        self.matches_tags(record)
            && matches_label(self.name_pattern.as_ref(), record.name.as_deref())
            && matches_label(self.agent_pattern.as_ref(), record.agent.as_deref())
            && (self.states.is_empty() || self.states.contains(&record.state))
            && self.matches_reason(record)
            && self.visible_ids.as_ref().is_none_or(|run_ids| run_ids.contains(&record.id))
            && (self.parent_id.is_none() || self.parent_id == record.parent_id)
            && self.matches_pool(record)
            && self.directory.as_ref().is_none_or(|directory| record.cwd.starts_with(directory))
            && self.matches_time(record)
    }

    fn matches_tags(&self, record: &Record) -> bool {
        let has_tag = |pattern: &LabelPattern| record.tags.iter().any(|tag| pattern.is_match(tag));
        self.tag_patterns.iter().all(has_tag) && !self.excluded_tag_patterns.iter().any(has_tag)
    }

    fn matches_reason(&self, record: &Record) -> bool {
        self.reasons.is_empty()
            || record.get_failure_reason().is_some_and(|reason| self.reasons.contains(reason))
    }

    /// Compares ids, because a record of an earlier version has no pool name.
    fn matches_pool(&self, record: &Record) -> bool {
        let Some(name) = &self.pool_name else { return true };
        record.pool_id.is_some_and(|pool_id| pool_id == PoolId::from_name(record.parent_id, name))
    }

    fn matches_time(&self, record: &Record) -> bool {
        let started_at = record.started_at.unwrap_or(record.created_at);
        let latest_time = record.reused_at.map_or(started_at, |time| time.max(started_at));
        self.time_range.contains_time(latest_time)
    }
}

fn matches_label(pattern: Option<&LabelPattern>, label: Option<&str>) -> bool {
    pattern.is_none_or(|pattern| label.is_some_and(|label| pattern.is_match(label)))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use sa_store::{RunKind, Timestamp};

    use super::*;

    fn create_record() -> Record {
        Record::new(RunKind::Command, "exec".into(), "/".into())
    }

    fn compile_glob(pattern: &str) -> LabelPattern {
        LabelPattern::Glob(Glob::new(pattern).unwrap().compile_matcher())
    }

    #[test]
    fn filter_requires_a_match_for_every_tag_glob() {
        let tag_patterns = vec![compile_glob("ci-*"), compile_glob("nightly")];
        let filter = RunFilter { tag_patterns, ..RunFilter::default() };
        let mut record = create_record();

        record.tags.push("ci-7".into());
        assert!(!filter.is_match(&record));

        record.tags.push("nightly".into());
        assert!(filter.is_match(&record));
    }

    #[test]
    fn name_glob_rejects_run_without_name() {
        let filter = RunFilter { name_pattern: Some(compile_glob("*")), ..RunFilter::default() };
        assert!(!filter.is_match(&create_record()));
    }

    #[test]
    fn time_range_uses_start_time_when_run_has_started() {
        let mut record = create_record();
        let since = Some(Timestamp(record.created_at.0 + Duration::from_hours(1)));
        let time_range = TimeRange { since, until: None };
        let filter = RunFilter { time_range, ..RunFilter::default() };
        assert!(!filter.is_match(&record));

        record.started_at = Some(Timestamp(record.created_at.0 + Duration::from_hours(1)));
        assert!(filter.is_match(&record));
    }
}
