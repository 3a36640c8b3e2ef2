//! The `grep` tool, which searches file contents with ripgrep's libraries.

use std::io;
use std::path::Path;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::text::truncate_end;
use crate::tools::error::ToolError;
use crate::tools::page::{OFFSET_DESCRIPTION, ResultPage, describe_limit};
use crate::tools::walk::{SearchEntry, TreeSearch};
use crate::tools::workspace::Workspace;

const DEFAULT_MATCH_LIMIT: usize = 100;
const MAX_CONTEXT_LINE_COUNT: usize = 20;
const MAX_DISPLAYED_LINE_BYTES: usize = 500;
/// A file with a longer line is reported as not searched.
const MAX_SEARCHED_LINE_BYTES: usize = 64 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(description = "Search inside files, except ignored and binary ones. \
    Gives path:line:text.")]
pub struct GrepArguments {
    #[schemars(description = "A regular expression, as for ripgrep")]
    pattern: String,
    #[schemars(description = "A file or directory; by default the working one")]
    path: Option<String>,
    #[schemars(description = "Search only such files, like *.rs")]
    glob: Option<String>,
    ignore_case: Option<bool>,
    #[schemars(description = "Take the pattern as plain text")]
    literal: Option<bool>,
    #[schemars(description = "Lines to show around each match")]
    context: Option<usize>,
    #[schemars(description = describe_limit(DEFAULT_MATCH_LIMIT))]
    limit: Option<usize>,
    #[schemars(description = OFFSET_DESCRIPTION)]
    offset: Option<usize>,
}

pub fn search_files(arguments: GrepArguments, workspace: &Workspace) -> Result<String, ToolError> {
    let context_line_count = arguments.context.unwrap_or(0).min(MAX_CONTEXT_LINE_COUNT);
    let line_limit = arguments.limit.unwrap_or(DEFAULT_MATCH_LIMIT * (1 + context_line_count));
    let page = ResultPage::new(arguments.offset, line_limit)?;
    let max_line_count = page.count_required_results();

    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(arguments.ignore_case.unwrap_or(false))
        .fixed_strings(arguments.literal.unwrap_or(false))
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(&arguments.pattern)?;
    let mut searcher_builder = SearcherBuilder::new();
    searcher_builder
        .heap_limit(Some(MAX_SEARCHED_LINE_BYTES))
        .before_context(context_line_count)
        .after_context(context_line_count);

    let search =
        TreeSearch::new(workspace, arguments.path.as_deref(), arguments.glob.as_deref(), page)?;
    Ok(search.collect_page(|| {
        let mut file_searcher = FileSearcher {
            workspace,
            matcher: matcher.clone(),
            searcher: searcher_builder.build(),
            max_line_count,
        };
        move |entry: &SearchEntry| file_searcher.search_entry(entry)
    }))
}

/// The search state of one thread.
struct FileSearcher<'a> {
    workspace: &'a Workspace,
    matcher: RegexMatcher,
    searcher: Searcher,
    max_line_count: usize,
}

impl FileSearcher<'_> {
    fn search_entry(&mut self, entry: &SearchEntry) -> io::Result<Vec<String>> {
        if !entry.file_type.is_file() {
            return Ok(Vec::new());
        }

        // A file that the `path` argument names is searched even if it contains NUL, as logs often do.
        let binary_detection =
            if entry.is_search_root { BinaryDetection::none() } else { BinaryDetection::quit(0) };
        self.searcher.set_binary_detection(binary_detection);

        let mut collector = LineCollector {
            path: self.workspace.to_relative_path(entry.path),
            lines: Vec::new(),
            max_line_count: self.max_line_count,
        };
        self.searcher.search_path(&self.matcher, entry.path, &mut collector)?;
        Ok(collector.lines)
    }
}

/// Formats the matching lines and context lines of one file.
struct LineCollector<'a> {
    path: &'a Path,
    lines: Vec<String>,
    max_line_count: usize,
}

impl LineCollector<'_> {
    /// Returns whether the search of the file should continue.
    fn add_line(&mut self, separator: char, line_number: Option<u64>, bytes: &[u8]) -> bool {
        let line = String::from_utf8_lossy(bytes.trim_ascii_end());
        let text = truncate_end(&line, MAX_DISPLAYED_LINE_BYTES);
        let marker = if text.len() < line.len() { " [read shows the rest]" } else { "" };

        let path = self.path.display();
        let line_number = line_number.unwrap_or(0);
        self.lines.push(format!("{path}{separator}{line_number}{separator}{text}{marker}"));
        self.lines.len() < self.max_line_count
    }
}

impl Sink for LineCollector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        Ok(self.add_line(':', line.line_number(), line.bytes()))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.add_line('-', line.line_number(), line.bytes()))
    }
}
