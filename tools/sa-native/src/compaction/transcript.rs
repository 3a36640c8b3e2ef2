//! Formats messages as the plain text that the model summarises.

use std::borrow::Cow;

use crate::message::Message;
use crate::text::truncate_middle;

/// The allowance for the label and the truncation marker of one section.
const SECTION_OVERHEAD_BYTES: usize = 40;
/// The limit on a section is not lowered further once it is at most this size.
const MIN_SECTION_BYTES: usize = 200;

struct TranscriptSection<'a> {
    label: &'static str,
    text: Cow<'a, str>,
}

impl<'a> TranscriptSection<'a> {
    fn new(label: &'static str, text: impl Into<Cow<'a, str>>) -> Self {
        Self { label, text: text.into() }
    }
}

/// Formats `messages` in about `max_bytes` or less. The longest sections are truncated first.
pub fn format_transcript(messages: &[Message], max_bytes: usize) -> String {
    let sections = list_sections(messages);

    let mut max_section_bytes = max_bytes;
    while max_section_bytes > MIN_SECTION_BYTES
        && estimate_bytes(&sections, max_section_bytes) > max_bytes
    {
        max_section_bytes -= max_section_bytes / 4;
    }

    let mut transcript = String::new();
    for section in &sections {
        let text = truncate_middle(&section.text, max_section_bytes);
        transcript += &format!("[{}] {text}\n", section.label);
    }
    truncate_middle(&transcript, max_bytes).into_owned()
}

fn list_sections(messages: &[Message]) -> Vec<TranscriptSection<'_>> {
    let mut sections = Vec::new();
    for message in messages {
        match message {
            Message::User(prompt) => sections.push(TranscriptSection::new("user", &prompt.text)),
            Message::ToolResult { text, .. } => {
                sections.push(TranscriptSection::new("result", text));
            }
            Message::Assistant(reply) => {
                sections.push(TranscriptSection::new("agent", reply.join_text()));
                for call in reply.iter_tool_calls() {
                    let text = format!("{} {}", call.name, call.arguments);
                    sections.push(TranscriptSection::new("call", text));
                }
            }
        }
    }
    sections.retain(|section| !section.text.is_empty());
    sections
}

fn estimate_bytes(sections: &[TranscriptSection], max_section_bytes: usize) -> usize {
    sections
        .iter()
        .map(|section| section.text.len().min(max_section_bytes) + SECTION_OVERHEAD_BYTES)
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::fixtures::*;

    #[test]
    fn transcript_truncates_only_longest_section() {
        let messages = [
            build_user_message("task"),
            build_call_reply(&["a"]),
            build_tool_result("a", &"x".repeat(5000)),
            build_text_reply("done"),
        ];
        let transcript = format_transcript(&messages, 1000);
        assert!(transcript.len() <= 1000, "{transcript}");
        assert!(transcript.starts_with("[user] task\n[call] ls \n[result] xx"), "{transcript}");
        assert!(transcript.ends_with("xx\n[agent] done\n"), "{transcript}");
    }
}
