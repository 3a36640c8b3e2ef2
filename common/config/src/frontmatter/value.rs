//! Converts a field's value to the type that its key expects.

use std::time::Duration;

use serde_json::{Map, Value};

const MAX_QUOTED_CHARS: usize = 60;

/// A value that does not have the expected type or form.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("expected {expected}, not {actual}")]
pub struct ValueError {
    expected: &'static str,
    actual: String,
}

impl ValueError {
    pub fn new(expected: &'static str, actual: &Value) -> Self {
        Self { expected, actual: actual.to_string().chars().take(MAX_QUOTED_CHARS).collect() }
    }
}

/// Returns a scalar as one trimmed line. A field without a value gives an empty string.
pub fn parse_line(value: &Value) -> Result<String, ValueError> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) if !text.trim().contains('\n') => Ok(text.trim().to_owned()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(ValueError::new("one line of text", value)),
    }
}

/// Returns a scalar in lowercase.
pub fn parse_keyword(value: &Value) -> Result<String, ValueError> {
    Ok(parse_line(value)?.to_lowercase())
}

pub fn parse_bool(value: &Value) -> Result<bool, ValueError> {
    match parse_keyword(value).as_deref() {
        Ok("true" | "yes" | "on") => Ok(true),
        Ok("false" | "no" | "off" | "none") => Ok(false),
        _ => Err(ValueError::new("true or false", value)),
    }
}

pub fn parse_count(value: &Value) -> Result<u32, ValueError> {
    parse_line(value)?.parse().map_err(|_| ValueError::new("a non-negative integer", value))
}

pub fn parse_duration(value: &Value) -> Result<Duration, ValueError> {
    humantime::parse_duration(&parse_line(value)?)
        .map_err(|_| ValueError::new("a duration with its unit, such as 90s or 10m", value))
}

/// Returns a list as text whose items are separated by commas or newlines.
pub fn flatten_list(value: &Value) -> Result<String, ValueError> {
    match value {
        Value::Array(items) => {
            let lines: Vec<_> = items.iter().map(parse_line).collect::<Result<_, _>>()?;
            Ok(lines.join(", "))
        }
        // A string still has brackets if the list is invalid YAML, such as `[*]` or `[Bash(ls: *)]`.
        Value::String(text) => Ok(text.strip_circumfix('[', ']').unwrap_or(text).to_owned()),
        Value::Object(_) => Err(ValueError::new("a list", value)),
        _ => parse_line(value),
    }
}

pub fn parse_list(value: &Value) -> Result<Vec<String>, ValueError> {
    let text = flatten_list(value)?;
    let items = text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty());
    Ok(items.map(String::from).collect())
}

/// Accepts a YAML mapping, or a string that contains a JSON object.
pub fn parse_map(value: &Value) -> Result<Map<String, Value>, ValueError> {
    match value {
        Value::Object(map) => Ok(map.clone()),
        Value::String(json) if let Ok(map) = serde_json::from_str(json) => Ok(map),
        _ => Err(ValueError::new("a map such as {key: value}", value)),
    }
}
