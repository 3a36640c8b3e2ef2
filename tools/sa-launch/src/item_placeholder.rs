//! The text that `--each` replaces with the item, and the options in which it may appear.

use std::path::{Path, PathBuf};

use sa_cli::Error;
use sa_cli::launch::options::LaunchOptions;

use crate::protected_paths::escape_glob;

const DEFAULT_PLACEHOLDER: &str = "{}";
const FIND_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];
/// The programs that replace the placeholders in their own arguments, without an option that declares them.
const PLACEHOLDER_PROGRAMS: [&str; 3] = ["fd", "fdfind", "parallel"];
const COMMAND_SEPARATORS: [char; 4] = [';', '|', '&', '\n'];
/// The characters between the braces of GNU parallel's placeholders, such as `{#}`, `{1/}` and `{+..}`.
const MODIFIER_CHARACTERS: &str = "./#%+-0123456789";

/// A placeholder for a part of an item that is a path.
struct PathPlaceholder {
    text: &'static str,
    extract_part: fn(&str) -> &str,
}

const PATH_PLACEHOLDERS: [PathPlaceholder; 4] = [
    PathPlaceholder { text: "{.}", extract_part: strip_extension },
    PathPlaceholder { text: "{/}", extract_part: get_file_name },
    PathPlaceholder { text: "{//}", extract_part: get_directory },
    PathPlaceholder { text: "{/.}", extract_part: |item| strip_extension(get_file_name(item)) },
];

#[derive(Debug, thiserror::Error)]
pub enum PlaceholderError {
    /// A substituted item would be parsed as shell code, and an unsubstituted placeholder would test the wrong file.
    #[error(
        "{placeholder} is not replaced in --{option_name}, which is shell code; \
         write \"$SA_ITEM\" for the item, or choose another placeholder with -I"
    )]
    InShellCode { placeholder: String, option_name: &'static str },
    #[error(
        "unknown placeholder {placeholder} in '{value}'; use {{}}, {{.}}, {{/}}, {{//}} or {{/.}}, \
         or choose another placeholder with -I"
    )]
    Unknown { placeholder: String, value: String },
}

impl From<PlaceholderError> for Error {
    fn from(error: PlaceholderError) -> Self {
        Self::new_usage(error)
    }
}

/// `{}`, or the value of `-I`.
pub struct ItemPlaceholder(String);

impl ItemPlaceholder {
    pub fn from_argument(argument: Option<&str>) -> Self {
        Self(argument.unwrap_or(DEFAULT_PLACEHOLDER).to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns `options` with `item` substituted, except in `task` and `exec`. `Template` expands those.
    pub fn substitute_options(&self, options: &LaunchOptions, item: &str) -> LaunchOptions {
        let mut options = options.clone();
        edit_item_options(&mut options, |value| *value = self.substitute_value(value, item));
        for pattern in &mut options.protect_path {
            *pattern = self.substitute_value(pattern, &escape_glob(item));
        }
        options
    }

    /// Returns whether the item changes the task, the inputs, the model or the directory of an agent.
    pub fn affects_agent(&self, options: &LaunchOptions) -> bool {
        let directory = options.cwd.as_ref().and_then(|directory| directory.to_str());
        let mut values =
            options.input.iter().chain(&options.model).map(String::as_str).chain(directory);
        options.task.as_ref().is_some_and(|task| task.contains(self.as_str()))
            || values.any(|value| {
                value.contains(self.as_str()) || find_path_placeholder(value).is_some()
            })
    }

    /// Returns a path placeholder in `text`, a task or an argument of `--exec`, where it is literal text.
    pub fn find_unreplaced(&self, text: &str) -> Option<&'static str> {
        if self.is_default() { find_path_placeholder(text) } else { None }
    }

    /// Rejects a placeholder in shell code, and an unknown one. With `-I`, other text in braces is literal.
    pub fn check_options(&self, options: &LaunchOptions) -> Result<(), PlaceholderError> {
        for (option_name, script) in [
            ("gate", &options.gate),
            ("setup", &options.setup),
            ("on-start", &options.on_start),
            ("on-end", &options.on_end),
            ("on-ask", &options.on_ask),
        ] {
            if let Some(placeholder) =
                script.as_ref().and_then(|script| self.find_in_script(script))
            {
                let placeholder = placeholder.to_owned();
                return Err(PlaceholderError::InShellCode { placeholder, option_name });
            }
        }

        if !self.is_default() {
            return Ok(());
        }
        let mut values = options.protect_path.clone();
        edit_item_options(&mut options.clone(), |value| values.push(value.clone()));
        for value in values {
            if let Some(placeholder) = find_unknown_placeholder(&value) {
                return Err(PlaceholderError::Unknown { placeholder, value });
            }
        }
        Ok(())
    }

    fn is_default(&self) -> bool {
        self.as_str() == DEFAULT_PLACEHOLDER
    }

    /// Makes one pass, so that `item` is never searched for placeholders itself.
    fn substitute_value(&self, value: &str, item: &str) -> String {
        let mut substituted = String::new();
        let mut remainder = value;
        while let Some(character) = remainder.chars().next() {
            if let Some(suffix) = remainder.strip_prefix(self.as_str()) {
                substituted += item;
                remainder = suffix;
            } else if let Some(placeholder) =
                PATH_PLACEHOLDERS.iter().find(|placeholder| remainder.starts_with(placeholder.text))
            {
                substituted += (placeholder.extract_part)(item);
                remainder = &remainder[placeholder.text.len()..];
            } else {
                substituted.push(character);
                remainder = &remainder[character.len_utf8()..];
            }
        }
        substituted
    }

    fn find_in_script(&self, script: &str) -> Option<&str> {
        if !self.is_default() {
            return script.contains(self.as_str()).then_some(self.as_str());
        }
        let path_placeholders = PATH_PLACEHOLDERS.map(|placeholder| placeholder.text);
        [DEFAULT_PLACEHOLDER].into_iter().chain(path_placeholders).find(|&placeholder| {
            script
                .split(COMMAND_SEPARATORS)
                .filter_map(|command| command.split_once(placeholder))
                .any(|(command_prefix, _)| !replaces_braces(command_prefix))
        })
    }
}

/// Calls `edit_value` with each value in which every placeholder is replaced, except the globs.
fn edit_item_options(options: &mut LaunchOptions, mut edit_value: impl FnMut(&mut String)) {
    let LaunchOptions {
        model, name, output, depfile, key, input, tag, worktree_cache, cwd, ..
    } = options;
    let optional_values = [model, name, output, depfile, key].into_iter().flatten();
    for value in optional_values.chain(input).chain(tag).chain(worktree_cache) {
        edit_value(value);
    }
    if let Some(directory) = cwd
        && let Some(mut value) = directory.to_str().map(String::from)
    {
        edit_value(&mut value);
        *directory = PathBuf::from(value);
    }
}

fn find_path_placeholder(value: &str) -> Option<&'static str> {
    PATH_PLACEHOLDERS.iter().map(|placeholder| placeholder.text).find(|text| value.contains(text))
}

