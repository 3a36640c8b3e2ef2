//! The delimiters of a block in a model's chat template, and how prose refers to them.

pub struct TagPair {
    pub opening: &'static str,
    pub closing: &'static str,
}

impl TagPair {
    pub const fn new(opening: &'static str, closing: &'static str) -> Self {
        Self { opening, closing }
    }
}

/// Returns whether `after_tag` continues a sentence in which the preceding tag is a word.
pub fn continues_sentence(after_tag: &str) -> bool {
    after_tag.strip_prefix(' ').is_some_and(|text| text.starts_with(char::is_lowercase))
}

/// Returns whether the text that follows `prefix` is inside a Markdown code span or code block.
pub fn ends_inside_code(prefix: &str) -> bool {
    prefix.matches('`').count() % 2 == 1
}
