//! Derives the answer from the final replies of an agent, for every runner.

use std::borrow::Cow;

use sa_model::{ReplyContent, classify_reply};
use serde_json::Value;

use super::error::{AttemptError, AttemptResult};
use crate::schema;

/// Separates the replies that form one answer.
pub const REPLY_SEPARATOR: &str = "\n\n";

/// Returns the answer in `replies`, as compact JSON if there is a `schema`. There are several replies if the
/// agent's CLI continued after an answer without a new prompt.
pub fn extract_answer<'a>(
    replies: &'a [impl AsRef<str>],
    schema: Option<&Value>,
) -> AttemptResult<Cow<'a, str>> {
    let mut texts = Vec::new();
    for reply in replies {
        match classify_reply(reply.as_ref()) {
            ReplyContent::Answer(text) => texts.push(text),
            ReplyContent::Empty => {}
            ReplyContent::TaskFailed { explanation } => {
                return Err(AttemptError::TaskFailed { explanation: explanation.to_owned() });
            }
            ReplyContent::ToolCallText(text)
                if schema.is_some_and(|schema| schema::describes_answer(schema, text)) =>
            {
                texts.push(text);
            }
            ReplyContent::ToolCallText(_) => return Err(AttemptError::ToolCallAsText),
        }
    }

    texts.dedup();

    let Some(&last_text) = texts.last() else { return Err(AttemptError::EmptyAnswer) };
    if let Some(schema) = schema {
        let last_json = texts.iter().rfind(|text| schema::parse_answer(text).is_ok());
        let json = schema::validate_answer(schema, last_json.unwrap_or(&last_text));
        return json.map(Cow::Owned).map_err(AttemptError::SchemaMismatch);
    }
    if texts.len() == 1 {
        return Ok(last_text.into());
    }
    Ok(texts.join(REPLY_SEPARATOR).into())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use serde_json::json;

    use super::*;

    #[test]
    fn schema_applies_to_last_reply_that_is_json() {
        let schema = json!({"type": "integer"});
        assert_eq!(extract_answer(&["1", "2", "Saved."], Some(&schema)).unwrap(), "2");
        assert_matches!(
            extract_answer(&["1", "[2]"], Some(&schema)),
            Err(AttemptError::SchemaMismatch(_))
        );
    }

    #[test]
    fn later_reply_does_not_hide_task_failure() {
        assert_matches!(
            extract_answer(&["TASK_FAILED: no access", "Saved."], None),
            Err(AttemptError::TaskFailed { .. })
        );
    }

    #[test]
    fn tool_call_is_answer_only_if_schema_names_its_keys() {
        let replies = [r#"{"name":"read","arguments":{}}"#];
        let call_schema = json!({"required": ["name", "arguments"]});
        assert_eq!(extract_answer(&replies, Some(&call_schema)).unwrap(), replies[0]);
        assert_matches!(
            extract_answer(&replies, Some(&json!({"type": "object"}))),
            Err(AttemptError::ToolCallAsText)
        );
    }
}
