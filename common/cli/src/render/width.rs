//! Measures and truncates text in terminal columns.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

/// Turns the preceding symbol into an emoji, which is one column wider.
const EMOJI_PRESENTATION_SELECTOR: char = '\u{fe0f}';

pub fn get_display_width(text: &str) -> usize {
    text.width()
}

/// Splits `text` after its longest prefix that fits in `max_width` columns.
pub fn split_at_width(text: &str, max_width: usize) -> (&str, &str) {
    let mut prefix_width = 0;
    for (offset, character) in text.char_indices() {
        prefix_width += match character {
            EMOJI_PRESENTATION_SELECTOR => 1,
            _ => text[offset..offset + character.len_utf8()].width(),
        };
        if prefix_width > max_width {
            return text.split_at(offset);
        }
    }
    (text, "")
}

/// Returns `line`, truncated to `max_width` columns including an ellipsis if it is wider.
pub fn truncate_to_width(line: &str, max_width: usize) -> Cow<'_, str> {
    let (_, overflow) = split_at_width(line, max_width);
    if overflow.is_empty() {
        return Cow::Borrowed(line);
    }
    if max_width == 0 {
        return Cow::Borrowed("");
    }
    let (prefix, _) = split_at_width(line, max_width - 1);
    Cow::Owned(format!("{prefix}…"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncate_to_width_counts_terminal_columns() {
        assert_eq!(truncate_to_width("日本語", 6), "日本語");
        assert_eq!(truncate_to_width("日本語", 4), "日…");
        assert_eq!(truncate_to_width("e\u{301}tude", 3), "e\u{301}t…");
        assert_eq!(truncate_to_width("ab", 0), "");
    }
}
