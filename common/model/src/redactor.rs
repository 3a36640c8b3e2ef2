//! Removes secrets from text before it is logged or stored.

use std::borrow::Cow;
use std::ffi::OsStr;

use crate::provider::ExtraHeaders;

const REPLACEMENT: &str = "[key]";
const SECRET_NAME_SUFFIXES: [&str; 4] = ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"];
/// Ends the name of a variable with `Name: value` lines, such as `ANTHROPIC_CUSTOM_HEADERS`.
const HEADERS_NAME_SUFFIX: &[u8] = b"_HEADERS";
/// A shorter value may be a placeholder that also occurs in ordinary text.
const MIN_VARIABLE_BYTES: usize = 16;
/// Lower than `MIN_VARIABLE_BYTES`, because the value is known to be used as a key. A shorter key
/// is a placeholder for a local server.
const MIN_API_KEY_BYTES: usize = 8;
/// The shortest start or end of a secret that is redacted in a truncated text.
const MIN_FRAGMENT_BYTES: usize = 12;
/// The prefix of most providers' keys. It identifies a key from a CLI's saved login, which is in no variable.
const KEY_PREFIX: &str = "sk-";
const MIN_PREFIXED_KEY_BYTES: usize = 20;
const MAX_PREFIXED_KEY_BYTES: usize = 1024;

/// Replaces secrets with `[key]`. It does not implement `Debug`, which would print them.
#[derive(Clone, Default)]
pub struct SecretRedactor {
    secrets: Vec<String>,
}

impl SecretRedactor {
    /// Redacts the value of each environment variable whose name marks it as a secret. An agent
    /// exposes these values when it runs `env`.
    pub fn from_variables(
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        let mut redactor = Self::default();
        for (name, value) in variables {
            let name = name.as_ref();
            let Some(value) = value.as_ref().to_str().map(str::trim) else { continue };
            if is_secret_name(name) && value.len() >= MIN_VARIABLE_BYTES {
                redactor.secrets.push(value.to_owned());
            } else if name.as_encoded_bytes().ends_with(HEADERS_NAME_SUFFIX) {
                let mut headers = ExtraHeaders::default();
                // The lines before an invalid one are still set.
                let _ = headers.set_header_lines(value);
                redactor = redactor.with_header_values(headers.iter_credentials());
            }
        }
        redactor
    }

    /// Redacts `api_key`. Some providers quote a rejected key in their error response.
    pub fn from_api_key(api_key: Option<&str>) -> Self {
        match api_key {
            Some(key) if key.len() >= MIN_API_KEY_BYTES => Self { secrets: vec![key.to_owned()] },
            _ => Self::default(),
        }
    }

    /// Also redacts the last word of each of `header_values`, which omits a scheme such as `Bearer`.
    pub fn with_header_values<'a>(mut self, header_values: impl Iterator<Item = &'a str>) -> Self {
        for value in header_values {
            if let Some(word) = value.split_whitespace().next_back()
                && word.len() >= MIN_VARIABLE_BYTES
            {
                self.secrets.push(word.to_owned());
            }
        }
        self
    }

    /// Replaces every secret in `text`. Allocates only if `text` contains one.
    pub fn redact_text(&self, text: &mut String) {
        if let Cow::Owned(redacted_text) = self.to_redacted(text) {
            *text = redacted_text;
        }
    }

    /// Like [`Self::redact_text`], for borrowed text.
    pub fn to_redacted<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &self.secrets {
            if text.contains(secret) {
                text = text.replace(secret, REPLACEMENT).into();
            }
        }
        redact_prefixed_keys(&text).map_or(text, Cow::Owned)
    }

    /// Also replaces the start or the end of a secret, which remains if `text` was truncated. The time is
    /// proportional to the product of the lengths, so `text` should be short.
    pub fn redact_excerpt(&self, text: &mut String) {
        self.redact_text(text);
        for secret in &self.secrets {
            for length in (MIN_FRAGMENT_BYTES..secret.len().min(text.len() + 1)).rev() {
                let fragments = [secret.get(..length), secret.get(secret.len() - length..)];
                for fragment in fragments.into_iter().flatten() {
                    *text = text.replace(fragment, REPLACEMENT);
                }
            }
        }
    }

    /// Returns the length of the prefix of `chunk` that no later text of its stream can turn into part of a secret.
    pub fn get_complete_length(&self, chunk: &str) -> usize {
        let mut complete_length = chunk.len();
        for secret in &self.secrets {
            let first_offset = chunk.len().saturating_sub(secret.len());
            let starts_secret =
                |&offset: &usize| chunk.get(offset..).is_some_and(|end| secret.starts_with(end));
            if let Some(offset) = (first_offset..complete_length).find(starts_secret) {
                complete_length = offset;
            }
        }

        let word_offset = chunk.trim_end_matches(is_key_character).len();
        let last_word = &chunk[word_offset..];
        let may_be_key = KEY_PREFIX.starts_with(last_word)
            || (last_word.starts_with(KEY_PREFIX) && last_word.len() < MAX_PREFIXED_KEY_BYTES);
        if may_be_key { complete_length.min(word_offset) } else { complete_length }
    }
}

