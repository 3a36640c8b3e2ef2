//! Classifies the text of a model's final reply: an answer, a reported failure, or neither.

mod reasoning;
mod tag;
mod tool_call;

use self::reasoning::strip_reasoning;
use self::tool_call::is_tool_call_text;

/// An agent starts its final reply with this word and a colon to fail its run.
pub const TASK_FAILED_MARKER: &str = "TASK_FAILED";
/// The Markdown for emphasis, which models put around [`TASK_FAILED_MARKER`].
const EMPHASIS_CHARACTERS: [char; 2] = ['*', '_'];

/// The content of a reply that has no structured tool call. No variant includes leading reasoning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyContent<'a> {
    /// A suffix of the reply that is not blank.
    Answer(&'a str),
    /// The reply is blank, or contains only reasoning.
    Empty,
    /// A tool call that the server did not parse, so that no tool ran.
    ToolCallText(&'a str),
    /// The reply starts with `TASK_FAILED:`. `explanation` is the trimmed remainder.
    TaskFailed { explanation: &'a str },
}

/// Classifies `reply` in time linear in its length.
pub fn classify_reply(reply: &str) -> ReplyContent<'_> {
    let text = strip_reasoning(reply);
    let trimmed_text = text.trim();
    if trimmed_text.is_empty() {
        return ReplyContent::Empty;
    }
    if let Some(explanation) = parse_task_failure(trimmed_text) {
        return ReplyContent::TaskFailed { explanation };
    }
    if is_tool_call_text(trimmed_text) {
        return ReplyContent::ToolCallText(text);
    }
    ReplyContent::Answer(text)
}

fn parse_task_failure(text: &str) -> Option<&str> {
    let heading = text.trim_start_matches(['#', ' ']);
    let after_marker =
        heading.trim_start_matches(EMPHASIS_CHARACTERS).strip_prefix(TASK_FAILED_MARKER)?;
    let remainder = after_marker.trim_start_matches(EMPHASIS_CHARACTERS);
    if remainder.is_empty() {
        return Some(remainder);
    }
    Some(remainder.strip_prefix(':')?.trim_start_matches(EMPHASIS_CHARACTERS).trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answer_excludes_leading_reasoning() {
        for reply in [
            "<think>draft</think>final\n",
            "\n<think>\ndraft\n</think>\n\nfinal\n",
            "<think></think> final\n",
            "<THINKING>a</THINKING>\n<think>b</think>\nfinal\n",
            "[THINK]draft[/THINK]final\n",
            "◁think▷draft◁/think▷final\n",
            "The template opened the block.\n</think>\n\nfinal\n",
            "<think>TASK_FAILED: <tool_call>{}</tool_call></think>final\n",
        ] {
            assert_eq!(classify_reply(reply), ReplyContent::Answer("final\n"), "{reply}");
        }
    }

    #[test]
    fn answer_keeps_indentation_after_reasoning() {
        assert_eq!(classify_reply("<think>a</think>\n\n  b"), ReplyContent::Answer("  b"));
    }

    #[test]
    fn reasoning_alone_is_empty() {
        for reply in ["", " \n", "<think>draft</think>\n", "<think>\nunclosed", "a\n</think>"] {
            assert_eq!(classify_reply(reply), ReplyContent::Empty, "{reply}");
        }
    }

    #[test]
    fn leading_marker_reports_task_failure() {
        for reply in [
            "TASK_FAILED: no access",
            "\nTASK_FAILED:\nno access\n",
            "**TASK_FAILED:** no access",
            "## **TASK_FAILED**: no access",
            "<think>draft</think>\nTASK_FAILED: no access",
        ] {
            let expected = ReplyContent::TaskFailed { explanation: "no access" };
            assert_eq!(classify_reply(reply), expected, "{reply}");
        }
        assert_eq!(classify_reply("TASK_FAILED"), ReplyContent::TaskFailed { explanation: "" });
    }

    #[test]
    fn unparsed_tool_call_is_not_an_answer() {
        for reply in [
            "<tool_call>…</tool_call>",
            "<tool_call>\n{\"name\": \"deploy\", \"arguments\": {}}\n</tool_call>",
            "<tool_call>{\"name\": \"write\"}</tool_call>\nI wrote the file.",
            "<tool_call>{\"name\": \"write\", \"argu",
            "I will read `a`. <tool_call>read<arg_key>path</arg_key></tool_call>",
            "Reading.\n<function=read>\n<parameter=path>a</parameter>\n</function>\n</tool_call>",
            "Reading.\n<invoke name=\"Read\">\n</invoke>",
            "Reading.[TOOL_CALLS]read[ARGS]{\"path\": \"a\"}",
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁calls▁end｜>",
            r#"{"name": "write", "arguments": {"path": "a"}}"#,
            r#"{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "ls"}}"#,
            r#"[{"type": "function", "function": {"name": "mcp__a__b", "arguments": "{}"}}]"#,
            r#"{"tool_calls": [{"name": "functions.read", "parameters": {"path": "a"}}]}"#,
            "{\"name\": \"ls\", \"arguments\": {}}\n{\"name\": \"ls\", \"arguments\": {}}",
            "```json\n{\"name\": \"read\", \"arguments\": {}}\n```",
            "Reading.\n{\n  \"name\": \"read\",\n  \"arguments\": {}\n}",
        ] {
            assert_eq!(classify_reply(reply), ReplyContent::ToolCallText(reply), "{reply}");
        }
    }

    #[test]
    fn text_that_resembles_markup_stays_a_whole_answer() {
        for reply in [
            "  indented\n",
            "Qwen emits <think>draft</think> first.",
            "`<think>` starts the reasoning.",
            "<think> is the tag that starts the reasoning.",
            "<think> and </think> delimit the reasoning.",
            "It ends with:\n```\n</think>\n```\n",
            "It looks like this:\n<think>\ndraft\n</think>\nanswer",
            "The log has TASK_FAILED: twice.",
            "Found:\nTASK_FAILED: in line 3",
            "`TASK_FAILED:` fails a run.",
            "TASK_FAILED_COUNT: 3",
            "Calls are wrapped in <tool_call>…</tool_call>",
            "<tool_call> is a tag (of Qwen)",
            "<tool_call>{}</tool_call> is the format.",
            "Use `<tool_call>{\"name\": \"read\"}</tool_call>` (Qwen)",
            "Example:\n```\n<tool_call>{\"name\": \"read\"}</tool_call>\n```",
            "It sent <tool_call>{\"name\": \"read\"}</tool_call> and stopped (twice)",
            "Example:\n```json\n{\"name\": \"read\", \"arguments\": {}}\n```",
            r#"{"example": "<tool_call>{"}"#,
            r#"{"name": "Ada", "arguments": {"for": 1}}"#,
            r#"{"name": "write", "arguments": ["fd", "buffer"]}"#,
            r#"{"name": "write", "arguments": {}, "line": 3}"#,
            r#"{"name": "read", "parameters": {"type": "object", "properties": {}}}"#,
            "[]",
            "{}",
        ] {
            assert_eq!(classify_reply(reply), ReplyContent::Answer(reply), "{reply}");
        }
    }
}
