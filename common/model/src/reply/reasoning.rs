//! Removes the reasoning that a server without a reasoning parser leaves at the start of a reply.

use super::tag::{TagPair, continues_sentence, ends_inside_code};

const THINK_TAGS: TagPair = TagPair::new("<think>", "</think>");
const REASONING_TAGS: [TagPair; 10] = [
    THINK_TAGS,
    TagPair::new("<THINK>", "</THINK>"),
    TagPair::new("<thinking>", "</thinking>"),
    TagPair::new("<THINKING>", "</THINKING>"),
    TagPair::new("<thought>", "</thought>"),
    TagPair::new("<reasoning>", "</reasoning>"),
    TagPair::new("<seed:think>", "</seed:think>"),
    TagPair::new("[THINK]", "[/THINK]"),
    TagPair::new("◁think▷", "◁/think▷"),
    TagPair::new("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
];

/// Returns the suffix of `reply` that follows its leading reasoning blocks.
pub fn strip_reasoning(reply: &str) -> &str {
    let mut text = strip_unopened_block(reply).map_or(reply, trim_separator);
    while let Some(remainder) = strip_block(text.trim_start()) {
        text = trim_separator(remainder);
    }
    text
}

fn strip_block(text: &str) -> Option<&str> {
    let tags = REASONING_TAGS.iter().find(|tags| text.starts_with(tags.opening))?;
    let content = &text[tags.opening.len()..];
    let remainder = content.split_once(tags.closing).map(|(_, remainder)| remainder);
    if continues_sentence(content) && remainder.is_none_or(continues_sentence) {
        return None;
    }
    // An unclosed block extends to the end of the reply.
    Some(remainder.unwrap_or_default())
}

/// Some chat templates put `<think>` in the prompt, so the reply has only the closing tag, on its own line.
fn strip_unopened_block(text: &str) -> Option<&str> {
    let (content, remainder) = text.split_once(THINK_TAGS.closing)?;
    let is_on_own_line =
        content.ends_with('\n') && (remainder.is_empty() || remainder.starts_with('\n'));
    if !is_on_own_line || content.contains(THINK_TAGS.opening) || ends_inside_code(content) {
        return None;
    }
    Some(remainder)
}

/// Removes the whitespace after a closing tag, except the indentation of a later line.
fn trim_separator(text: &str) -> &str {
    let trimmed_text = text.trim_start();
    let whitespace = &text[..text.len() - trimmed_text.len()];
    match whitespace.rfind('\n') {
        Some(newline_offset) => &text[newline_offset + 1..],
        None => trimmed_text,
    }
}
