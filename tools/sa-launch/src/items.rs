//! Produces the options of each run of an invocation, reading stdin for `--each` and `--batch`.

use std::collections::HashSet;

use sa_cli::args::{STDIN_ARGUMENT, resolve_run_arguments};
use sa_cli::error::InputLocation;
use sa_cli::input::{
    InputLine, MAX_INPUT_BYTES, build_empty_error, build_empty_selection_error, read_stdin,
    split_lines,
};
use sa_cli::launch::batch_line::merge_batch_line;
use sa_cli::launch::options::LaunchOptions;
use sa_cli::terminal::truncate_line;
use sa_cli::{Error, Result};
use sa_store::{RunId, Store};

use crate::invocation::{Invocation, ItemTerminator, RunSource, check_request_options};

const ITEM_LIST_DESCRIPTION: &str = "the list of items";
/// A longer item is not a path or an argument, so it is probably a file that was piped in by mistake.
const MAX_ITEM_BYTES: usize = 64 << 10;
const MAX_QUOTED_CHARS: usize = 80;

#[derive(Debug, thiserror::Error)]
enum ItemError {
    #[error(
        "TASK is missing; pass it as an argument, as in: git ls-files | sa-launch --each 'Review {{}}'"
    )]
    MissingTask,
    #[error(
        "stdin holds the ids of --resume -, so it cannot hold the message; pass that as an argument"
    )]
    MessageAndIdsOnStdin,
    #[error("stdin has several lines and no NUL terminator; remove -0")]
    MissingNulTerminator,
    #[error("stdin has more than {max_count} items; raise --max-runs if that is expected")]
    TooManyItems { max_count: usize },
    #[error("item {number} is not UTF-8")]
    InvalidUtf8 { number: usize },
    #[error("the item contains a NUL byte; pass -0, or convert UTF-16 with iconv")]
    ContainsNul,
    #[error("the item exceeds the limit of {} KiB; pass large items as files, with -i {{}}", MAX_ITEM_BYTES >> 10)]
    TooLong,
    #[error("the item contains a carriage return; convert the list with tr '\\r' '\\n'")]
    ContainsCarriageReturn,
    #[error("git has quoted the path {item}; pass -z to git, and -0 to sa-launch")]
    QuotedByGit { item: String },
}

impl From<ItemError> for Error {
    fn from(error: ItemError) -> Self {
        Self::new_usage(error)
    }
}

/// One run to resolve.
#[derive(Clone, Copy)]
pub struct RunItem<'a> {
    pub options: &'a LaunchOptions,
    /// The item of `--each`.
    pub text: Option<&'a str>,
    /// The number of items in the invocation.
    pub total_count: usize,
}

/// Calls `handle_item` for each run, in order. An error gets the location of its item.
pub fn visit_items(
    invocation: &Invocation,
    mut handle_item: impl FnMut(RunItem) -> Result<()>,
) -> Result<()> {
    let options = &invocation.options;
    match invocation.source {
        RunSource::Single | RunSource::Resume { .. } | RunSource::ResumeList { .. } => {
            handle_item(RunItem { options, text: None, total_count: 1 })
        }
        RunSource::Each { terminator, max_count } => {
            let placeholder = &invocation.item_placeholder;
            if !invocation.has_task_argument()
                && options.exec.is_empty()
                && !invocation.allows_empty
            {
                return Err(ItemError::MissingTask.into());
            }
            placeholder.check_options(options)?;
            visit_stdin_entries(invocation, terminator, max_count, |text, total_count| {
                validate_item(text, terminator)?;
                let options = &placeholder.substitute_options(options, text);
                handle_item(RunItem { options, text: Some(text), total_count })
            })
        }
        RunSource::BatchLines { max_count } => visit_stdin_entries(
            invocation,
            ItemTerminator::Newline,
            max_count,
            |line, total_count| {
                let options = &merge_batch_line(options, line)?;
                handle_item(RunItem { options, text: None, total_count })
            },
        ),
        RunSource::List(ref runs) => {
            for (number, options) in (1..).zip(runs) {
                let item = RunItem { options, text: None, total_count: runs.len() };
                check_request_options(options)
                    .and_then(|()| handle_item(item))
                    .map_err(|error| error.with_location(InputLocation::Item(number)))?;
            }
            Ok(())
        }
    }
}

