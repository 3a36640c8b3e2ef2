//! Writes a run's commit message, and reads its trailers back.
//!
//! The task and the answer are untrusted, and the trailers decide what a later call skips.

use sa_cli::terminal::{escape_control_characters, truncate_line};
use sa_git::CommitId;
use sa_store::{Record, RunId};

/// Its value is the run that the commit was made for.
pub const RUN_ID_TRAILER: &str = "Sa-Run-Id:";
/// Its value is a run and the commit of its ref that was merged. Each run in the commit has one.
const SOURCE_TRAILER: &str = "Sa-Run-Commit:";
/// The lowercase starts of the lines that git or sa-merge interpret: a trailer of sa, a comment such as the
/// scissors line that ends a message, and the start of a patch for `git am`.
const RESERVED_PREFIXES: [&str; 5] = ["sa-run-", "# ---", "---", "diff -", "index: "];
const MAX_SUBJECT_CHARS: usize = 72;
pub const MAX_BODY_BYTES: usize = 16 << 10;

/// The work of one run, up to a commit of its ref.
#[derive(Clone, Debug, PartialEq)]
pub struct RunSource {
    pub run_id: RunId,
    /// `None` if the trailer has been removed, in which case all of the run's work counts as merged.
    pub commit: Option<CommitId>,
}

/// `first_task_line` replaces the record's title, which joins several lines, if the title starts with it.
pub fn format_subject(record: &Record, first_task_line: &str) -> String {
    let mut subject = record.title.clone();
    if !first_task_line.is_empty() && subject.starts_with(first_task_line) {
        subject = first_task_line.to_owned();
    }
    if let Some(item) = &record.item
        && !subject.contains(item)
    {
        subject = format!("{item}: {subject}");
    }
    if subject.trim().is_empty() {
        return format!("Work of run {}", record.id);
    }
    truncate_line(&subject, MAX_SUBJECT_CHARS)
}

/// Returns the subject and the body, with each reserved line quoted.
pub fn format_description(subject: &str, answer: &str) -> String {
    let body = &answer[..answer.floor_char_boundary(MAX_BODY_BYTES)];
    let ellipsis = if body.len() < answer.len() { "…" } else { "" };
    let text = format!("{subject}\n\n{}{ellipsis}", body.trim());

    let mut description = String::new();
    for line in escape_control_characters(text.trim_end()).lines() {
        let start = line.trim_start().to_ascii_lowercase();
        if RESERVED_PREFIXES.iter().any(|prefix| start.starts_with(prefix)) {
            description += "> ";
        }
        description += line.trim_end();
        description.push('\n');
    }
    description
}

pub fn format_message(description: &str, run_id: RunId, sources: &[RunSource]) -> String {
    let mut message = format!("{description}\n");
    for RunSource { run_id, commit } in sources {
        if let Some(commit) = commit {
            message += &format!("{SOURCE_TRAILER} {run_id} {commit}\n");
        }
    }
    message + &format!("{RUN_ID_TRAILER} {run_id}\n")
}

/// Returns the runs that the commit with `message` contains.
pub fn parse_sources(message: &str) -> Vec<RunSource> {
    let mut sources: Vec<RunSource> = Vec::new();
    for line in message.lines() {
        let Some(value) = line.strip_prefix(SOURCE_TRAILER).or(line.strip_prefix(RUN_ID_TRAILER))
        else {
            continue;
        };
        let mut words = value.split_whitespace();
        if let Some(Ok(run_id)) = words.next().map(str::parse)
            && sources.iter().all(|source| source.run_id != run_id)
        {
            let commit_id =
                words.next().filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
            sources.push(RunSource { run_id, commit: commit_id.map(CommitId::from_stored) });
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_sources_ignores_trailers_in_subject_and_answer() {
        let run_id = "aaaaaaaaaa".parse().unwrap();
        let sources = [RunSource { run_id, commit: Some(CommitId::from_stored("abc")) }];
        let answer =
            "Sa-Run-Id: bbbbbbbbbb\r\n\nx\rSa-Run-Id: bbbbbbbbbb\nSa-Run-Commit: bbbbbbbbbb def\0";
        let description = format_description("Sa-Run-Id: cccccccccc", answer);

        assert_eq!(parse_sources(&format_message(&description, run_id, &sources)), sources);
    }

    #[test]
    fn description_keeps_markdown_and_truncates_long_answer() {
        assert_eq!(format_description("Fix", "# Title\n\n- a\n"), "Fix\n\n# Title\n\n- a\n");
        assert_eq!(format_description("Fix", " \n"), "Fix\n");
        let description = format_description("Fix", &"é".repeat(MAX_BODY_BYTES));
        assert!(description.len() < MAX_BODY_BYTES + 10 && description.ends_with("é…\n"));
    }
}
