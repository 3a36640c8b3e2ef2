//! Applies text replacements to the bytes of a file.

use std::ops::Range;

use memchr::{memchr, memmem, memrchr};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tools::similar_text::find_similar_lines;

const UTF16_BYTE_ORDER_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Replacement {
    pub old_text: String,
    pub new_text: String,
}

impl Replacement {
    /// Returns whether the replacement would corrupt a file that is not valid UTF-8.
    fn requires_utf8(&self) -> bool {
        // If non-ASCII `old_text` matches, the file is UTF-8 apart from some invalid bytes.
        let introduces_utf8 = self.old_text.is_ascii() && !self.new_text.is_ascii();
        introduces_utf8 || self.old_text.contains(char::REPLACEMENT_CHARACTER)
    }
}

/// `edit_number` is the 1-based position of a replacement in the call.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ReplacementError {
    #[error("the file is UTF-16, which this tool cannot edit")]
    Utf16,
    #[error(
        "the file is not UTF-8, so this change would corrupt its non-ASCII characters; \
         use edit, with only ASCII in oldText and newText"
    )]
    NotUtf8,
    #[error("oldText {edit_number} is empty")]
    EmptyText { edit_number: usize },
    #[error("oldText {edit_number} was not found; read the file and copy it exactly")]
    NoMatch { edit_number: usize },
    #[error(
        "oldText {edit_number} was not found; copy it exactly from the most similar lines:\n{lines}"
    )]
    SimilarMatch { edit_number: usize, lines: String },
    #[error("oldText {edit_number} occurs more than once; include more of the text around it")]
    MultipleMatches { edit_number: usize },
    #[error("two edits overlap; merge them")]
    Overlap,
}

/// A replacement that has been located in the original content.
struct Splice {
    range: Range<usize>,
    new_text: String,
}

/// Returns `content` with all `replacements` applied. Every other byte is preserved, even if it is
/// not UTF-8. CRLF and LF match each other, and new text uses the line ending at its position.
pub fn apply_replacements(
    content: &[u8],
    replacements: &[Replacement],
) -> Result<Vec<u8>, ReplacementError> {
    if UTF16_BYTE_ORDER_MARKS.iter().any(|mark| content.starts_with(mark)) {
        return Err(ReplacementError::Utf16);
    }
    let is_utf8 = str::from_utf8(content).is_ok();
    let normalized_content = NormalizedContent::new(content);

    let mut splices = Vec::new();
    for (edit_number, replacement) in (1..).zip(replacements) {
        if !is_utf8 && replacement.requires_utf8() {
            return Err(ReplacementError::NotUtf8);
        }
        splices.push(normalized_content.locate_replacement(replacement, edit_number)?);
    }
    splices.sort_by_key(|splice| splice.range.start);

    let mut new_content = Vec::with_capacity(content.len());
    let mut copied_offset = 0;
    for splice in splices {
        if splice.range.start < copied_offset {
            return Err(ReplacementError::Overlap);
        }
        new_content.extend_from_slice(&content[copied_offset..splice.range.start]);
        new_content.extend_from_slice(splice.new_text.as_bytes());
        copied_offset = splice.range.end;
    }
    new_content.extend_from_slice(&content[copied_offset..]);
    Ok(new_content)
}

/// The content of a file with each CRLF replaced by LF.
struct NormalizedContent {
    bytes: Vec<u8>,
    /// The ascending offsets in `bytes` of the LFs that replaced a CRLF.
    crlf_offsets: Vec<usize>,
}

impl NormalizedContent {
    fn new(content: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(content.len());
        let mut crlf_offsets = Vec::new();
        for line in content.split_inclusive(|&byte| byte == b'\n') {
            if let Some(text) = line.strip_suffix(b"\r\n") {
                bytes.extend_from_slice(text);
                crlf_offsets.push(bytes.len());
                bytes.push(b'\n');
            } else {
                bytes.extend_from_slice(line);
            }
        }
        Self { bytes, crlf_offsets }
    }

    fn locate_replacement(
        &self,
        replacement: &Replacement,
        edit_number: usize,
    ) -> Result<Splice, ReplacementError> {
        let old_text = replacement.old_text.replace("\r\n", "\n");
        if old_text.is_empty() {
            return Err(ReplacementError::EmptyText { edit_number });
        }
        let Some(start_offset) = memmem::find(&self.bytes, old_text.as_bytes()) else {
            return Err(match find_similar_lines(&self.bytes, &old_text) {
                Some(lines) => ReplacementError::SimilarMatch { edit_number, lines },
                None => ReplacementError::NoMatch { edit_number },
            });
        };
        if memmem::find(&self.bytes[start_offset + 1..], old_text.as_bytes()).is_some() {
            return Err(ReplacementError::MultipleMatches { edit_number });
        }

        let mut new_text = replacement.new_text.replace("\r\n", "\n");
        if self.is_crlf_line(start_offset) {
            new_text = new_text.replace('\n', "\r\n");
        }
        let end_offset = start_offset + old_text.len();
        let range = self.to_original_offset(start_offset)..self.to_original_offset(end_offset);
        Ok(Splice { range, new_text })
    }

    /// Returns whether the line at `offset` ended in CRLF. For an unterminated last line, the
    /// ending of the previous line is used.
    fn is_crlf_line(&self, offset: usize) -> bool {
        let newline_offset = match memchr(b'\n', &self.bytes[offset..]) {
            Some(distance) => Some(offset + distance),
            None => memrchr(b'\n', &self.bytes),
        };
        newline_offset.is_some_and(|offset| self.crlf_offsets.binary_search(&offset).is_ok())
    }

    fn to_original_offset(&self, offset: usize) -> usize {
        offset + self.crlf_offsets.partition_point(|&crlf_offset| crlf_offset < offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply_pairs(content: &[u8], pairs: &[(&str, &str)]) -> Result<Vec<u8>, ReplacementError> {
        let mut replacements = Vec::new();
        for &(old_text, new_text) in pairs {
            replacements.push(Replacement { old_text: old_text.into(), new_text: new_text.into() });
        }
        apply_replacements(content, &replacements)
    }

    #[test]
    fn replacement_preserves_other_bytes_and_line_endings() {
        let content = b"\xef\xbb\xbfa\r\nb\r\n\xe9\nc\nd\r\ne";
        let pairs = [("e", "e\nf"), ("a\nb", "1\n2"), ("c", "3\r\n4")];
        let expected = b"\xef\xbb\xbf1\r\n2\r\n\xe9\n3\n4\nd\r\ne\r\nf";
        assert_eq!(apply_pairs(content, &pairs).unwrap(), expected);
        assert_eq!(apply_pairs(b"a\r\nb\r\nc", &[("\nb\n", "\n")]).unwrap(), b"a\r\nc");
    }

    #[test]
    fn ambiguous_or_unmatched_replacement_is_rejected() {
        use ReplacementError::*;

        assert_eq!(apply_pairs(b"aaa", &[("aa", "b")]), Err(MultipleMatches { edit_number: 1 }));
        assert_eq!(apply_pairs(b"abc", &[("ab", ""), ("bc", "")]), Err(Overlap));
        assert_eq!(apply_pairs(b"abc", &[("a", ""), ("x", "")]), Err(NoMatch { edit_number: 2 }));
        assert_eq!(apply_pairs(b"", &[("", "x")]), Err(EmptyText { edit_number: 1 }));
    }
}
