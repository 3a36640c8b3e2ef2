//! Converts the YAML value of one field to a JSON value.

use serde_json::{Map, Number, Value};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

const MAX_NESTING_DEPTH: usize = 64;

/// Parses the text after a key's colon. Returns `None` if it is invalid YAML, or if it has a second
/// top-level key, a duplicate key, an alias, a tagged scalar or too deep a nesting.
pub fn parse_yaml_value(raw_value: &str) -> Option<Value> {
    let document = format!("key: {raw_value}");
    let mut parser = Parser::new_from_str(&document);
    let mut events = Vec::new();
    while events.last() != Some(&Event::StreamEnd) {
        let (event, _position) = parser.next_token().ok()?;
        events.push(event);
    }

    // Skip `StreamStart` and `DocumentStart`.
    let mut events = events.into_iter().skip(2);
    let Value::Object(mut root) = build_node(events.next()?, &mut events, 0)? else { return None };
    if root.len() != 1 {
        return None;
    }
    root.remove("key")
}

/// Parses an unquoted scalar. It is a number only if it round-trips, so `1.10` stays a string.
pub fn parse_plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" => Value::Null,
        "true" => Value::Bool(true),
        "false" => Value::Bool(false),
        _ => match text.parse::<Number>() {
            Ok(number) if number.to_string() == text => Value::Number(number),
            _ => Value::String(text.to_owned()),
        },
    }
}

/// Builds the node that starts with `first_event`. Aliases are rejected, because expanding them can
/// take exponential memory.
fn build_node(
    first_event: Event,
    events: &mut impl Iterator<Item = Event>,
    depth: usize,
) -> Option<Value> {
    match first_event {
        Event::Scalar(text, TScalarStyle::Plain, _, None) => Some(parse_plain_scalar(&text)),
        Event::Scalar(text, _, _, None) => Some(Value::String(text)),
        Event::SequenceStart(..) if depth < MAX_NESTING_DEPTH => build_sequence(events, depth + 1),
        Event::MappingStart(..) if depth < MAX_NESTING_DEPTH => build_mapping(events, depth + 1),
        _ => None,
    }
}

fn build_sequence(events: &mut impl Iterator<Item = Event>, depth: usize) -> Option<Value> {
    let mut items = Vec::new();
    loop {
        match events.next()? {
            Event::SequenceEnd => return Some(Value::Array(items)),
            event => items.push(build_node(event, events, depth)?),
        }
    }
}

fn build_mapping(events: &mut impl Iterator<Item = Event>, depth: usize) -> Option<Value> {
    let mut mapping = Map::new();
    loop {
        let key = match events.next()? {
            Event::MappingEnd => return Some(Value::Object(mapping)),
            Event::Scalar(key, ..) => key,
            _ => return None,
        };
        let value = build_node(events.next()?, events, depth)?;
        if mapping.insert(key, value).is_some() {
            return None;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_are_typed_only_when_plain_and_lossless() {
        let expected = json!({"a": [1, "1.10", "1", true, null]});
        assert_eq!(parse_yaml_value("{a: [1, 1.10, '1', true, ~]}"), Some(expected));
    }

    #[test]
    fn ambiguous_or_unbounded_values_are_rejected() {
        let deep_value = "[".repeat(MAX_NESTING_DEPTH) + &"]".repeat(MAX_NESTING_DEPTH);
        for raw_value in ["[&a x, *a]", "{a: 1, a: 2}", "x\nother: y", "!!str x", &deep_value] {
            assert_eq!(parse_yaml_value(raw_value), None, "{raw_value}");
        }
    }
}
