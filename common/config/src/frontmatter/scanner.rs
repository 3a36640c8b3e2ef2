//! Splits a file into the fields of its frontmatter and its body.

use super::field::Field;
use super::key::FieldKey;

const DELIMITER: &str = "---";

/// Labels of the example dialogues that unindented descriptions often contain.
const DIALOGUE_LABELS: [&str; 6] =
    ["user", "assistant", "context", "example", "examples", "commentary"];

pub struct Frontmatter<'a> {
    /// Also present if `body` is an error, so that an invalid file still has a name.
    pub fields: Vec<Field<'a>>,
    /// The text after the closing `---`, or the error that makes `fields` unreliable.
    pub body: Result<&'a str, SyntaxError>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("the frontmatter must start with `---` on a line of its own")]
    MissingOpeningDelimiter,
    #[error("the frontmatter is not terminated; close it with a `---` line")]
    MissingClosingDelimiter,
    #[error(
        "line {line_number}: expected `key: value`; indent the line, or close the frontmatter above it"
    )]
    UnexpectedLine { line_number: usize },
    #[error(
        "line {line_number}: the quoted string spans other keys; indent its continuation lines"
    )]
    QuoteSpansFields { line_number: usize },
}

/// Returns the frontmatter that `text` starts with, even if it is malformed.
pub fn scan_frontmatter(text: &str) -> Option<Frontmatter<'_>> {
    let mut offset = find_content_start(text);
    let first_line = text[offset..].split_inclusive('\n').next()?;
    if first_line.starts_with(DELIMITER) {
        offset += first_line.len();
    } else if !matches!(Field::from_line(first_line, 1)?.name, "name" | "description" | "tools") {
        return None;
    }

    let mut scanner = FieldScanner { text, ..FieldScanner::default() };
    if !is_delimiter(first_line) {
        scanner.first_error = Some(SyntaxError::MissingOpeningDelimiter);
    }

    let line_numbers = get_line_number(text, offset)..;
    for (line_number, line) in line_numbers.zip(text[offset..].split_inclusive('\n')) {
        offset += line.len();
        let content = line.trim_start();
        let line = Line {
            number: line_number,
            indent: line.len() - content.len(),
            content,
            end_offset: offset,
        };
        if scanner.is_closing_delimiter(&line) {
            return Some(scanner.finish_frontmatter(Some(&text[offset..])));
        }
        scanner.add_line(&line);
    }
    Some(scanner.finish_frontmatter(None))
}

/// Returns the offset after the whitespace and HTML comments, such as a license, that start `text`.
pub(super) fn find_content_start(text: &str) -> usize {
    let is_blank = |character: char| character.is_whitespace() || character == '\u{feff}';
    let mut content = text.trim_start_matches(is_blank);
    while let Some(comment) = content.strip_prefix("<!--")
        && let Some((_, after_comment)) = comment.split_once("-->")
    {
        content = after_comment.trim_start_matches(is_blank);
    }
    text.len() - content.len()
}

/// Returns the 1-based number of the line that contains the byte at `offset`.
pub fn get_line_number(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

pub(super) fn is_delimiter(line: &str) -> bool {
    line.starts_with(DELIMITER) && line.trim_end().bytes().all(|byte| byte == b'-')
}

struct Line<'a> {
    number: usize,
    /// In bytes.
    indent: usize,
    /// The text after the indentation, including the line terminator.
    content: &'a str,
    end_offset: usize,
}

#[derive(Default)]
struct FieldScanner<'a> {
    text: &'a str,
    fields: Vec<Field<'a>>,
    first_error: Option<SyntaxError>,
    /// The indentation of the first line with content. A line that is indented no further is a
    /// top-level line.
    base_indent: Option<usize>,
    /// The offset in `text` of the last field's value.
    value_offset: usize,
    /// Whether the last field's value includes a top-level line.
    has_top_level_continuation: bool,
}

impl<'a> FieldScanner<'a> {
    fn is_closing_delimiter(&self, line: &Line) -> bool {
        line.indent <= self.base_indent.unwrap_or(0) && is_delimiter(line.content)
    }

