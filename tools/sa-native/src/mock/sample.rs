//! Generates a value that matches a JSON Schema.
//!
//! Optional properties are present and arrays have an element, so that the next step of a pipeline has
//! input. `not`, `if` and `contains` are ignored; the supervisor validates the result.

use serde_json::{Map, Value};

use crate::mock::pattern::generate_match;

/// From this depth, only what is required is generated, which ends a recursive schema.
const MAX_OPTIONAL_DEPTH: usize = 6;
/// Bounds the nesting of values, and separately that of references and combinations.
const MAX_DEPTH: usize = 32;
/// Bounds the time and memory for a schema that requires a huge value.
const MAX_STEP_COUNT: usize = 100_000;
const MAX_STRING_CHARS: usize = 1 << 16;
const SAMPLE_TEXT: &str = "mock";
const FORMAT_SAMPLES: [(&str, &str); 13] = [
    ("date", "2000-01-01"),
    ("date-time", "2000-01-01T00:00:00Z"),
    ("duration", "P1D"),
    ("email", "mock@example.com"),
    ("hostname", "example.com"),
    ("idn-email", "mock@example.com"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    ("iri", "https://example.com/"),
    ("json-pointer", "/mock"),
    ("time", "00:00:00Z"),
    ("uri", "https://example.com/"),
    ("uuid", "00000000-0000-4000-8000-000000000000"),
];
/// The keywords that imply each type, for a schema without `type`.
const TYPE_KEYWORDS: [(&str, &[&str]); 4] = [
    ("object", &["properties", "required", "additionalProperties"]),
    ("array", &["items", "prefixItems", "minItems"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]),
    ("string", &["pattern", "format", "minLength", "maxLength"]),
];

type Keywords = Map<String, Value>;

pub fn generate_sample(schema: &Value) -> Value {
    let mut generator = SampleGenerator { root: schema, step_count: 0 };
    generator.generate_value(schema, SamplePosition::default())
}

/// Where a value is generated.
#[derive(Clone, Copy, Default)]
struct SamplePosition {
    depth: usize,
    /// The index in the nearest enclosing array. It varies the value, as `uniqueItems` requires.
    index: usize,
}

impl SamplePosition {
    fn to_child(self, index: usize) -> Self {
        Self { depth: self.depth + 1, index }
    }

    fn allows_optional_values(self) -> bool {
        self.depth < MAX_OPTIONAL_DEPTH
    }
}

struct SampleGenerator<'a> {
    root: &'a Value,
    step_count: usize,
}

impl SampleGenerator<'_> {
    fn generate_value(&mut self, schema: &Value, position: SamplePosition) -> Value {
        let mut keywords = Keywords::new();
        self.collect_keywords(schema, position, 0, &mut keywords);
        if position.depth > MAX_DEPTH || self.step_count > MAX_STEP_COUNT {
            return Value::Null;
        }

        if let Some(value) = keywords.get("const") {
            return value.clone();
        }
        if let values @ [_, ..] = get_elements(&keywords, "enum") {
            return values[position.index % values.len()].clone();
        }
        match select_type(&keywords, position) {
            "object" => self.generate_object(&keywords, position),
            "array" => self.generate_array(&keywords, position),
            "string" => generate_string(&keywords, position.index).into(),
            "integer" | "number" => generate_number(&keywords, position.index),
            "boolean" => position.index.is_multiple_of(2).into(),
            _ => Value::Null,
        }
    }

    /// Adds the keywords of `schema`, of its `$ref` and `allOf`, and of one branch of `anyOf` and `oneOf`.
    fn collect_keywords(
        &mut self,
        schema: &Value,
        position: SamplePosition,
        nesting_depth: usize,
        keywords: &mut Keywords,
    ) {
        self.step_count += 1;
        let Some(own_keywords) = schema.as_object() else { return };
        if nesting_depth > MAX_DEPTH || self.step_count > MAX_STEP_COUNT {
            return;
        }
        for (name, value) in own_keywords {
            merge_keyword(keywords, name, value);
        }

        let mut subschemas = Vec::from_iter(get_elements(own_keywords, "allOf"));
        if let Some(pointer) = schema["$ref"].as_str().and_then(|uri| uri.strip_prefix('#')) {
            subschemas.extend(self.root.pointer(pointer));
        }
        for name in ["anyOf", "oneOf"] {
            subschemas.extend(select_branch(get_elements(own_keywords, name), position));
        }
        for subschema in subschemas {
            self.collect_keywords(subschema, position, nesting_depth + 1, keywords);
        }
    }

    fn generate_object(&mut self, keywords: &Keywords, position: SamplePosition) -> Value {
        let properties = keywords.get("properties").unwrap_or_default();
        let required_names =
            Vec::from_iter(get_elements(keywords, "required").iter().filter_map(Value::as_str));
        // An optional property can make an object match a second branch of `oneOf`.
        let has_optional_properties = position.allows_optional_values()
            && !keywords.contains_key("oneOf")
            && !keywords.contains_key("maxProperties");
        let child_position = position.to_child(position.index);

        let mut object = Map::new();
        for (name, schema) in properties.as_object().into_iter().flatten() {
            let is_required = required_names.contains(&name.as_str());
            if is_required || (has_optional_properties && *schema != false) {
                object.insert(name.clone(), self.generate_value(schema, child_position));
            }
        }

        let other_schema = keywords.get("additionalProperties").unwrap_or_default();
        for name in required_names {
            if !object.contains_key(name) {
                object.insert(name.to_owned(), self.generate_value(other_schema, child_position));
            }
        }
        let min_count = get_count(keywords, "minProperties").unwrap_or(0).min(MAX_STEP_COUNT);
        for index in object.len()..min_count {
            let value = self.generate_value(other_schema, child_position);
            object.insert(format!("{SAMPLE_TEXT}{index}"), value);
        }
        Value::Object(object)
    }

    fn generate_array(&mut self, keywords: &Keywords, position: SamplePosition) -> Value {
        let item_schema = keywords.get("items").unwrap_or_default();
        // Before draft 2020-12, a list in `items` has the meaning of `prefixItems`.
        let prefix_schemas =
            item_schema.as_array().map_or(get_elements(keywords, "prefixItems"), Vec::as_slice);
        let default_count =
            usize::from(position.allows_optional_values()).max(prefix_schemas.len());
        let min_count = get_count(keywords, "minItems").unwrap_or(0);
        let max_count = get_count(keywords, "maxItems").unwrap_or(usize::MAX).min(MAX_STEP_COUNT);

        let mut elements = Vec::new();
        for index in 0..default_count.max(min_count).min(max_count) {
            let schema = prefix_schemas.get(index).unwrap_or(item_schema);
            elements.push(self.generate_value(schema, position.to_child(index)));
            if self.step_count > MAX_STEP_COUNT {
                break;
            }
        }
        Value::Array(elements)
    }
}

