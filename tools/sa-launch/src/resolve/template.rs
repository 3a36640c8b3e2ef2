//! Expands the item placeholder and locates `{previous}` in a task or an argument.

use sa_store::PlaceholderOffset;

pub const PREVIOUS_PLACEHOLDER: &str = "{previous}";

pub struct Template<'a> {
    pub text: &'a str,
    pub item_placeholder: &'a str,
    /// The replacement for `item_placeholder`, which is literal text if there is none.
    pub item: Option<&'a str>,
    /// Without dependencies, `{previous}` is literal text.
    pub has_dependencies: bool,
}

/// A text with each `{previous}` removed and recorded as an offset.
pub struct ExpandedText {
    pub text: String,
    pub placeholders: Vec<PlaceholderOffset>,
}

impl Template<'_> {
    pub fn substitute_item(&self) -> String {
        match self.item {
            Some(item) => self.text.replace(self.item_placeholder, item),
            None => self.text.to_owned(),
        }
    }

    /// Substitutes the item, which is never searched for placeholders itself. `argument_index` is the index of
    /// the text in the command's arguments, or `None` for the task.
    pub fn expand_placeholders(&self, argument_index: Option<usize>) -> ExpandedText {
        if !self.has_dependencies {
            return ExpandedText { text: self.substitute_item(), placeholders: Vec::new() };
        }

        let mut text = String::new();
        let mut placeholders = Vec::new();
        for (index, segment) in self.text.split(PREVIOUS_PLACEHOLDER).enumerate() {
            if index > 0 {
                placeholders.push(PlaceholderOffset { argument_index, offset: text.len() });
            }
            text += &Template { text: segment, ..*self }.substitute_item();
        }
        ExpandedText { text, placeholders }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expansion_ignores_placeholders_inside_item() {
        let template = Template {
            text: "{} {previous}!",
            item_placeholder: "{}",
            item: Some("{previous}"),
            has_dependencies: true,
        };
        let expanded = template.expand_placeholders(Some(2));
        assert_eq!(expanded.text, "{previous} !");
        assert_eq!(
            expanded.placeholders,
            [PlaceholderOffset { argument_index: Some(2), offset: 11 }]
        );
    }

    #[test]
    fn placeholders_stay_literal_without_item_or_dependencies() {
        let template = Template {
            text: "{} {previous}",
            item_placeholder: "{}",
            item: None,
            has_dependencies: false,
        };
        let expanded = template.expand_placeholders(None);
        assert_eq!(expanded.text, "{} {previous}");
        assert!(expanded.placeholders.is_empty());
    }
}
