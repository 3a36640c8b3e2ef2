//! Resolves `RUN` arguments and selector flags to run ids.

use std::path::{self, Path, PathBuf};

use sa_runs::select::{LabelKind, LabelPattern, RunFilter};
use sa_runs::text_search::{TextPattern, TextSearch};
use sa_runs::time_range::{TimeRange, is_compact_date, parse_time};
use sa_store::{FailureReason, RunId, RunState, Store, StoreError, Timestamp};
use serde::Deserialize;

use super::values::{ParseValueError, parse_choice, parse_reason, require_unit};
use crate::error::{BoxedError, Error, InputLocation, Result};
use crate::input::{MAX_INPUT_BYTES, read_stdin, split_lines};

/// The argument that stands for the content of stdin.
pub const STDIN_ARGUMENT: &str = "-";

// A doc comment here would replace the `about` text of a command that flattens this struct.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Selectors")]
pub struct Selectors {
    /// Runs with a tag that matches; repeat to require several
    #[arg(long, value_name = "GLOB")]
    pub tag: Vec<String>,
    /// Runs with no tag that matches; repeat it, or use commas, to exclude several
    #[arg(long, value_name = "GLOB", value_parser = parse_excluded_tag)]
    pub exclude_tag: Vec<String>,
    /// Runs whose name matches
    #[arg(long, value_name = "GLOB")]
    pub name: Option<String>,
    /// Runs of an agent whose name matches
    #[arg(long, value_name = "GLOB")]
    pub agent: Option<String>,
    /// Runs that are queued, running, asking, completed, failed or stopped; repeat for any of several
    #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = parse_choice::<RunState>)]
    pub state: Vec<RunState>,
    /// Runs that failed for this reason, such as quota; repeat for any of several
    #[arg(long, value_name = "REASON", value_delimiter = ',', value_parser = parse_reason)]
    pub reason: Vec<FailureReason>,
    /// The children of a run
    #[arg(long, value_name = "RUN")]
    pub parent: Option<String>,
    /// Runs in the pool with this name
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
    /// Runs launched for this directory or one below it
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Runs launched or started since a time: 2h (ago), yesterday, 2027-01-31 or '2027-01-31 18:00'
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub since: Option<Timestamp>,
    /// Runs launched or started before a time; a date is its midnight, in local time
    #[arg(long, value_name = "TIME", value_parser = parse_end_time)]
    pub until: Option<Timestamp>,
    /// Runs with a line that matches in their task, command or answer; (?i) ignores case
    #[arg(long, value_name = "REGEX", value_parser = parse_search_pattern)]
    pub grep: Option<TextPattern>,
}

/// The result of [`Selectors::select_runs`].
pub struct RunSelection {
    pub run_ids: Vec<RunId>,
    /// The errors of unreadable runs, which may or may not match the selectors.
    pub read_errors: Vec<StoreError>,
}

/// A line of a tool's `--json` output.
#[derive(Deserialize)]
struct JsonRunReference {
    id: String,
}

impl Selectors {
    pub fn is_empty(&self) -> bool {
        let Self {
            tag,
            exclude_tag,
            name,
            agent,
            state,
            reason,
            parent,
            pool,
            cwd,
            since,
            until,
            grep,
        } = self;
        tag.is_empty()
            && exclude_tag.is_empty()
            && name.is_none()
            && agent.is_none()
            && state.is_empty()
            && reason.is_empty()
            && parent.is_none()
            && pool.is_none()
            && cwd.is_none()
            && since.is_none()
            && until.is_none()
            && grep.is_none()
    }

    /// Resolves the globs and `--parent` in `store`, and `--cwd` in the file system.
    pub fn to_filter(&self, store: &Store) -> Result<RunFilter> {
        if self.until.is_some() && self.since > self.until {
            let error = Error::new_usage("--since is later than --until, so no run can match");
            return Err(error.with_hint("swap them"));
        }

        let mut filter = RunFilter {
            visible_ids: store.list_visible_ids()?,
            states: self.state.clone(),
            reasons: self.reason.clone(),
            pool_name: self.pool.clone(),
            directory: self.cwd.as_deref().map(resolve_directory).transpose()?,
            time_range: TimeRange { since: self.since, until: self.until },
            text_search: self
                .grep
                .clone()
                .map(|pattern| TextSearch { store: store.clone(), pattern }),
            ..RunFilter::default()
        };
        for text in &self.tag {
            filter.tag_patterns.push(LabelPattern::resolve_in_store(store, LabelKind::Tag, text)?);
        }
        for text in &self.exclude_tag {
            filter.excluded_tag_patterns.extend(LabelPattern::resolve_exclusion(store, text)?);
        }
        if let Some(text) = &self.name {
            filter.name_pattern =
                Some(LabelPattern::resolve_in_store(store, LabelKind::Name, text)?);
        }
        if let Some(text) = &self.agent {
            filter.agent_pattern =
                Some(LabelPattern::resolve_in_store(store, LabelKind::Agent, text)?);
        }
        if let Some(reference) = &self.parent {
            filter.parent_id = Some(store.find_run(reference)?.get_id());
        }
        Ok(filter)
    }