/// Combines `required` and `properties`. For other keywords, the first value applies.
fn merge_keyword(keywords: &mut Keywords, name: &str, value: &Value) {
    match (name, keywords.get_mut(name), value) {
        ("$defs" | "definitions", _, _) => {}
        (_, None, _) => {
            keywords.insert(name.to_owned(), value.clone());
        }
        ("required", Some(Value::Array(names)), Value::Array(other_names)) => {
            names.extend_from_slice(other_names);
        }
        ("properties", Some(Value::Object(properties)), Value::Object(other_properties)) => {
            for (property, schema) in other_properties {
                let mut schemas = Vec::from_iter(properties.get(property).cloned());
                schemas.push(schema.clone());
                properties.insert(property.clone(), Value::from_iter([("allOf", schemas)]));
            }
        }
        _ => {}
    }
}

/// Prefers a value to null, except where only required values are generated.
fn select_branch(branches: &[Value], position: SamplePosition) -> Option<&Value> {
    let prefers_null = !position.allows_optional_values();
    branches.iter().find(|branch| (branch["type"] == "null") == prefers_null).or(branches.first())
}

fn select_type(keywords: &Keywords, position: SamplePosition) -> &str {
    match keywords.get("type") {
        Some(Value::String(name)) => return name,
        Some(Value::Array(names)) => {
            let prefers_null = !position.allows_optional_values();
            let name = names.iter().find(|name| (*name == "null") == prefers_null);
            return name.or(names.first()).and_then(Value::as_str).unwrap_or_default();
        }
        _ => {}
    }
    for (type_name, names) in TYPE_KEYWORDS {
        if names.iter().any(|&name| keywords.contains_key(name)) {
            return type_name;
        }
    }
    "string"
}

fn generate_string(keywords: &Keywords, index: usize) -> String {
    let format = keywords.get("format").unwrap_or_default();
    if let Some((_, sample)) = FORMAT_SAMPLES.iter().find(|(name, _)| format == name) {
        return (*sample).to_owned();
    }

    let min_chars = get_count(keywords, "minLength").unwrap_or(0).min(MAX_STRING_CHARS);
    if let Some(pattern) = keywords.get("pattern").and_then(Value::as_str)
        && let Some(text) = generate_match(pattern, min_chars.max(1) + index)
    {
        // A pattern without `$` also matches a longer text.
        let padding = "a".repeat(min_chars.saturating_sub(text.chars().count()));
        return text + &padding;
    }

    let number = if index == 0 { String::new() } else { (index + 1).to_string() };
    let mut text = format!("{SAMPLE_TEXT}{number}");
    text += &"a".repeat(min_chars.saturating_sub(text.len()));
    let max_chars = get_count(keywords, "maxLength").unwrap_or(usize::MAX);
    text.split_off(text.len().saturating_sub(max_chars))
}

/// Returns the multiple in range that is nearest to `index + 1`, or else the middle of the range.
fn generate_number(keywords: &Keywords, index: usize) -> Value {
    let get_number = |name| keywords.get(name).and_then(Value::as_f64);
    let step = get_number("multipleOf").unwrap_or(1.0);
    let minimum = get_number("minimum").unwrap_or(f64::NEG_INFINITY);
    let maximum = get_number("maximum").unwrap_or(f64::INFINITY);
    let exclusive_minimum = get_number("exclusiveMinimum").unwrap_or(f64::NEG_INFINITY);
    let exclusive_maximum = get_number("exclusiveMaximum").unwrap_or(f64::INFINITY);

    let min_factor = (minimum / step).ceil().max((exclusive_minimum / step).floor() + 1.0);
    let max_factor = (maximum / step).floor().min((exclusive_maximum / step).ceil() - 1.0);
    let number = if min_factor <= max_factor {
        let first_factor = 1.0_f64.clamp(min_factor, max_factor);
        let factor = first_factor + index as f64;
        step * if factor <= max_factor {
            factor
        } else {
            (max_factor - index as f64).max(min_factor)
        }
    } else {
        minimum.max(exclusive_minimum).midpoint(maximum.min(exclusive_maximum))
    };
    if number.fract() == 0.0 { (number as i64).into() } else { number.into() }
}

fn get_elements<'a>(keywords: &'a Keywords, name: &str) -> &'a [Value] {
    keywords.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn get_count(keywords: &Keywords, name: &str) -> Option<usize> {
    keywords.get(name)?.as_u64()?.try_into().ok()
}