/// A name in braces, as in `{{project}}/README.md`, is not a placeholder.
fn find_unknown_placeholder(value: &str) -> Option<String> {
    for segment in value.split('{').skip(1) {
        let Some((content, _)) = segment.split_once('}') else { continue };
        let placeholder = format!("{{{content}}}");
        let has_placeholder_syntax = content.starts_with('=')
            || content.chars().all(|character| MODIFIER_CHARACTERS.contains(character));
        if has_placeholder_syntax
            && !content.is_empty()
            && find_path_placeholder(&placeholder).is_none()
        {
            return Some(placeholder);
        }
    }
    None
}

/// As in fd, the leading dot of a file name does not start an extension.
fn strip_extension(item: &str) -> &str {
    match Path::new(item).extension() {
        Some(_) => item.rsplit_once('.').map_or(item, |(stem, _)| stem),
        None => item,
    }
}

fn get_file_name(item: &str) -> &str {
    Path::new(item).file_name().and_then(|name| name.to_str()).unwrap_or(item)
}

fn get_directory(item: &str) -> &str {
    match Path::new(item).parent().and_then(Path::to_str) {
        Some("") => ".",
        Some(directory) => directory,
        None => item,
    }
}

/// Returns whether a command that starts with `command_prefix` replaces placeholders itself, as `find -exec` does.
fn replaces_braces(command_prefix: &str) -> bool {
    let words: Vec<&str> = command_prefix.split_whitespace().collect();
    let has_find_action = words.iter().any(|word| FIND_ACTIONS.contains(word));
    let declares_xargs_placeholder = words.iter().any(|word| word.ends_with("xargs"))
        && words.iter().any(|word| word.starts_with('-') && word.contains('I'));
    let is_placeholder_program =
        words.first().is_some_and(|word| PLACEHOLDER_PROGRAMS.contains(word));
    has_find_action || declares_xargs_placeholder || is_placeholder_program
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_count_as_placeholder_unless_command_replaces_them() {
        let placeholder = ItemPlaceholder::from_argument(None);
        for script in [
            "! grep -q TODO {}",
            "find {} -exec true {} +",
            "find . -exec true {} + && test -f '{}'",
            "ls | xargs grep TODO {}",
            "test -s {.}.md",
        ] {
            assert!(placeholder.find_in_script(script).is_some(), "{script}");
        }
        for script in [
            "test -f \"${SA_ITEM}\"",
            r"find . -exec cat {} \; -execdir rm {} \;",
            "ls | xargs -I{} cp {} /tmp",
            "fd -e c -x cc {} -o {.}",
            "find . -print0 | xargs -0I '{}' cat '{}'",
        ] {
            assert_eq!(placeholder.find_in_script(script), None, "{script}");
        }
    }

    #[test]
    fn path_placeholders_select_parts_of_item() {
        let placeholder = ItemPlaceholder::from_argument(None);
        for (item, expected) in [
            ("src/a.tar.gz", "src/a.tar a.tar.gz src a.tar"),
            ("./a.rs", "./a a.rs . a"),
            ("v1.2/README", "v1.2/README README v1.2 README"),
            (".bashrc", ".bashrc .bashrc . .bashrc"),
            ("/a", "/a a / a"),
            ("a/b/", "a/b/ b a b"),
            ("{/}.é", "{/} }.é { }"),
        ] {
            assert_eq!(placeholder.substitute_value("{.} {/} {//} {/.}", item), expected);
        }
    }
}
