//! Converts `--help` text to man(7) markup.
//!
//! An unindented line is a heading if it is a short capitalized phrase with a colon, and otherwise prose.
//! An indented line is a `# comment` on an example, a `TERM  definition` pair, or literal text.

use std::iter::Peekable;

use crate::roff::{RoffWriter, escape_text, format_bold};

/// Words that stay in lower case at the start of a sentence.
const PROGRAM_NAMES: [&str; 4] = ["pi", "sa", "cron", "crontab"];

#[derive(Clone, Copy, PartialEq)]
pub enum HelpLevel {
    /// The text of a whole page, which can contain headings and definitions.
    Page,
    /// The text under the tag of an option or subcommand.
    Item,
}

pub fn render_help(roff: &mut RoffWriter, text: &str, level: HelpLevel) {
    let is_page = level == HelpLevel::Page;
    let mut lines = text.lines().map(str::trim_end).peekable();
    let mut is_in_examples = false;
    // An item's tag has already started its first paragraph.
    let mut is_in_prose = !is_page;

    while let Some(line) = lines.next() {
        let content = line.trim_start();
        let indent = measure_indent(line);
        let was_in_prose = std::mem::take(&mut is_in_prose);
        if content.is_empty() {
            continue;
        }

        if is_page && let Some(heading) = parse_heading(line) {
            roff.start_section(heading);
            is_in_examples = heading.starts_with("Example");
        } else if indent == 0 {
            if !was_in_prose {
                start_paragraph(roff, level);
            }
            roff.write_line(&format_prose(content));
            is_in_prose = true;
        } else if let Some(first_line) = content.strip_prefix("# ") {
            let comment = read_comment(first_line, &mut lines);
            start_paragraph(roff, level);
            roff.write_line(&format_prose(&format!(
                "{}:",
                capitalize_phrase(comment.trim_end_matches(['.', ':']))
            )));
        } else if is_page
            && !is_in_examples
            && let Some((term, definition)) = parse_definition(content)
        {
            roff.start_tagged_paragraph(&format_bold(term));
            roff.write_line(&format_prose(definition));
            while let Some(continuation) =
                lines.next_if(|next| measure_indent(next) > indent + term.len())
            {
                roff.write_line(&format_prose(continuation.trim_start()));
            }
        } else {
            render_literal_block(roff, read_literal_block(line, &mut lines), level);
        }
    }
}

fn start_paragraph(roff: &mut RoffWriter, level: HelpLevel) {
    match level {
        HelpLevel::Page => roff.start_paragraph(),
        HelpLevel::Item => roff.write_request("IP"),
    }
}

fn read_comment<'a>(
    first_line: &str,
    lines: &mut Peekable<impl Iterator<Item = &'a str>>,
) -> String {
    let mut comment = first_line.to_owned();
    while let Some(line) = lines.next_if(|next| next.trim_start().starts_with("# ")) {
        comment += line.trim_start().trim_prefix('#');
    }
    comment
}

/// Returns `first_line` and the lines after it that have at least its indent, without that indent.
fn read_literal_block<'a>(
    first_line: &'a str,
    lines: &mut Peekable<impl Iterator<Item = &'a str>>,
) -> Vec<&'a str> {
    let indent = measure_indent(first_line);
    let is_in_block =
        |line: &&str| measure_indent(line) >= indent && !line[indent..].starts_with("# ");
    let mut block = vec![&first_line[indent..]];
    while let Some(line) = lines.next_if(is_in_block) {
        block.push(&line[indent..]);
    }
    block
}

fn render_literal_block(roff: &mut RoffWriter, block: Vec<&str>, level: HelpLevel) {
    match level {
        HelpLevel::Page => {
            roff.start_paragraph();
            roff.write_example(block);
        }
        HelpLevel::Item => {
            roff.write_request("RS");
            roff.write_request("PP");
            roff.write_example(block);
            roff.write_request("RE");
        }
    }
}

fn measure_indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn parse_heading(line: &str) -> Option<&str> {
    let phrase = line.strip_suffix(':')?;
    let is_heading = phrase.starts_with(char::is_uppercase)
        && phrase.split(' ').count() <= 3
        && !phrase.starts_with("For ");
    is_heading.then_some(phrase)
}

/// Splits `line` at two spaces, or after a leading exit code.
fn parse_definition(line: &str) -> Option<(&str, &str)> {
    let exit_code_row = line.split_once(' ').filter(|(code, _)| code.parse::<u8>().is_ok());
    let (term, definition) = line.split_once("  ").or(exit_code_row)?;
    Some((term, definition.trim_start()))
}

fn capitalize_phrase(phrase: &str) -> String {
    let first_word = phrase.split([' ', ',', ':']).next().unwrap_or_default();
    let is_plain_word =
        !first_word.is_empty() && first_word.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_plain_word && !PROGRAM_NAMES.contains(&first_word) {
        return phrase[..1].to_uppercase() + &phrase[1..];
    }
    phrase.to_owned()
}

/// Escapes `text`, with `code` spans and option names in bold.
pub fn format_prose(text: &str) -> String {
    let mut markup = String::new();
    for (index, span) in text.split('`').enumerate() {
        if index % 2 == 0 {
            markup.extend(span.split_inclusive(' ').map(format_word));
        } else {
            markup += &format_bold(span);
        }
    }
    markup
}

fn format_word(word: &str) -> String {
    let (parentheses, rest) = word.split_at(word.len() - word.trim_start_matches('(').len());
    let name_end = rest.find(|character: char| !character.is_alphanumeric() && character != '-');
    let (name, suffix) = rest.split_at(name_end.unwrap_or(rest.len()));
    if !name.starts_with('-') || name.trim_matches('-').is_empty() {
        return escape_text(word);
    }
    escape_text(parentheses) + &format_bold(name) + &escape_text(suffix)
}