    /// Returns the matching runs among `run_arguments`, in argument order. Without `run_arguments`, returns
    /// all matching runs, oldest first.
    pub fn select_runs(&self, store: &Store, run_arguments: &[String]) -> Result<RunSelection> {
        let filter = self.to_filter(store)?;
        if run_arguments.is_empty() {
            let listing = filter.scan_runs(store, |record| record.id)?;
            let read_errors = listing.unreadable_runs.into_iter().map(|run| run.error).collect();
            return Ok(RunSelection { run_ids: listing.records, read_errors });
        }

        let mut run_ids = resolve_run_arguments(store, run_arguments)?;
        if !self.is_empty() {
            // An unreadable run stays selected, so that the operation on it reports the error.
            run_ids.retain(|&run_id| match store.get_run(run_id).read_record() {
                Ok(record) => filter.is_match(&record),
                Err(_) => true,
            });
        }
        Ok(RunSelection { run_ids, read_errors: Vec::new() })
    }
}

/// Resolves each id, name or id prefix. For `-`, each line of stdin is a `--json` record, or has one of those as
/// its first tab-separated field.
pub fn resolve_run_arguments(store: &Store, run_arguments: &[String]) -> Result<Vec<RunId>> {
    let mut run_ids = Vec::new();
    for argument in run_arguments {
        if argument == STDIN_ARGUMENT {
            run_ids.extend(read_run_ids_from_stdin(store)?);
        } else {
            run_ids.push(store.find_run(argument)?.get_id());
        }
    }
    Ok(run_ids)
}

fn read_run_ids_from_stdin(store: &Store) -> Result<Vec<RunId>> {
    let input = read_stdin("run ids", MAX_INPUT_BYTES)?;
    let mut run_ids = Vec::new();
    for line in split_lines(&input) {
        let line = line?;
        let reference = match serde_json::from_str(line.text) {
            Ok(JsonRunReference { id }) => id,
            Err(_) => line.text.trim().split('\t').next().unwrap_or_default().trim_end().to_owned(),
        };
        let run = store
            .find_run(&reference)
            .map_err(|error| Error::from(error).with_location(InputLocation::Line(line.number)))?;
        run_ids.push(run.get_id());
    }
    Ok(run_ids)
}

fn parse_end_time(text: &str) -> Result<Timestamp, BoxedError> {
    if !is_compact_date(text) {
        require_unit(text, "d")?;
    }
    Ok(parse_time(text)?)
}

fn parse_excluded_tag(text: &str) -> Result<String, ParseValueError> {
    reject_empty_pattern(text.trim())?;
    Ok(text.to_owned())
}

fn parse_search_pattern(text: &str) -> Result<TextPattern, BoxedError> {
    reject_empty_pattern(text)?;
    Ok(TextPattern::parse_regex(text)?)
}

/// With an unset shell variable as the pattern, sa-gc would delete every run, and sa-steer would stop it.
fn reject_empty_pattern(text: &str) -> Result<(), ParseValueError> {
    (!text.is_empty()).ok_or(ParseValueError::EmptyPattern)
}

/// Returns the canonical path of `directory`, whose last components may have been deleted since its runs ended.
fn resolve_directory(directory: &Path) -> Result<PathBuf> {
    let absolute_path = path::absolute(directory).map_err(|error| {
        Error::new_usage(error).with_context(format!("--cwd {}", directory.display()))
    })?;
    for ancestor in absolute_path.ancestors() {
        if let Ok(canonical_ancestor) = ancestor.canonicalize()
            && let Ok(missing_suffix) = absolute_path.strip_prefix(ancestor)
        {
            return Ok(canonical_ancestor.join(missing_suffix));
        }
    }
    Ok(absolute_path)
}
