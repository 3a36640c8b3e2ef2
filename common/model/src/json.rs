//! Tolerant deserialization of the JSON that providers, agent CLIs and MCP servers send.
//!
//! A server or a CLI release can omit fields, send null, or change a field's type. Dropping a whole message
//! because of one field could lose an error or part of a reply. So every enum that is read from one has a
//! catch-all variant, and every field accepts any JSON value or uses one of the `parse_*` functions below.

use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// The length of an escape such as `\ud83d`.
const UNICODE_ESCAPE_BYTES: usize = 6;

/// Parses one line of a protocol. Invalid UTF-8 and unpaired surrogates, which JavaScript programs write and
/// `serde_json` rejects, become U+FFFD.
pub fn parse_line<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    if let Ok(message) = serde_json::from_slice(line) {
        return Some(message);
    }
    let repaired_line = replace_unpaired_surrogates(&String::from_utf8_lossy(line));
    serde_json::from_str(&repaired_line).ok()
}

/// Like [`parse_line`] for a struct `T`, but returns the default unless `line` is a JSON object.
pub fn parse_line_or_default<T: DeserializeOwned + Default>(line: &[u8]) -> T {
    parse_line(line).map_or_default(convert_or_default)
}

/// Converts `value` to a scalar or struct `T`, or returns the default if it has another type.
pub fn convert_or_default<T: DeserializeOwned + Default>(value: Value) -> T {
    // serde would assign the elements of an array to the fields of a struct by position.
    if value.is_array() {
        return T::default();
    }
    serde_json::from_value(value).unwrap_or_default()
}

/// Converts the elements of `values` to `T`, and skips those that have another type.
pub fn convert_elements<T: DeserializeOwned>(values: impl IntoIterator<Item = Value>) -> Vec<T> {
    values.into_iter().filter_map(|value| serde_json::from_value(value).ok()).collect()
}

/// Deserializes a scalar or struct field, or returns the default if it is null or has another type.
pub fn parse_or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Value::deserialize(deserializer).map(convert_or_default)
}

/// Like [`parse_or_default`], for a field whose presence matters even if it is null.
pub fn parse_present<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    parse_or_default(deserializer).map(Some)
}

/// Deserializes the valid elements of an array. Any other type gives no elements.
pub fn parse_elements<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned,
{
    match Value::deserialize(deserializer)? {
        Value::Array(elements) => Ok(convert_elements(elements)),
        _ => Ok(Vec::new()),
    }
}

/// Deserializes the valid values of an object, without its keys. Any other type gives no values.
pub fn parse_object_values<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned,
{
    match Value::deserialize(deserializer)? {
        Value::Object(object) => Ok(convert_elements(object.into_values())),
        _ => Ok(Vec::new()),
    }
}

/// Deserializes a string as an enum variant. An unknown string or another type is `None`.
pub fn parse_variant<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr,
{
    let value = Value::deserialize(deserializer)?;
    Ok(value.as_str().and_then(|name| name.parse().ok()))
}

/// Appends `fragment` to the string at `key`. An absent or non-string value is replaced.
pub fn append_to_field(object: &mut Map<String, Value>, key: &str, fragment: &str) {
    if let Some(Value::String(text)) = object.get_mut(key) {
        text.push_str(fragment);
    } else {
        object.insert(key.to_owned(), fragment.into());
    }
}

fn replace_unpaired_surrogates(json: &str) -> String {
    let mut repaired = String::with_capacity(json.len());
    let mut remainder = json;
    while let Some(escape_offset) = remainder.find('\\') {
        repaired.push_str(&remainder[..escape_offset]);
        remainder = &remainder[escape_offset..];

        let first_unit = parse_unicode_escape(remainder);
        let second_unit = remainder.get(UNICODE_ESCAPE_BYTES..).and_then(parse_unicode_escape);
        let valid_bytes = match (first_unit, second_unit) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 2 * UNICODE_ESCAPE_BYTES,
            (Some(0xd800..=0xdfff), _) => {
                repaired.push(char::REPLACEMENT_CHARACTER);
                remainder = &remainder[UNICODE_ESCAPE_BYTES..];
                continue;
            }
            // The escaped character is copied too, because it may be a backslash.
            _ => remainder.ceil_char_boundary(2),
        };
        repaired.push_str(&remainder[..valid_bytes]);
        remainder = &remainder[valid_bytes..];
    }
    repaired + remainder
}

/// Returns the UTF-16 code unit of the `\uXXXX` escape at the start of `text`.
fn parse_unicode_escape(text: &str) -> Option<u16> {
    let hex_digits = text.strip_prefix("\\u")?.get(..4)?;
    u16::from_str_radix(hex_digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_line_replaces_unpaired_surrogate() {
        let parsed: Option<String> = parse_line(br#""a\ud83d \ud83d\ude00 \\ud83d \ude00""#);
        assert_eq!(parsed.unwrap(), "a\u{fffd} \u{1f600} \\ud83d \u{fffd}");
    }

    #[test]
    fn parse_line_decodes_random_escapes_as_lossy_utf16() {
        let candidates = [0xd83d, 0xde00, 0xdbff, 0xdc00, 0xe9, 0x5c, 0x75];
        let escape_unit = |&unit: &u16| match unit {
            0x5c => r"\\".into(),
            0x75 | 0xe9 => String::from_utf16_lossy(&[unit]),
            _ => format!("\\u{unit:04x}"),
        };

        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let units: Vec<u16> =
                (0..random.u8(..8)).map(|_| random.choice(candidates).unwrap()).collect();
            let line = format!("\"{}\"", units.iter().map(escape_unit).collect::<String>());
            assert_eq!(parse_line(line.as_bytes()), Some(String::from_utf16_lossy(&units)));
        }
    }

    #[derive(Debug, Default, PartialEq, Deserialize)]
    struct Sample {
        #[serde(default, deserialize_with = "parse_or_default")]
        text: String,
        #[serde(default, deserialize_with = "parse_present")]
        error: Option<String>,
        #[serde(default, deserialize_with = "parse_elements")]
        counts: Vec<u64>,
    }

    #[test]
    fn field_of_unexpected_type_gets_default() {
        let parsed = parse_line(br#"{"text":5,"error":null,"counts":[1,"x",null,2]}"#);
        let expected =
            Sample { text: String::new(), error: Some(String::new()), counts: vec![1, 2] };
        assert_eq!(parsed, Some(expected));
    }

    #[test]
    fn array_is_not_converted_to_struct() {
        assert_eq!(parse_line_or_default::<Sample>(br#"["text"]"#), Sample::default());
    }

    #[test]
    fn duplicate_key_uses_last_value() {
        assert_eq!(parse_line_or_default::<Sample>(br#"{"text":"a","text":"b"}"#).text, "b");
    }

    #[test]
    fn tolerant_field_keeps_text_with_unpaired_surrogate() {
        let parsed = parse_line(br#"{"text":"a\ud83d"}"#);
        let expected = Sample { text: "a\u{fffd}".into(), error: None, counts: Vec::new() };
        assert_eq!(parsed, Some(expected));
    }
}