fn is_secret_name(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    SECRET_NAME_SUFFIXES.iter().any(|suffix| name.ends_with(suffix.as_bytes()))
}

fn is_key_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

/// Replaces each long word that starts with [`KEY_PREFIX`]. Returns `None` if `text` has none.
fn redact_prefixed_keys(text: &str) -> Option<String> {
    if !text.contains(KEY_PREFIX) {
        return None;
    }

    let mut redacted_text = String::new();
    let mut copied_bytes = 0;
    for (offset, _) in text.match_indices(KEY_PREFIX) {
        if text[..offset].ends_with(is_key_character) {
            continue;
        }
        let end_offset = text.len() - text[offset..].trim_start_matches(is_key_character).len();
        if end_offset - offset >= MIN_PREFIXED_KEY_BYTES {
            redacted_text += &text[copied_bytes..offset];
            redacted_text += REPLACEMENT;
            copied_bytes = end_offset;
        }
    }
    (copied_bytes > 0).then(|| redacted_text + &text[copied_bytes..])
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "0123456789abcdef";

    #[test]
    fn from_variables_redacts_only_long_values_with_secret_names() {
        let redactor = SecretRedactor::from_variables([
            ("MY_TOKEN", "0123456789abcdef\n"),
            ("MY_KEY", "placeholder"),
            ("HOME", "/home/a-long-user-name"),
        ]);
        let text = "0123456789abcdef placeholder /home/a-long-user-name 0123456789abcdef";
        assert_eq!(redactor.to_redacted(text), "[key] placeholder /home/a-long-user-name [key]");
    }

    #[test]
    fn from_variables_redacts_only_credentials_among_headers() {
        let headers = format!("X-Team: platform-infrastructure\nAuthorization: Bearer {SECRET}");
        let redactor = SecretRedactor::from_variables([("OPENAI_CUSTOM_HEADERS", &headers)]);
        assert_eq!(redactor.to_redacted(&headers), headers.replace(SECRET, "[key]"));
    }

    #[test]
    fn from_api_key_ignores_placeholder_key() {
        let text = "bad key 12345678";
        let redact_key = |key| SecretRedactor::from_api_key(Some(key)).to_redacted(text);
        assert_eq!(redact_key("12345678"), "bad key [key]");
        assert_eq!(redact_key("1234567"), text);
    }

    #[test]
    fn long_word_with_key_prefix_is_redacted() {
        let text = format!("'sk-ant-{SECRET}' task-{SECRET}-x sk-learn");
        let expected = format!("'[key]' task-{SECRET}-x sk-learn");
        assert_eq!(SecretRedactor::default().to_redacted(&text), expected);
    }

    #[test]
    fn redact_excerpt_replaces_truncated_secret() {
        let mut text = format!("{} 0123 {}…", &SECRET[3..], &SECRET[..14]);
        SecretRedactor::from_api_key(Some(SECRET)).redact_excerpt(&mut text);
        assert_eq!(text, "[key] 0123 [key]…");
    }

    #[test]
    fn complete_length_excludes_possible_start_of_secret() {
        let redactor = SecretRedactor::from_api_key(Some(SECRET));
        for (chunk, expected) in [("é 0123", 3), ("a sk-ant", 2), ("a sk-ant\n", 9), ("a 0124", 6)]
        {
            assert_eq!(redactor.get_complete_length(chunk), expected, "{chunk}");
        }
    }
}
