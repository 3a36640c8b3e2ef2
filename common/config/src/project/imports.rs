//! Finds the `@path` imports of an instruction file.

const CODE_FENCES: [&str; 2] = ["```", "~~~"];
const EMPHASIS_MARKERS: [char; 2] = ['*', '_'];
const ESCAPED_SPACE: &str = "\\ ";
/// Replaces an escaped space while a line is split into words. An instruction file has no NUL byte.
const SPACE_PLACEHOLDER: &str = "\0";

/// Returns the path of each word that starts with `@`, except in code blocks, code spans and HTML comments.
pub(super) fn list_import_paths(text: &str) -> Vec<String> {
    let prose = remove_comments(&remove_code(text)).replace(ESCAPED_SPACE, SPACE_PLACEHOLDER);
    prose.split_whitespace().filter_map(parse_import).collect()
}

fn remove_code(text: &str) -> String {
    let mut prose_parts = Vec::new();
    let mut is_in_code_block = false;
    for line in text.lines() {
        if CODE_FENCES.iter().any(|fence| line.trim_start().starts_with(fence)) {
            is_in_code_block = !is_in_code_block;
        }
        if !is_in_code_block {
            prose_parts.extend(line.split('`').step_by(2));
        }
    }
    prose_parts.join("\n")
}

fn remove_comments(text: &str) -> String {
    let mut parts = Vec::new();
    let mut remainder = text;
    while let Some((prefix, comment)) = remainder.split_once("<!--")
        && let Some((_, suffix)) = comment.split_once("-->")
    {
        parts.push(prefix);
        remainder = suffix;
    }
    parts.push(remainder);
    parts.join("\n")
}

/// Omits the emphasis, the `#fragment` and the punctuation around the path in `word`.
fn parse_import(word: &str) -> Option<String> {
    let reference = word.trim_start_matches(EMPHASIS_MARKERS).strip_prefix('@')?;
    let path = reference.split('#').next()?;
    let path = path.trim_end_matches(['.', ',', ';', ':', ')', '*', '_']);
    Some(path.replace(SPACE_PLACEHOLDER, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_exclude_code_comments_and_email_addresses() {
        let text = "See @a.md, `@b.md` and c@d.md.\r\n```\n@e.md\n```\n@docs/f.md.\n\
                    <!-- @g.md\n@h.md --> `<!--` @i.md -->";
        assert_eq!(list_import_paths(text), ["a.md", "docs/f.md", "i.md"]);
    }

    #[test]
    fn import_may_have_emphasis_fragment_or_escaped_space() {
        let text = r"**@a.md**: _@b_c.md_ @d.md#setup @my\ notes.md";
        assert_eq!(list_import_paths(text), ["a.md", "b_c.md", "d.md", "my notes.md"]);
    }
}
