//! Formats one page of a list of results, with the offset of the next page.

use crate::tools::error::ToolError;

pub const OFFSET_DESCRIPTION: &str = "Results to skip";

/// Bounds the number of results that a search holds in memory.
const OFFSET_LIMIT: usize = 100_000;
const MAX_RESULT_COUNT: usize = 2000;

/// Returns the schema description of a `limit` argument.
pub fn describe_limit(default_limit: usize) -> String {
    format!("Most results to show (default {default_limit})")
}

pub struct ResultPage {
    offset: usize,
    limit: usize,
}

impl ResultPage {
    pub fn new(offset: Option<usize>, limit: usize) -> Result<Self, ToolError> {
        let offset = offset.unwrap_or(0);
        if offset >= OFFSET_LIMIT {
            return Err(ToolError::OffsetTooLarge { offset, offset_limit: OFFSET_LIMIT });
        }
        Ok(Self { offset, limit: limit.clamp(1, MAX_RESULT_COUNT) })
    }

    /// Returns the number of results needed to fill the page and detect whether another follows.
    pub fn count_required_results(&self) -> usize {
        self.offset + self.limit + 1
    }

    /// Formats the page's share of `results`, one per line. The first may exceed `max_bytes`.
    pub fn format_results(
        &self,
        results: impl IntoIterator<Item = String>,
        max_bytes: usize,
    ) -> String {
        let mut text = String::new();
        for (index, result) in results.into_iter().skip(self.offset).enumerate() {
            if index == self.limit || (index > 0 && text.len() + result.len() > max_bytes) {
                return format!("{text}[More results: use offset={}]", self.offset + index);
            }
            text.push_str(&result);
            text.push('\n');
        }
        if text.is_empty() { "Nothing found".into() } else { text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn page_ends_at_result_limit_or_byte_limit() {
        let format_page = |offset, max_bytes| {
            let results = ["one", "two", "three", "four"].map(String::from);
            ResultPage::new(Some(offset), 2).unwrap().format_results(results, max_bytes)
        };
        assert_eq!(format_page(1, 100), "two\nthree\n[More results: use offset=3]");
        assert_eq!(format_page(1, 1), "two\n[More results: use offset=2]");
        assert_eq!(format_page(2, 100), "three\nfour\n");
        assert_eq!(format_page(4, 100), "Nothing found");
    }
}
