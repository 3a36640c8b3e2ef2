//! Converts the arguments of a model's tool call to the types that the tool's schema declares.

use serde_json::{Map, Number, Value};

/// Converts each argument whose type differs from `schema`, if its meaning is unambiguous: JSON in a
/// string, one item in place of an array, or `30.0` for an integer. Other values are unchanged, so
/// that deserialization reports them.
pub fn coerce_arguments(arguments: &mut Map<String, Value>, schema: &Value) {
    for (name, value) in arguments {
        coerce_value(value, &schema["properties"][name]);
    }
}

fn coerce_value(value: &mut Value, schema: &Value) {
    let Some(expected_type) = schema["type"].as_str() else { return };
    if let Some(converted_value) = convert_value(value, expected_type, schema) {
        *value = converted_value;
    }

    match value {
        Value::Object(members) => coerce_arguments(members, schema),
        Value::Array(items) => {
            for item in items {
                coerce_value(item, &schema["items"]);
            }
        }
        _ => {}
    }
}

fn convert_value(value: &Value, expected_type: &str, schema: &Value) -> Option<Value> {
    match (expected_type, value) {
        ("integer", Value::Number(number)) => convert_to_integer(number),
        ("integer", Value::String(text)) => convert_to_integer(&text.trim().parse().ok()?),
        ("number", Value::String(text)) => text.trim().parse().ok().map(Value::Number),
        ("boolean", Value::String(text)) => text.to_lowercase().parse().ok().map(Value::Bool),
        ("object", Value::String(text)) => serde_json::from_str(text).ok().map(Value::Object),
        ("array", Value::String(text)) => convert_to_array(text, &schema["items"]),
        ("array", Value::Object(_)) => Some(Value::Array(vec![value.clone()])),
        _ => None,
    }
}

fn convert_to_integer(number: &Number) -> Option<Value> {
    if !number.is_f64() {
        return Some(number.clone().into());
    }
    // `f64` is displayed without a decimal point only if it has no fraction.
    let integer: i64 = number.as_f64()?.to_string().parse().ok()?;
    Some(integer.into())
}

fn convert_to_array(text: &str, item_schema: &Value) -> Option<Value> {
    if let Ok(items) = serde_json::from_str(text) {
        return Some(Value::Array(items));
    }
    if item_schema["type"] != "string"
        && let Ok(members) = serde_json::from_str(text)
    {
        return Some(Value::Array(vec![Value::Object(members)]));
    }

    // A malformed array must not become one item, but text such as `[WIP] Fix it` is an item.
    let is_malformed_array = text
        .trim_start()
        .strip_prefix('[')
        .is_some_and(|items| items.trim_start().starts_with(['"', '\'', '{']));
    if is_malformed_array || text.is_empty() || item_schema["type"] == "object" {
        return None;
    }
    Some(Value::Array(vec![text.into()]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerce_argument(name: &str, mut value: Value) -> Value {
        let item_schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}});
        let schemas = json!({
            "count": {"type": "integer"},
            "ratio": {"type": "number"},
            "switch": {"type": "boolean"},
            "text": {"type": "string"},
            "names": {"type": "array", "items": {"type": "string"}},
            "items": {"type": "array", "items": item_schema},
            "item": item_schema,
        });
        coerce_value(&mut value, &schemas[name]);
        value
    }

    #[test]
    fn unambiguous_value_is_converted_to_declared_type() {
        for (name, value, expected) in [
            ("count", json!("1"), json!(1)),
            ("count", json!(30.0), json!(30)),
            ("count", json!(" 30.0"), json!(30)),
            ("ratio", json!("0.5"), json!(0.5)),
            ("switch", json!("False"), json!(false)),
            ("names", json!(r#"["a", "b"]"#), json!(["a", "b"])),
            ("names", json!("[WIP] a"), json!(["[WIP] a"])),
            ("item", json!(r#"{"count": "2"}"#), json!({"count": 2})),
            ("items", json!({"count": 2.0}), json!([{"count": 2}])),
            ("items", json!(r#"{"count": 2}"#), json!([{"count": 2}])),
            ("items", json!([r#"{"count": 2}"#]), json!([{"count": 2}])),
        ] {
            assert_eq!(coerce_argument(name, value.clone()), expected, "{name}: {value}");
        }
    }

    #[test]
    fn other_value_is_unchanged() {
        for (name, value) in [
            ("count", json!(1.5)),
            ("count", json!(1e300)),
            ("count", json!("ten")),
            ("switch", json!("yes")),
            ("text", json!(r#"{"a": 1}"#)),
            ("text", json!("1")),
            ("names", json!(r#"["a", "b"#)),
            ("names", json!("")),
            ("items", json!("text")),
            ("unknown", json!("1")),
        ] {
            assert_eq!(coerce_argument(name, value.clone()), value, "{name}");
        }
    }
}
