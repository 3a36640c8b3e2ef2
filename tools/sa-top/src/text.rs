//! Converts styled text to ratatui spans, and wraps paragraphs to a width.

use std::sync::LazyLock;

use ratatui_core::style::{Color, Modifier, Style};
use ratatui_core::text::{Line, Span};
use sa_cli::render::style::{Paragraph, TextStyle};
use sa_cli::render::width::{get_display_width, split_at_width, truncate_to_width};
use sa_cli::terminal;

/// Any character fits in two columns, so wrapping at this width always makes progress.
const MIN_WRAP_WIDTH: usize = 2;

static IS_COLOR_ENABLED: LazyLock<bool> = LazyLock::new(terminal::is_color_enabled);

pub type Lines = Vec<Line<'static>>;

pub fn build_span(style: TextStyle, text: impl Into<String>) -> Span<'static> {
    let build_color_style =
        |color| if *IS_COLOR_ENABLED { Style::new().fg(color) } else { Style::new() };
    let terminal_style = match style {
        TextStyle::Plain => Style::new(),
        TextStyle::Dim => Modifier::DIM.into(),
        TextStyle::Bold => Modifier::BOLD.into(),
        TextStyle::Active => build_color_style(Color::Cyan),
        TextStyle::Attention => build_color_style(Color::Yellow),
        TextStyle::Success => build_color_style(Color::Green),
        TextStyle::Error => build_color_style(Color::Red),
    };
    Span::styled(text.into(), terminal_style)
}

/// Paragraphs whose wrapped lines are cached until the paragraphs or the width change.
#[derive(Default)]
pub struct WrappedText {
    paragraphs: Vec<Paragraph>,
    cached_width: Option<usize>,
    cached_lines: Lines,
}

impl WrappedText {
    pub fn set_paragraphs(&mut self, paragraphs: Vec<Paragraph>) {
        if paragraphs != self.paragraphs {
            self.paragraphs = paragraphs;
            self.cached_width = None;
        }
    }

    pub fn get_lines(&mut self, width: usize) -> &[Line<'static>] {
        if self.cached_width != Some(width) {
            self.cached_width = Some(width);
            self.cached_lines = self
                .paragraphs
                .iter()
                .flat_map(|paragraph| wrap_paragraph(paragraph, width))
                .collect();
        }
        &self.cached_lines
    }
}

pub fn wrap_paragraph(paragraph: &Paragraph, width: usize) -> Lines {
    let indent = get_display_width(&paragraph.label);
    let text_width = width.saturating_sub(indent).max(MIN_WRAP_WIDTH);
    let text = paragraph.text.replace('\t', "    ");
    let line_texts: Vec<String> = if paragraph.is_single_line {
        vec![truncate_to_width(&text, text_width).into_owned()]
    } else {
        text.split('\n').flat_map(|line| wrap_line(line, text_width)).map(String::from).collect()
    };

    let mut lines = Vec::new();
    for (index, line_text) in line_texts.into_iter().enumerate() {
        let margin = if index == 0 {
            build_span(paragraph.style, &paragraph.label)
        } else {
            " ".repeat(indent).into()
        };
        lines.push(Line::from(vec![margin, line_text.into()]));
    }
    lines
}

/// Breaks `line` after a space if possible, and otherwise at `width`.
fn wrap_line(line: &str, width: usize) -> Vec<&str> {
    let mut segments = Vec::new();
    let mut remainder = line;
    loop {
        let (fitting_text, overflow) = split_at_width(remainder, width);
        let segment_end = match fitting_text.rfind(' ') {
            Some(space_index) if !overflow.is_empty() && !overflow.starts_with(' ') => {
                space_index + 1
            }
            _ => remainder.ceil_char_boundary(fitting_text.len().max(1)),
        };
        segments.push(&remainder[..segment_end]);
        remainder = remainder[segment_end..].trim_start_matches(' ');
        if remainder.is_empty() {
            return segments;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrap_line_breaks_at_spaces_and_keeps_all_words() {
        assert_eq!(wrap_line("one two three", 7), ["one two", "three"]);
        assert_eq!(wrap_line("one two three", 6), ["one ", "two ", "three"]);
        assert_eq!(wrap_line("日本語です", 5), ["日本", "語で", "す"]);
        assert_eq!(wrap_line("", 5), [""]);
    }
}
