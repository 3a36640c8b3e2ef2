//! Estimates the token count of text, and truncates text to a byte limit.

use std::borrow::Cow;

/// An average for prose and code, used where the provider has not reported a count.
pub const BYTES_PER_TOKEN: usize = 4;

/// Returns the longest prefix of `text` that has at most `max_bytes`.
pub fn truncate_end(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// Returns about `max_bytes` of `text`, with a marker in place of the omitted middle.
pub fn truncate_middle(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }

    let prefix = truncate_end(text, max_bytes / 2);
    let suffix = &text[text.floor_char_boundary(text.len() - max_bytes / 2)..];
    let omitted_bytes = text.len() - prefix.len() - suffix.len();
    Cow::Owned(format!("{prefix}\n[{omitted_bytes} bytes left out]\n{suffix}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncation_does_not_split_characters() {
        assert_eq!(truncate_end("aé", 2), "a");
        assert_eq!(truncate_middle("ééééé", 6), "é\n[4 bytes left out]\néé");
    }
}
