//! Detects a tool call that a server without a matching tool parser leaves in the text of a reply.

use serde_json::{Deserializer, Value};

use super::tag::{TagPair, continues_sentence, ends_inside_code};

/// No model generates a longer call. The limit bounds the time and memory for a large answer.
const MAX_CALL_BYTES: usize = 1 << 20;
/// The last occurrences of an opening tag that are examined, each of which costs a scan of the reply.
const MAX_TAG_COUNT: usize = 16;

const CALL_TAGS: [TagPair; 17] = [
    TagPair::new("<tool_call>", "</tool_call>"),
    TagPair::new("<tool_calls>", "</tool_calls>"),
    TagPair::new("<tool_use>", "</tool_use>"),
    TagPair::new("<function_call>", "</function_call>"),
    TagPair::new("<function_calls>", "</function_calls>"),
    TagPair::new("<function=", "</function>"),
    TagPair::new("<invoke name=", "</invoke>"),
    TagPair::new("<minimax:tool_call>", "</minimax:tool_call>"),
    TagPair::new("<seed:tool_call>", "</seed:tool_call>"),
    TagPair::new("[TOOL_CALLS]", "</s>"),
    TagPair::new("[TOOL_REQUEST]", "[END_TOOL_REQUEST]"),
    TagPair::new("<|python_tag|>", "<|eom_id|>"),
    TagPair::new("<|tool_call_start|>", "<|tool_call_end|>"),
    TagPair::new("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
    TagPair::new("<|channel|>commentary to=", "<|call|>"),
    TagPair::new("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
    TagPair::new("<｜DSML｜function_calls>", "</｜DSML｜function_calls>"),
];

/// The tools of the runners, and the names that models substitute for them. JSON without tags is a call only if it
/// names one of these or an MCP tool, because an answer can have the same keys.
const TOOL_NAMES: &str = "read write edit bash grep find ls glob web_search web_fetch websearch webfetch \
    exec_command write_stdin apply_patch view_image shell read_file write_file edit_file list_files run_command";
const NAME_KEYS: [&str; 3] = ["name", "tool", "tool_name"];
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "input", "args"];
const WRAPPER_KEYS: [&str; 4] = ["function", "function_call", "tool_call", "tool_calls"];
const METADATA_KEYS: [&str; 4] = ["type", "id", "call_id", "index"];

/// Returns whether the trimmed `text` starts or ends with a tool call. A call within prose or code is a quotation.
pub fn is_tool_call_text(text: &str) -> bool {
    if text.len() > MAX_CALL_BYTES {
        return false;
    }
    if let Some(values) = parse_json_values(strip_code_fence(text)) {
        return are_json_calls(&values);
    }

    if let Some(newline_offset) = text.rfind("\n{")
        && parse_json_values(&text[newline_offset..]).is_some_and(|values| are_json_calls(&values))
    {
        return true;
    }
    CALL_TAGS.iter().any(|tags| starts_with_call(text, tags) || ends_with_call(text, tags))
}

fn starts_with_call(text: &str, tags: &TagPair) -> bool {
    let Some(content) = text.strip_prefix(tags.opening) else { return false };
    match content.split_once(tags.closing) {
        Some((_, "")) => true,
        Some((_, remainder)) => is_call_syntax(content) && !continues_sentence(remainder),
        None => is_call_syntax(content),
    }
}

fn ends_with_call(text: &str, tags: &TagPair) -> bool {
    for (tag_offset, _) in text.rmatch_indices(tags.opening).take(MAX_TAG_COUNT) {
        let content = &text[tag_offset + tags.opening.len()..];
        if !is_call_syntax(content) || ends_inside_code(&text[..tag_offset]) {
            continue;
        }
        return match content.rsplit_once(tags.closing) {
            // The closing tag of an enclosing block may follow.
            Some((_, remainder)) => {
                remainder.is_empty()
                    || CALL_TAGS.iter().any(|tags| tags.closing == remainder.trim())
            }
            None => content.ends_with(['}', ']', '>']),
        };
    }
    false
}

/// Returns whether `content` starts with JSON or markup, optionally after the name of a tool.
fn is_call_syntax(content: &str) -> bool {
    let after_name = content.trim_start().trim_start_matches(|character: char| {
        character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.')
    });
    after_name.trim_start().starts_with(['{', '[', '<', '>', '"']) && !continues_sentence(content)
}

/// Returns the content of the code block that is all of `text`, or else `text`.
fn strip_code_fence(text: &str) -> &str {
    let block = text.strip_circumfix("```", "```").and_then(|block| block.split_once('\n'));
    block.map_or(text, |(_language, content)| content)
}

fn parse_json_values(text: &str) -> Option<Vec<Value>> {
    Deserializer::from_str(text).into_iter().map(Result::ok).collect()
}

fn are_json_calls(values: &[Value]) -> bool {
    !values.is_empty() && values.iter().all(is_json_call)
}

fn is_json_call(value: &Value) -> bool {
    let fields = match value {
        Value::Array(values) => return are_json_calls(values),
        Value::Object(fields) => fields,
        _ => return false,
    };

    let find_field = |keys: &[&str]| keys.iter().find_map(|&key| fields.get(key));
    match fields.keys().filter(|key| !METADATA_KEYS.contains(&key.as_str())).count() {
        1 => find_field(&WRAPPER_KEYS).is_some_and(is_json_call),
        2 => {
            find_field(&NAME_KEYS).and_then(Value::as_str).is_some_and(is_tool_name)
                && find_field(&ARGUMENT_KEYS).is_some_and(is_argument_object)
        }
        _ => false,
    }
}

fn is_tool_name(name: &str) -> bool {
    let name = name.trim_prefix("functions.");
    name.starts_with("mcp__")
        || TOOL_NAMES.split_whitespace().any(|tool_name| tool_name.eq_ignore_ascii_case(name))
}

fn is_argument_object(value: &Value) -> bool {
    match value {
        // An object with `properties` is the JSON Schema in the definition of a tool.
        Value::Object(fields) => !fields.contains_key("properties"),
        Value::String(json) => json.starts_with('{'),
        _ => false,
    }
}
