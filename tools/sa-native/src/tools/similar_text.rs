//! Finds the lines of a file that are most similar to a text that does not occur in it.

use std::fmt::Write;

use crate::text::truncate_middle;

const BUCKET_BITS: u32 = 16;
/// The multiplier of Fibonacci hashing.
const HASH_MULTIPLIER: u32 = 0x9e37_79b9;
const MAX_DISPLAYED_BYTES: usize = 1500;

/// Returns as many consecutive lines of `content` as `text` has, numbered as `read` does, or `None`
/// if no such lines have half of the trigrams of `text`. The time is linear in both lengths.
pub fn find_similar_lines(content: &[u8], text: &str) -> Option<String> {
    let mut window = TrigramWindow::new(text.as_bytes());
    let window_line_count = text.trim().lines().count();

    let mut best_score = 0.0;
    let mut best_start_index = None;
    let mut start_index = 0;
    let mut trailing_lines = split_lines(content);
    for (index, line) in split_lines(content).enumerate() {
        window.add_line(line);
        if index >= window_line_count {
            let removed_line = trailing_lines.next()?;
            window.remove_line(removed_line);
            // Leading blank lines of `text` are not counted, so they must not displace its last lines.
            if best_start_index == Some(start_index) && removed_line.trim_ascii().is_empty() {
                best_start_index = Some(start_index + 1);
            }
            start_index += 1;
        }

        if let Some(score) = window.compute_similarity()
            && score > best_score
        {
            best_score = score;
            best_start_index = Some(start_index);
        }
    }

    let mut listing = String::new();
    let numbered_lines = (1..).zip(split_lines(content));
    for (line_number, line) in numbered_lines.skip(best_start_index?).take(window_line_count) {
        let _ = write!(listing, "{line_number}\t{}", String::from_utf8_lossy(line));
    }
    Some(truncate_middle(listing.trim_end_matches('\n'), MAX_DISPLAYED_BYTES).into_owned())
}

fn split_lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split_inclusive(|&byte| byte == b'\n')
}

/// Returns the hash bucket of each three consecutive bytes of `line`, ignoring case and whitespace.
fn hash_trigrams(line: &[u8]) -> impl Iterator<Item = usize> {
    let mut trigram = 0_u32;
    let bytes = line.iter().filter(|byte| !byte.is_ascii_whitespace());
    let buckets = bytes.map(move |byte| {
        trigram = (trigram << 8 | u32::from(byte.to_ascii_lowercase())) & 0x00ff_ffff;
        (trigram.wrapping_mul(HASH_MULTIPLIER) >> (u32::BITS - BUCKET_BITS)) as usize
    });
    buckets.skip(2)
}

/// Counts the trigrams that a sliding window of lines shares with a text.
struct TrigramWindow {
    /// For each bucket, the count in the text less the count in the window.
    missing_counts: Vec<i64>,
    text_count: usize,
    window_count: usize,
    shared_count: usize,
}

impl TrigramWindow {
    fn new(text: &[u8]) -> Self {
        let mut missing_counts = vec![0; 1 << BUCKET_BITS];
        let mut text_count = 0;
        for bucket in split_lines(text).flat_map(hash_trigrams) {
            missing_counts[bucket] += 1;
            text_count += 1;
        }
        Self { missing_counts, text_count, window_count: 0, shared_count: 0 }
    }

    fn add_line(&mut self, line: &[u8]) {
        for bucket in hash_trigrams(line) {
            self.shared_count += usize::from(self.missing_counts[bucket] > 0);
            self.missing_counts[bucket] -= 1;
            self.window_count += 1;
        }
    }

    fn remove_line(&mut self, line: &[u8]) {
        for bucket in hash_trigrams(line) {
            self.missing_counts[bucket] += 1;
            self.shared_count -= usize::from(self.missing_counts[bucket] > 0);
            self.window_count -= 1;
        }
    }

    /// Returns the Dice coefficient, or `None` if the window has less than half of the text's trigrams.
    fn compute_similarity(&self) -> Option<f64> {
        if self.shared_count == 0 || self.shared_count * 2 < self.text_count {
            return None;
        }
        Some(2.0 * self.shared_count as f64 / (self.text_count + self.window_count) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTENT: &[u8] = b"fn load(path: &Path) {\n\tread_file(path)\n}\n\n\
        fn save(path: &Path) {\n\twrite_file(path, content)\n}\n";

    #[test]
    fn most_similar_lines_are_listed_with_original_whitespace() {
        for (text, expected) in [
            ("write_file(path, contents)", "6\t\twrite_file(path, content)"),
            (
                "fn load(path: &Path) {\n    read_file(path)\n",
                "1\tfn load(path: &Path) {\n2\t\tread_file(path)",
            ),
            (
                "\nfn save(p: &Path) {\n  write_file(p, content)\n}",
                "5\tfn save(path: &Path) {\n6\t\twrite_file(path, content)\n7\t}",
            ),
        ] {
            assert_eq!(find_similar_lines(CONTENT, text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn unrelated_or_blank_text_has_no_similar_lines() {
        for text in ["let total = compute_sum();", "x", " \n"] {
            assert_eq!(find_similar_lines(CONTENT, text), None, "{text}");
        }
    }
}