/// Reads the runs of `--resume -`, without duplicates.
pub fn read_resumed_ids(
    invocation: &Invocation,
    store: &Store,
    max_count: usize,
) -> Result<Vec<RunId>> {
    if invocation.appends_stdin || invocation.options.task.as_deref() == Some(STDIN_ARGUMENT) {
        return Err(ItemError::MessageAndIdsOnStdin.into());
    }

    let mut run_ids = resolve_run_arguments(store, &[STDIN_ARGUMENT.to_owned()])?;
    let mut seen_ids = HashSet::new();
    run_ids.retain(|&run_id| seen_ids.insert(run_id));
    if run_ids.is_empty() && !invocation.allows_empty {
        return Err(build_empty_selection_error());
    }
    if run_ids.len() > max_count {
        return Err(ItemError::TooManyItems { max_count }.into());
    }
    Ok(run_ids)
}

/// Calls `handle_entry` with each entry of stdin and the number of entries.
fn visit_stdin_entries(
    invocation: &Invocation,
    terminator: ItemTerminator,
    max_count: usize,
    mut handle_entry: impl FnMut(&str, usize) -> Result<()>,
) -> Result<()> {
    let bytes = read_stdin(ITEM_LIST_DESCRIPTION, MAX_INPUT_BYTES)?;
    let entries = split_entries(&bytes, terminator, max_count)?;
    if entries.is_empty() && !invocation.allows_empty {
        return Err(build_empty_error(ITEM_LIST_DESCRIPTION));
    }

    for entry in &entries {
        let location = match terminator {
            ItemTerminator::Newline => InputLocation::Line(entry.number),
            ItemTerminator::Nul => InputLocation::Item(entry.number),
        };
        handle_entry(entry.text, entries.len()).map_err(|error| error.with_location(location))?;
    }
    Ok(())
}

fn split_entries(
    bytes: &[u8],
    terminator: ItemTerminator,
    max_count: usize,
) -> Result<Vec<InputLine<'_>>> {
    let read_count = max_count.saturating_add(1);
    let entries: Vec<InputLine> = match terminator {
        ItemTerminator::Newline => split_lines(bytes).take(read_count).collect::<Result<_>>()?,
        // As a single item, a list of lines would succeed although most of it was never processed.
        ItemTerminator::Nul if !bytes.contains(&0) && bytes.trim_ascii().contains(&b'\n') => {
            return Err(ItemError::MissingNulTerminator.into());
        }
        ItemTerminator::Nul => split_at_nul(bytes).take(read_count).collect::<Result<_>>()?,
    };
    if entries.len() > max_count {
        return Err(ItemError::TooManyItems { max_count }.into());
    }
    Ok(entries)
}

/// Returns the non-empty entries, numbered from 1.
fn split_at_nul(bytes: &[u8]) -> impl Iterator<Item = Result<InputLine<'_>>> {
    let entries = (1..).zip(bytes.split(|&byte| byte == 0));
    entries.filter(|(_, entry)| !entry.is_empty()).map(|(number, entry)| {
        let text = str::from_utf8(entry).map_err(|_| ItemError::InvalidUtf8 { number })?;
        Ok(InputLine { number, text })
    })
}

fn validate_item(item: &str, terminator: ItemTerminator) -> Result<(), ItemError> {
    if item.contains('\0') {
        return Err(ItemError::ContainsNul);
    }
    if item.len() > MAX_ITEM_BYTES {
        return Err(ItemError::TooLong);
    }
    if terminator == ItemTerminator::Nul {
        return Ok(());
    }

    if item.contains('\r') {
        return Err(ItemError::ContainsCarriageReturn);
    }
    if is_quoted_by_git(item) {
        return Err(ItemError::QuotedByGit { item: truncate_line(item, MAX_QUOTED_CHARS) });
    }
    Ok(())
}

/// Git lists `café` as `"caf\303\251"`. An agent that reviews that nonexistent path would report no findings.
fn is_quoted_by_git(item: &str) -> bool {
    let is_octal_escape =
        |bytes: &[u8; 4]| matches!(bytes, [b'\\', b'2' | b'3', b'0'..=b'7', b'0'..=b'7']);
    item.starts_with('"')
        && item.ends_with('"')
        && item.as_bytes().array_windows().any(is_octal_escape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nul_terminated_entries_keep_their_numbers_and_newlines() {
        let entries = split_entries(b"a\nb\0\0c\0", ItemTerminator::Nul, 2).unwrap();
        let entries: Vec<_> = entries.iter().map(|entry| (entry.number, entry.text)).collect();
        assert_eq!(entries, [(1, "a\nb"), (3, "c")]);
    }

    #[test]
    fn only_quoted_octal_escapes_count_as_git_quoting() {
        assert!(is_quoted_by_git(r#""caf\303\251""#));
        assert!(!is_quoted_by_git(r#""a quoted phrase""#));
        assert!(!is_quoted_by_git(r"caf\303\251"));
    }
}