    /// Starts a new field with `line`, or appends `line` to the value of the last field.
    fn add_line(&mut self, line: &Line<'a>) {
        let has_content = !line.content.is_empty() && !line.content.starts_with('#');
        let is_top_level =
            has_content && line.indent <= *self.base_indent.get_or_insert(line.indent);

        if is_top_level
            && let Some(field) = Field::from_line(line.content, line.number)
            && !self.is_description_text(&field)
        {
            self.value_offset = line.end_offset - field.raw_value.len();
            self.has_top_level_continuation = false;
            self.fields.push(field);
            return;
        }

        // A description may continue without indentation. After a restriction, such a line is
        // unrelated text, unless it is a list item or closes a bracket.
        let is_unexpected = is_top_level
            && !line.content.starts_with(['-', ']', '}'])
            && self.fields.last().is_none_or(Field::is_restriction);
        if is_unexpected && self.first_error.is_none() {
            self.first_error = Some(SyntaxError::UnexpectedLine { line_number: line.number });
        }

        if let Some(field) = self.fields.last_mut() {
            field.raw_value = &self.text[self.value_offset..line.end_offset];
            self.has_top_level_continuation |= is_top_level;
        }
    }

    /// Returns whether `candidate` only has the syntax of a field, and continues the description.
    fn is_description_text(&self, candidate: &Field) -> bool {
        if self.fields.last().is_none_or(|field| field.key != Some(FieldKey::Description)) {
            return false;
        }
        DIALOGUE_LABELS.iter().any(|label| label.eq_ignore_ascii_case(candidate.name))
            || (self.has_top_level_continuation && candidate.name.starts_with(char::is_uppercase))
    }

    /// `body` is `None` if the text ended before a closing delimiter.
    fn finish_frontmatter(self, body: Option<&'a str>) -> Frontmatter<'a> {
        let body = match (self.first_error, body) {
            (Some(error), _) => Err(error),
            (None, None) => Err(SyntaxError::MissingClosingDelimiter),
            (None, Some(body)) => check_quotes(&self.fields).map(|()| body),
        };
        Frontmatter { fields: self.fields, body }
    }
}

/// Rejects a quote that opens in one field and closes in a later one. Some YAML parsers read all of
/// that as a single value.
fn check_quotes(fields: &[Field]) -> Result<(), SyntaxError> {
    for quote in ['"', '\''] {
        let opens_quote = |field: &&Field| {
            let after_quote = field.raw_value.trim().strip_prefix(quote);
            after_quote.is_some_and(|text| !text.ends_with(quote))
        };

        let mut unbalanced_fields =
            fields.iter().filter(|field| field.raw_value.matches(quote).count() % 2 == 1);
        if let Some(opening_field) = unbalanced_fields.find(opens_quote)
            && unbalanced_fields.any(|field| field.raw_value.trim_end().ends_with(quote))
        {
            return Err(SyntaxError::QuoteSpansFields { line_number: opening_field.line_number });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn description_includes_dialogue_but_not_next_key() {
        let text = "<!-- MIT -->\n---\ndescription: Use\nuser: hi\nOutput: x\ntools: ls\n---\nBody";
        let frontmatter = scan_frontmatter(text).unwrap();
        let [description, tools] = frontmatter.fields[..] else { panic!("expected two fields") };
        assert_eq!(description.raw_value, " Use\nuser: hi\nOutput: x\n");
        assert_eq!(tools.line_number, 6);
        assert_eq!(frontmatter.body, Ok("Body"));
    }

    #[test]
    fn malformed_frontmatter_reports_first_error() {
        for (text, expected) in [
            ("name: a\ntools: ls\ntext\n", SyntaxError::MissingOpeningDelimiter),
            ("---\nname: a\n", SyntaxError::MissingClosingDelimiter),
            ("---\ntools: ls\ntext\n", SyntaxError::UnexpectedLine { line_number: 3 }),
            ("---\nname: 'a\nmodel: b'\n---\n", SyntaxError::QuoteSpansFields { line_number: 2 }),
        ] {
            assert_eq!(scan_frontmatter(text).unwrap().body, Err(expected), "{text:?}");
        }
    }

    #[test]
    fn text_without_delimiter_or_known_key_has_no_frontmatter() {
        assert!(scan_frontmatter("Note: be brief.\n---\n").is_none());
    }
}
