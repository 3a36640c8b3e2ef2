//! Parses and validates the arguments of a tool call.

use sa_cli::tool_arguments::coerce_arguments;
use sa_cli::tool_schema::ToolSchema;
use sa_store::MAX_MESSAGE_BYTES;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::error::ToolError;

pub type RawArguments = Map<String, Value>;

pub fn parse_arguments<T: DeserializeOwned + JsonSchema>(
    mut arguments: RawArguments,
) -> Result<T, ToolError> {
    coerce_arguments(&mut arguments, &ToolSchema::from_arguments::<T>().parameters);
    remove_empty_values(&mut arguments);
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(ToolError::InvalidArguments)
}

/// Some models pass every property, with an empty value for each one that they do not use.
pub fn remove_empty_values(arguments: &mut RawArguments) {
    arguments.retain(|_, value| match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    });
}

/// Rejects `text`, the value of `argument`, if it is blank or too long for an inbox.
pub fn check_message_text(argument: &'static str, text: &str) -> Result<(), ToolError> {
    if text.trim().is_empty() {
        return Err(ToolError::BlankText { argument });
    }
    if text.len() > MAX_MESSAGE_BYTES {
        return Err(ToolError::TextTooLong { argument, max_bytes: MAX_MESSAGE_BYTES });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use serde_json::json;

    use super::*;

    #[test]
    fn empty_values_are_removed_but_false_and_zero_are_kept() {
        let mut arguments = json!({"a": null, "b": "", "c": [], "d": {}, "e": false, "f": 0});
        remove_empty_values(arguments.as_object_mut().unwrap());
        assert_eq!(arguments, json!({"e": false, "f": 0}));
    }

    #[test]
    fn message_is_rejected_when_blank_or_above_size_limit() {
        let mut text = "x".repeat(MAX_MESSAGE_BYTES);
        assert_matches!(check_message_text("message", &text), Ok(()));
        text.push('x');
        assert_matches!(check_message_text("message", &text), Err(ToolError::TextTooLong { .. }));
        assert_matches!(check_message_text("message", " \n"), Err(ToolError::BlankText { .. }));
    }
}
