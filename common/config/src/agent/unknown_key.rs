//! Recognizes an unknown key that is probably a restriction in another program's dialect.

use serde_json::Value;

use crate::frontmatter::value::parse_bool;

/// A key with one of these words restricts the agent, unless its value is `false`.
const RESTRICTING_WORDS: &[&str] = &[
    "max",
    "limit",
    "limits",
    "budget",
    "timeout",
    "deadline",
    "sandbox",
    "approval",
    "permission",
    "permissions",
    "readonly",
    "deny",
    "denied",
    "denylist",
    "blocklist",
    "allowlist",
    "disallow",
    "disallowed",
    "forbidden",
    "restrict",
    "restricted",
    "restrictions",
];
/// A key with one of these words restricts the agent, unless its value is `true`.
const GRANTING_WORDS: [&str; 3] = ["allow", "allowed", "network"];

pub fn is_probable_restriction(name: &str, value: &Value) -> bool {
    if value.is_null() {
        return false;
    }

    let words = split_words(name);
    let has_word = |candidates: &[&str]| words.iter().any(|word| candidates.contains(&&**word));
    let switch = parse_bool(value);
    (has_word(RESTRICTING_WORDS) && switch != Ok(false))
        || (has_word(&GRANTING_WORDS) && switch != Ok(true))
}

/// Returns the lowercase words of a name in camel case or with separators.
fn split_words(name: &str) -> Vec<String> {
    let mut spaced_name = String::new();
    let mut follows_lowercase = false;
    for character in name.chars() {
        if follows_lowercase && character.is_uppercase() {
            spaced_name.push(' ');
        }
        spaced_name.push(character.to_ascii_lowercase());
        follows_lowercase = character.is_lowercase();
    }
    spaced_name.split([' ', '_', '-', '.']).map(String::from).collect()
}
