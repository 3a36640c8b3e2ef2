//! Escapes untrusted text for display, and detects the terminal's capabilities.

use std::borrow::Cow;
use std::io::{self, IsTerminal};

use sa_os::environment;

/// Returns `text` with control characters escaped, except for newlines and tabs. CRLF becomes LF.
pub fn escape_control_characters(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escaping) {
        return Cow::Borrowed(text);
    }

    let mut escaped_text = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if needs_escaping(character) {
            escaped_text.extend(character.escape_default());
        } else {
            escaped_text.push(character);
        }
    }
    Cow::Owned(escaped_text)
}

/// Returns `text` trimmed and escaped, with each newline and tab replaced by a space.
pub fn to_single_line(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    // Fast path for printable ASCII, which is most of the text in a long listing.
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Cow::Borrowed(text);
    }

    let text = escape_control_characters(text);
    if text.contains(['\n', '\t']) { Cow::Owned(text.replace(['\n', '\t'], " ")) } else { text }
}

/// Applies [`to_single_line`], and truncates the result to `max_chars` characters including an ellipsis.
pub fn truncate_line(text: &str, max_chars: usize) -> String {
    let mut characters = text.trim().chars();
    let prefix: String = characters.by_ref().take(max_chars).collect();
    let line = to_single_line(&prefix);
    if characters.next().is_none() && line.chars().count() <= max_chars {
        return line.into_owned();
    }

    let mut truncated_line: String = line.chars().take(max_chars.saturating_sub(1)).collect();
    truncated_line.push('…');
    truncated_line
}

/// Returns whether `stream` is a terminal and `TERM` is not `dumb`.
pub fn supports_escape_sequences(stream: impl IsTerminal) -> bool {
    stream.is_terminal()
        && environment::get_raw(environment::TERM).is_none_or(|term| term != "dumb")
}

/// Returns whether output to stdout should use color.
pub fn is_color_enabled() -> bool {
    supports_escape_sequences(io::stdout())
        && environment::get_raw(environment::NO_COLOR).is_none_or(|value| value.is_empty())
}

/// Returns whether `character` can move the cursor, start an escape sequence or change the text direction.
pub(crate) fn needs_escaping(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_replaces_control_characters_except_newline_and_tab() {
        assert_eq!(
            escape_control_characters("a\x1b[2J\u{9b}b\r\nc\td\r"),
            "a\\u{1b}[2J\\u{9b}b\nc\td\\r"
        );
    }

    #[test]
    fn truncate_line_limits_character_count() {
        assert_eq!(truncate_line("één\ntwee", 8), "één twee");
        assert_eq!(truncate_line("één\ntwee drie", 8), "één twe…");
    }

    #[test]
    fn escaping_removes_control_characters_and_keeps_letters_of_random_text() {
        let fragments =
            ["q", "語", "🦀", " ", "\n", "\r", "\t", "\0", "\x1b[", "\x7f", "\u{9b}", "\u{202e}"];
        let is_printable =
            |character: char| character.is_ascii_graphic() || " 語🦀…".contains(character);
        let extract_letters = |text: &str| text.matches(['q', '語', '🦀']).collect::<String>();

        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let text: String = (0..rng.u8(..20)).map(|_| rng.choice(fragments).unwrap()).collect();

            let escaped_text = escape_control_characters(&text);
            assert!(escaped_text.replace(['\n', '\t'], "").chars().all(is_printable), "{text:?}");
            assert_eq!(extract_letters(&escaped_text), extract_letters(&text));
            assert_eq!(escape_control_characters(&escaped_text), escaped_text);

            let max_chars = rng.usize(1..30);
            let line = truncate_line(&text, max_chars);
            assert!(line.chars().all(is_printable), "{text:?}");
            assert!(line.chars().count() <= max_chars, "{text:?}");
            assert!(extract_letters(&text).starts_with(&extract_letters(&line)), "{text:?}");
        }
    }
}
