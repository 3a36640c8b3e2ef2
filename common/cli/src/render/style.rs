//! Styled text that is independent of the terminal library.

use sa_store::RunState;

use crate::terminal::escape_control_characters;

/// A semantic text style. Each tool maps it to terminal attributes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextStyle {
    Plain,
    Dim,
    Bold,
    Active,
    Attention,
    Success,
    Error,
}

impl TextStyle {
    pub fn from_state(state: RunState) -> Self {
        match state {
            RunState::Queued | RunState::Stopped => Self::Dim,
            RunState::Running => Self::Active,
            RunState::Asking => Self::Attention,
            RunState::Completed => Self::Success,
            RunState::Failed => Self::Error,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StyledText {
    pub style: TextStyle,
    pub text: String,
}

/// Text with a label and a hanging indent.
#[derive(Clone, Debug, PartialEq)]
pub struct Paragraph {
    /// The style of `label`.
    pub style: TextStyle,
    /// Precedes the first line of `text`. Later lines are indented by its width.
    pub label: String,
    pub text: String,
    /// Whether `text` is truncated at the edge of the screen instead of wrapped.
    pub is_single_line: bool,
}

impl Paragraph {
    /// Escapes `text`, but not `label`.
    pub fn new(style: TextStyle, label: &str, text: &str) -> Self {
        let text = escape_control_characters(text.trim_end()).into_owned();
        Self { style, label: label.into(), text, is_single_line: false }
    }

    /// Returns a blank line followed by `title`.
    pub fn new_heading(title: &str) -> [Self; 2] {
        [Self::new(TextStyle::Plain, "", ""), Self::new(TextStyle::Bold, title, "")]
    }
}
