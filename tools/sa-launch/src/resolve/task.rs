//! A run's task, and the layout of its text and its `-i` files.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use sa_cli::Result;
use sa_model::{FILE_CLOSING_TAG, format_file_header};
use sa_store::{InputImage, PlaceholderOffset, RefreshedInput, RunKind};

use crate::input_file::{decode_prompt_text, terminate_line};
use crate::resolve::image::ImageFile;
use crate::resolve::inputs::RunInputs;

pub const MAX_TITLE_CHARS: usize = 80;
pub(super) const LINE_BREAK: &str = "\n";
pub(super) const PARAGRAPH_BREAK: &str = "\n\n";
/// About 1,024 tokens, which is the shortest prefix that providers cache.
const MIN_LEADING_BYTES: usize = 4 << 10;

#[derive(Default)]
pub struct Task {
    pub bytes: Vec<u8>,
    pub placeholders: Vec<PlaceholderOffset>,
    pub refreshed_inputs: Vec<RefreshedInput>,
    pub images: Vec<ImageFile>,
    /// The start of a prompt, without its `-i` files. Empty for a command.
    pub title: String,
}

/// An `-i` file that is not an image.
pub(super) struct TextInput<'a> {
    pub path: &'a str,
    pub content: Vec<u8>,
    /// False if the path depends on the `--each` item.
    pub is_shared: bool,
    pub allows_empty: bool,
    /// Set if a pending dependency may still write the file.
    pub refreshed_path: Option<PathBuf>,
}

impl Task {
    pub(super) fn from_template(inputs: RunInputs, text: &str) -> Self {
        let expanded = inputs.expand_placeholders(text, None);
        Self {
            bytes: expanded.text.into_bytes(),
            placeholders: expanded.placeholders,
            ..Self::default()
        }
    }

    pub fn list_images(&self) -> Vec<InputImage> {
        self.images.iter().map(|file| file.image.clone()).collect()
    }

    pub fn prepend_text(&mut self, text: &str) {
        for placeholder in &mut self.placeholders {
            placeholder.offset += text.len();
        }
        for RefreshedInput { byte_range, .. } in &mut self.refreshed_inputs {
            *byte_range = byte_range.start + text.len()..byte_range.end + text.len();
        }
        self.bytes.splice(..0, text.bytes());
    }

    pub(super) fn append_section(&mut self, separator: &str, section: &[u8]) {
        if !section.is_empty() {
            self.append_separator(separator);
        }
        self.bytes.extend(section);
    }

    /// `separator` consists of newlines. Newlines that already end the task count towards it.
    fn append_separator(&mut self, separator: &str) {
        while !self.bytes.is_empty() && !self.bytes.ends_with(separator.as_bytes()) {
            self.bytes.push(b'\n');
        }
    }

    /// Appends the content of the `-i` file `path`, and returns the range that it occupies.
    fn append_file(
        &mut self,
        inputs: RunInputs,
        path: &str,
        content: &[u8],
    ) -> Result<Range<usize>> {
        if !is_prompt(inputs) {
            self.append_separator(LINE_BREAK);
            let start = self.bytes.len();
            self.bytes.extend(content);
            return Ok(start..self.bytes.len());
        }

        self.append_section(PARAGRAPH_BREAK, format_file_header(path).as_bytes());
        let start = self.bytes.len();
        self.bytes.extend(decode_text(inputs, content, path)?.as_bytes());
        terminate_line(&mut self.bytes);
        let end = self.bytes.len();
        self.bytes.extend(FILE_CLOSING_TAG.as_bytes());
        Ok(start..end)
    }

    fn append_input(&mut self, inputs: RunInputs, input: TextInput) -> Result<()> {
        let byte_range = self.append_file(inputs, input.path, &input.content)?;
        if let Some(path) = input.refreshed_path {
            let allows_empty = input.allows_empty;
            self.refreshed_inputs.push(RefreshedInput { path, byte_range, allows_empty });
        }
        Ok(())
    }

    /// Puts the `shared_files` before the task, where a provider's prompt cache serves them to sibling runs.
    fn prepend_files(&mut self, mut shared_files: Self) {
        if !self.bytes.is_empty() || !self.placeholders.is_empty() {
            shared_files.append_separator(PARAGRAPH_BREAK);
        }
        // A second blank line ends the shared prefix if the task itself starts with a file.
        if self.bytes.starts_with(b"<") {
            shared_files.bytes.push(b'\n');
        }
        self.prepend_text(&String::from_utf8_lossy(&shared_files.bytes));
        self.refreshed_inputs.splice(..0, shared_files.refreshed_inputs);
    }
}

/// Appends `text_inputs` to `task`, except that an agent's shared files precede it if they are large enough to cache.
pub(super) fn add_text_inputs(
    inputs: RunInputs,
    text_inputs: Vec<TextInput>,
    task: &mut Task,
) -> Result<()> {
    let shared_inputs = text_inputs.iter().filter(|input| input.is_shared);
    let shared_bytes: usize = shared_inputs.map(|input| input.content.len()).sum();
    let has_leading_files =
        inputs.get_kind() == RunKind::Agent && shared_bytes >= MIN_LEADING_BYTES;

    let mut leading_files = Task::default();
    for input in text_inputs {
        if has_leading_files && input.is_shared {
            leading_files.append_input(inputs, input)?;
        } else {
            task.append_input(inputs, input)?;
        }
    }
    if has_leading_files {
        task.prepend_files(leading_files);
    }
    Ok(())
}

/// Returns whether the task is text for a model, as opposed to bytes for a command.
pub(super) fn is_prompt(inputs: RunInputs) -> bool {
    matches!(inputs.get_kind(), RunKind::Agent | RunKind::External)
}

/// Invalid UTF-8 is only a warning, because a diff with one Latin-1 line is still useful input.
pub(super) fn decode_text<'a>(
    inputs: RunInputs,
    bytes: &'a [u8],
    description: &str,
) -> Result<Cow<'a, str>> {
    let text = decode_prompt_text(bytes, description)?;
    if matches!(text, Cow::Owned(_)) {
        inputs.context.warn_once(format!(
            "{description} is not valid UTF-8; each invalid sequence is replaced with U+FFFD"
        ));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn append_section_adds_only_missing_newlines() {
        for (start, section, expected) in
            [("a", "b", "a\n\nb"), ("a\n", "b", "a\n\nb"), ("", "b", "b"), ("a", "", "a")]
        {
            let mut task = Task { bytes: start.into(), ..Task::default() };
            task.append_section(PARAGRAPH_BREAK, section.as_bytes());
            assert_eq!(task.bytes, expected.as_bytes());
        }
    }

    #[test]
    fn prepend_text_shifts_placeholders() {
        let placeholders = vec![PlaceholderOffset { argument_index: None, offset: 1 }];
        let mut task = Task { bytes: "ab".into(), placeholders, ..Task::default() };
        task.prepend_text("xyz");
        assert_eq!(task.bytes, b"xyzab");
        assert_eq!(task.placeholders[0].offset, 4);
    }
}
