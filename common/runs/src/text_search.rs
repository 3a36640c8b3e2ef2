//! Searches the tasks and outputs of a run for a regular expression, one line at a time as grep(1) does.

use std::io::Read;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, sinks};
use sa_store::{Record, Run, RunKind, Store, StoreError, Work};

/// Ends a title that lacks part of its command.
const ELLIPSIS: char = '…';

/// The regex crate's report has several lines, of which the last names the cause.
#[derive(Debug, thiserror::Error)]
#[error("invalid regular expression: {}", .0.to_string().lines().last().unwrap_or_default().trim_prefix("error: "))]
pub struct ParseRegexError(grep_regex::Error);

/// A compiled regular expression in the syntax of ripgrep.
#[derive(Clone)]
pub struct TextPattern(RegexMatcher);

impl TextPattern {
    pub fn parse_regex(text: &str) -> Result<Self, ParseRegexError> {
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        builder.build(text).map(Self).map_err(ParseRegexError)
    }
}

/// A pattern, and the store whose runs it is applied to.
pub struct TextSearch {
    pub store: Store,
    pub pattern: TextPattern,
}

impl TextSearch {
    /// Whether the pattern matches the run's command, or the task or output of any of its attempts.
    pub(crate) fn search_run(&self, record: &Record) -> Result<bool, StoreError> {
        let run = self.store.get_run(record.id);
        let mut searcher = SearcherBuilder::new().bom_sniffing(false).build();
        if record.kind == RunKind::Command
            && self.search_text(&mut searcher, &run, read_command_line(&run, record)?.as_bytes())?
        {
            return Ok(true);
        }

        for attempt in 1..=record.attempt {
            if let Some(task) = run.open_task(attempt)?
                && self.search_text(&mut searcher, &run, task)?
            {
                return Ok(true);
            }
            if let Some(output) = run.get_output().open_unverified(attempt)?
                && self.search_text(&mut searcher, &run, output)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn search_text(
        &self,
        searcher: &mut Searcher,
        run: &Run,
        text: impl Read,
    ) -> Result<bool, StoreError> {
        let mut has_match = false;
        let stop_at_first_match = sinks::Bytes(|_, _| {
            has_match = true;
            Ok(false)
        });
        searcher.search_reader(&self.pattern.0, text, stop_at_first_match).map_err(|source| {
            StoreError::Io { operation: "search", path: run.get_directory().into(), source }
        })?;
        Ok(has_match)
    }
}

fn read_command_line(run: &Run, record: &Record) -> Result<String, StoreError> {
    if !record.title.ends_with(ELLIPSIS) {
        return Ok(record.title.clone());
    }
    match run.read_request() {
        Ok(request) => match request.work {
            Work::Command { argv } => Ok(argv.join(" ")),
            _ => Ok(record.title.clone()),
        },
        Err(StoreError::RunNotFound { .. }) => Ok(String::new()),
        Err(error) => Err(error),
    }
}
