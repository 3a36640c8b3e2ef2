//! Converts clap's multi-paragraph error report to one line, for cron mail and CI logs.

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, Command};

use crate::error::Error;

/// The Jaro similarity above which clap suggests a flag.
const MIN_FLAG_SIMILARITY: f64 = 0.7;

/// If `error` suggests a hidden flag of `command`, suggests the most similar visible flag instead.
pub fn replace_hidden_suggestion(error: &mut clap::Error, command: &Command) {
    let Some(ContextValue::String(suggested_flag)) = error.get(ContextKind::SuggestedArg) else {
        return;
    };
    let is_suggested = |argument: &Arg| argument.get_long() == suggested_flag.strip_prefix("--");
    if !command.get_arguments().any(|argument| argument.is_hide_set() && is_suggested(argument)) {
        return;
    }

    error.remove(ContextKind::SuggestedArg);
    if let Some(ContextValue::String(mistyped_flag)) = error.get(ContextKind::InvalidArg)
        && let Some(name) = find_similar_flag(command, mistyped_flag.trim_prefix("--"))
    {
        error.insert(ContextKind::SuggestedArg, ContextValue::String(format!("--{name}")));
    }
}

fn find_similar_flag<'a>(command: &'a Command, mistyped_name: &str) -> Option<&'a str> {
    let compute_similarity = |name| strsim::jaro(mistyped_name, name);
    let visible_arguments = command.get_arguments().filter(|argument| !argument.is_hide_set());
    visible_arguments
        .filter_map(Arg::get_long)
        .filter(|name| compute_similarity(name) > MIN_FLAG_SIMILARITY)
        .max_by(|left, right| compute_similarity(left).total_cmp(&compute_similarity(right)))
}

/// Returns a usage error with the report's message and tips, without its usage section.
pub fn convert_clap_error(error: clap::Error) -> Error {
    let report = error.to_string();
    let mut clauses = Vec::new();
    for paragraph in report.trim_prefix("error: ").split("\n\n") {
        if paragraph.starts_with("Usage:") || paragraph.starts_with("For more") {
            break;
        }
        let words: Vec<&str> = paragraph.split_whitespace().collect();
        clauses.push(words.join(" "));
    }
    Error::new_usage(clauses.join("; "))
}
