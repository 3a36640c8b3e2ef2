//! Finds frontmatter that has other text above it.

use super::scanner::{
    Frontmatter, find_content_start, get_line_number, is_delimiter, scan_frontmatter,
};

/// A frontmatter that starts after this many lines is assumed to be an example in a prompt.
const MAX_SEARCHED_LINE_COUNT: usize = 20;

pub struct MisplacedFrontmatter<'a> {
    pub frontmatter: Frontmatter<'a>,
    pub line_number: usize,
    /// Whether only headings and blank lines precede it.
    pub follows_only_headings: bool,
}

/// Lists each well-formed frontmatter near the top of `text`, which must not start with one.
pub fn find_misplaced_frontmatter(text: &str) -> Vec<MisplacedFrontmatter<'_>> {
    let mut candidates = Vec::new();
    let mut offset = find_content_start(text);
    let mut follows_only_headings = true;

    for line in text[offset..].split_inclusive('\n').take(MAX_SEARCHED_LINE_COUNT) {
        if is_delimiter(line)
            && let Some(frontmatter) = scan_frontmatter(&text[offset..])
            && frontmatter.body.is_ok()
        {
            let line_number = get_line_number(text, offset);
            candidates.push(MisplacedFrontmatter {
                frontmatter,
                line_number,
                follows_only_headings,
            });
        }
        follows_only_headings &= line.starts_with('#') || line.trim().is_empty();
        offset += line.len();
    }
    candidates
}
