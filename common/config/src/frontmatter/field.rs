//! One `key: value` field of a frontmatter.

use serde_json::Value;

use super::key::FieldKey;
use super::value::parse_line;
use super::yaml::{parse_plain_scalar, parse_yaml_value};
use crate::tool_names::has_only_name_characters;

const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub struct Field<'a> {
    /// The key as the file spells it.
    pub name: &'a str,
    /// `None` for an unknown key.
    pub key: Option<FieldKey>,
    pub line_number: usize,
    /// All text between the colon and the next field.
    pub raw_value: &'a str,
}

impl<'a> Field<'a> {
    /// Returns the field that `line` starts, if any. An unknown key must be a single word, and its
    /// colon must be followed by whitespace.
    pub fn from_line(line: &'a str, line_number: usize) -> Option<Self> {
        let (name, raw_value) = line.split_once(':')?;
        let name = name.trim_end().trim_matches(['"', '\'']);
        let has_valid_start = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
        if !has_valid_start || name.len() > MAX_NAME_BYTES {
            return None;
        }

        let key = FieldKey::find_by_name(name);
        let is_separated = raw_value.is_empty() || raw_value.starts_with(char::is_whitespace);
        let is_field = key.is_some() || (is_separated && has_only_name_characters(name, "_-."));
        is_field.then_some(Self { name, key, line_number, raw_value })
    }

    pub fn is_restriction(&self) -> bool {
        if self.key == Some(FieldKey::Steps) {
            return parse_line(&self.parse_value())
                .is_ok_and(|text| text.split_whitespace().count() == 1);
        }
        self.key.is_some_and(FieldKey::is_restriction)
    }

    /// Parses the value as YAML, or as plain text if it is invalid YAML.
    pub fn parse_value(&self) -> Value {
        // Most values are a single plain scalar, which needs no YAML parser.
        let text = self.raw_value.trim();
        if text.starts_with(char::is_alphanumeric) && !text.contains(['\n', '#', ':']) {
            return parse_plain_scalar(text);
        }

        parse_yaml_value(self.raw_value).unwrap_or_else(|| parse_invalid_yaml(self.raw_value))
    }

    /// Parses the value as free text, in which an unquoted `#` or `: ` is ordinary punctuation.
    pub fn parse_free_text(&self) -> String {
        let text = self.raw_value.trim();
        if text.starts_with(['"', '\'', '|', '>'])
            && let Some(Value::String(parsed_text)) = parse_yaml_value(self.raw_value)
        {
            return parsed_text.trim().to_owned();
        }

        let mut lines = Vec::new();
        for (index, line) in text.lines().map(str::trim).enumerate() {
            let is_comment = index > 0 && line.starts_with('#');
            if !line.is_empty() && !is_comment {
                lines.push(line);
            }
        }
        lines.join(" ")
    }

    /// Returns the name of a restriction that wrong indentation or punctuation has made a
    /// continuation line of this field.
    pub fn find_embedded_restriction(&self) -> Option<String> {
        let mut lines = self.raw_value.lines();
        let first_line = lines.next()?;
        let is_block_scalar = self.raw_value.trim_start().starts_with(['|', '>']);
        let is_nested_value =
            self.key != Some(FieldKey::Description) && strip_comment(first_line).is_empty();

        for line in lines {
            if (is_block_scalar || is_nested_value) && line.starts_with(char::is_whitespace) {
                continue;
            }

            // Text that was copied from a web page may contain invisible characters.
            let ascii_line = line.replace(|character: char| !character.is_ascii(), "");
            let repaired_line = ascii_line.trim_start().replacen('=', ":", 1);
            if let Some(embedded) = Field::from_line(&repaired_line, self.line_number)
                && embedded.is_restriction()
            {
                // In valid YAML, the line is intentionally part of the value.
                let is_valid_yaml = parse_yaml_value(self.raw_value).is_some();
                return (!is_valid_yaml).then(|| embedded.name.to_owned());
            }
        }
        None
    }
}

/// Returns a list if every line starts with `- `, and otherwise the text without comments. Such a
/// list is invalid YAML if it is indented with tabs or has a bare `*` item.
fn parse_invalid_yaml(raw_value: &str) -> Value {
    let lines: Vec<_> =
        raw_value.lines().map(strip_comment).filter(|line| !line.is_empty()).collect();

    let mut items = Vec::new();
    for line in &lines {
        let Some(item) = line.strip_prefix("- ") else { return Value::String(lines.join("\n")) };
        items.push(parse_plain_scalar(item.trim()));
    }
    Value::Array(items)
}

/// Trims `line`, and removes a comment. A comment starts at a `#` that does not follow other text.
fn strip_comment(line: &str) -> &str {
    for (offset, _) in line.match_indices('#') {
        let prefix = &line[..offset];
        if prefix.is_empty() || prefix.ends_with(char::is_whitespace) {
            return prefix.trim();
        }
    }
    line.trim()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build_field(text: &str) -> Field<'_> {
        Field::from_line(text, 1).unwrap()
    }

    #[test]
    fn unknown_key_needs_space_after_colon() {
        assert!(Field::from_line("https://example.com", 1).is_none());
        assert_eq!(build_field("tools:read").key, Some(FieldKey::Tools));
    }

    #[test]
    fn parse_value_recovers_list_from_invalid_yaml() {
        let value = build_field("tools:\n\t- * # everything\n\t- C#\n").parse_value();
        assert_eq!(value, json!(["*", "C#"]));
    }

    #[test]
    fn embedded_restriction_is_found_only_in_invalid_yaml() {
        let indented = build_field("description: Text\n  maxTurns: 3\n");
        assert_eq!(indented.find_embedded_restriction().as_deref(), Some("maxTurns"));

        let quoted = build_field("description: 'Text\n  maxTurns: 3'\n");
        assert_eq!(quoted.find_embedded_restriction(), None);
    }
}
