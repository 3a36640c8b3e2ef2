//! The text that teaches a user or a model to write a script.

pub const GUIDE: &str = include_str!("../guide.md");

const AUTHOR_INSTRUCTIONS: &str = "\
You write a workflow script for the task that the user gives; you do not carry the task out. Look at the project if \
that makes the script fit better. Your final reply is saved as the script, so it must be JavaScript alone, with no \
code fence and no prose outside comments.";

/// Returns the addition to the system prompt of the agent that `--author` starts.
pub fn format_author_prompt() -> String {
    format!("{AUTHOR_INSTRUCTIONS}\n\n{GUIDE}")
}
