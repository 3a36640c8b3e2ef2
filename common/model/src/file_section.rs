//! The markup of an input file in a prompt, which also locates the prefix that a fan-out shares.

const OPENING_PREFIX: &str = "<file path=";
/// Follows the content of a file, which ends with a newline.
pub const FILE_CLOSING_TAG: &str = "</file>";

/// Returns the line that precedes the content of the file at `path`.
pub fn format_file_header(path: &str) -> String {
    format!("{OPENING_PREFIX}{path:?}>\n")
}

/// Splits `prompt` into the files at its start and the remainder. Returns `None` if either is empty.
///
/// A launch puts the files that its runs share first, so the split is the end of their common prefix.
pub fn split_leading_files(prompt: &str) -> Option<(&str, &str)> {
    if !prompt.starts_with(OPENING_PREFIX) {
        return None;
    }
    let terminator = format!("\n{FILE_CLOSING_TAG}\n\n");
    for (offset, _) in prompt.match_indices(&terminator) {
        let (files, remainder) = prompt.split_at(offset + terminator.len());
        if !remainder.starts_with(OPENING_PREFIX) && !remainder.trim_start().is_empty() {
            return Some((files, remainder));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_follows_last_leading_file() {
        let file = format!("{}text\n{FILE_CLOSING_TAG}\n\n", format_file_header("a"));
        let files = file.repeat(2);
        let remainder = format!("task\n\n{file}");
        assert_eq!(
            split_leading_files(&(files.clone() + &remainder)),
            Some((&*files, &*remainder))
        );
        assert_eq!(split_leading_files(&files), None);
        assert_eq!(split_leading_files(&remainder), None);
    }
}
