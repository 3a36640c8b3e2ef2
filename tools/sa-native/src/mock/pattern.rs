//! Generates a string that matches a regular expression.

use regex_syntax::hir::{Class, Hir, HirKind};

/// Bounds the text for a pattern with large or nested counts.
const MAX_TEXT_BYTES: usize = 1 << 16;
/// A class yields the first of these that it contains, so that the text is readable.
const PREFERRED_CHARACTERS: [char; 3] = ['a', 'A', '1'];

/// Returns `None` if `pattern` has unsupported syntax, such as a lookahead. Repetitions are extended
/// until the text has `min_bytes`.
pub fn generate_match(pattern: &str, min_bytes: usize) -> Option<String> {
    let expression = regex_syntax::parse(pattern).ok()?;
    let shortest_bytes = expression.properties().minimum_len()?;
    if shortest_bytes > MAX_TEXT_BYTES {
        return None;
    }

    let missing_bytes = min_bytes.min(MAX_TEXT_BYTES).saturating_sub(shortest_bytes);
    let mut generator = MatchGenerator { text: String::new(), missing_bytes };
    generator.append_match(&expression);
    Some(generator.text)
}

struct MatchGenerator {
    text: String,
    /// How many bytes the optional repetitions must still add.
    missing_bytes: usize,
}

impl MatchGenerator {
    fn append_match(&mut self, expression: &Hir) {
        match expression.kind() {
            HirKind::Literal(literal) => self.text += &String::from_utf8_lossy(&literal.0),
            HirKind::Class(Class::Unicode(class)) => {
                let ranges = class.ranges();
                let is_member = |character: &char| {
                    ranges.iter().any(|range| (range.start()..=range.end()).contains(character))
                };
                let preferred_character = PREFERRED_CHARACTERS.into_iter().find(is_member);
                self.text.extend(preferred_character.or(ranges.first().map(|range| range.start())));
            }
            HirKind::Repetition(repetition) => {
                let element_bytes = repetition.sub.properties().minimum_len().unwrap_or(0).max(1);
                let max_extra_count = repetition.max.unwrap_or(u32::MAX) - repetition.min;
                let extra_count =
                    self.missing_bytes.div_ceil(element_bytes).min(max_extra_count as usize);
                self.missing_bytes = self.missing_bytes.saturating_sub(extra_count * element_bytes);
                for _ in 0..repetition.min as usize + extra_count {
                    self.append_match(&repetition.sub);
                }
            }
            HirKind::Capture(capture) => self.append_match(&capture.sub),
            HirKind::Concat(parts) => {
                for part in parts {
                    self.append_match(part);
                }
            }
            HirKind::Alternation(branches) => {
                let get_length = |branch: &&Hir| branch.properties().minimum_len();
                if let Some(shortest_branch) = branches.iter().min_by_key(get_length) {
                    self.append_match(shortest_branch);
                }
            }
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        }
    }
}
