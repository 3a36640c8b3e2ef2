//! Converts a value in a `--batch` line to the JSON form of its `LaunchOptions` field.
//!
//! A line may write a value as on the command line (`"10m"`, `"$2"`, `"3"`), as a JSON number, or as a list of
//! strings. `null`, `false` and `[]` unset the option.

use std::str::FromStr;

use sa_config::{RunnerName, ThinkingLevel};
use serde::Serialize;
use serde_json::{Value, json};

use crate::args::{parse_count, parse_dollars, parse_duration};
use crate::error::BoxedError;
use crate::launch::options::to_tools_option;
use crate::launch::policy::OptionPolicy;
use crate::launch::value::OptionValue;
use crate::terminal::truncate_line;

const MAX_QUOTED_CHARS: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("\"{name}\" takes {expected}, not {actual}")]
    WrongType { name: &'static str, expected: &'static str, actual: String },
    #[error("invalid value '{text}' for \"{name}\": {source}")]
    Invalid { name: &'static str, text: String, source: BoxedError },
}

/// Returns the JSON from which serde deserialises the option of `policy`.
pub fn convert_value(policy: &OptionPolicy, value: Value) -> Result<Value, ValueError> {
    let name = policy.name;
    match (name, value) {
        ("task", task @ (Value::String(_) | Value::Null)) => Ok(task),
        ("task", other) => Err(build_type_error(name, "a string", &other)),
        // A single string would be ambiguous: a program's path, or a shell command.
        ("exec", other @ (Value::String(_) | Value::Number(_) | Value::Object(_))) => {
            Err(build_type_error(name, "an array of strings", &other))
        }
        ("schema", schema @ Value::Object(_)) => Ok(json!(schema.to_string())),
        ("tools", tools @ Value::Array(_)) => Ok(json!(to_tools_option(to_texts(name, tools)?))),
        ("fallback", models) => {
            let lists = to_texts(name, models)?;
            Ok(lists.iter().flat_map(|list| list.split(',')).collect())
        }
        (_, value) => convert_by_type(policy, value),
    }
}

fn convert_by_type(policy: &OptionPolicy, value: Value) -> Result<Value, ValueError> {
    let name = policy.name;
    match policy.value {
        OptionValue::Switch(_) => match value {
            Value::Bool(_) => Ok(value),
            Value::Null => Ok(json!(false)),
            other => Err(build_type_error(name, "true or false", &other)),
        },
        OptionValue::TextList(_) | OptionValue::DirectoryList(_) => {
            Ok(json!(to_texts(name, value)?))
        }
        OptionValue::Text(_) | OptionValue::Directory(_) => {
            parse_scalar(name, value, String::from_str)
        }
        OptionValue::Runner(_) => parse_scalar(name, value, RunnerName::from_str),
        OptionValue::Thinking(_) => parse_scalar(name, value, ThinkingLevel::from_str),
        OptionValue::TimeLimit(_) => parse_scalar(name, value, parse_duration),
        OptionValue::Count(_) => parse_scalar(name, value, u32::from_str),
        OptionValue::PositiveCount(_) => parse_scalar(name, value, parse_count),
        OptionValue::Tokens(_) => parse_scalar(name, value, u64::from_str),
        OptionValue::Dollars(_) => parse_scalar(name, value, parse_dollars),
    }
}

/// Parses the value of an option that is not repeatable. Returns `null` if the value unsets the option.
fn parse_scalar<T: Serialize, E: Into<BoxedError>>(
    name: &'static str,
    value: Value,
    parse_text: impl Fn(&str) -> Result<T, E>,
) -> Result<Value, ValueError> {
    match to_texts(name, value)?.as_slice() {
        [] => Ok(Value::Null),
        [text] => match parse_text(text) {
            Ok(parsed) => Ok(json!(parsed)),
            Err(error) => {
                let text = truncate_line(text, MAX_QUOTED_CHARS);
                Err(ValueError::Invalid { name, text, source: error.into() })
            }
        },
        texts => Err(build_type_error(name, "a single value", &json!(texts))),
    }
}

/// Returns the strings that would follow the option's flag on a command line.
fn to_texts(name: &'static str, value: Value) -> Result<Vec<String>, ValueError> {
    match value {
        Value::Null | Value::Bool(false) => Ok(Vec::new()),
        Value::String(text) => Ok(vec![text]),
        Value::Number(number) => Ok(vec![number.to_string()]),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            Ok(items.iter().filter_map(Value::as_str).map(String::from).collect())
        }
        other => Err(build_type_error(name, "text, a number or a list of strings", &other)),
    }
}

fn build_type_error(name: &'static str, expected: &'static str, value: &Value) -> ValueError {
    let actual = truncate_line(&value.to_string(), MAX_QUOTED_CHARS);
    ValueError::WrongType { name, expected, actual }
}
