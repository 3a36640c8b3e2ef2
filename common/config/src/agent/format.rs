//! Recognizes an agent definition that is not Markdown. As a prompt, it would lose its settings.

use std::path::Path;

use crate::discovery::is_toml_path;
use crate::text_file::{MAX_CONFIG_BYTES, read_text_file};

/// The key that every agent file of Codex has.
pub const CODEX_PROMPT_KEY: &str = "developer_instructions";

const FORMATS_BY_EXTENSION: [(&str, &str); 4] =
    [("json", "JSON"), ("jsonc", "JSON"), ("yaml", "YAML"), ("yml", "YAML")];
const TOML_FRONTMATTER_DELIMITER: &str = "+++";

/// Returns whether `text` must be parsed as an agent file of Codex.
pub fn is_codex_agent(text: &str, path: Option<&Path>) -> bool {
    // A pipe has no extension.
    path.is_some_and(is_toml_path)
        || (text.contains(CODEX_PROMPT_KEY)
            && text.parse::<toml::Table>().is_ok_and(|table| table.contains_key(CODEX_PROMPT_KEY)))
}

/// Returns whether `path` is a readable TOML file that is not meant as an agent, such as Cargo.toml.
pub fn is_other_toml_file(path: &Path) -> bool {
    is_toml_path(path)
        && read_text_file(path, MAX_CONFIG_BYTES).is_ok_and(|text| !text.contains(CODEX_PROMPT_KEY))
}

/// Returns the name of the configuration format of `text`, a file without frontmatter.
pub fn detect_config_format(text: &str, path: Option<&Path>) -> Option<&'static str> {
    let extension = path.and_then(Path::extension).unwrap_or_default();
    for (format_extension, format) in FORMATS_BY_EXTENSION {
        if extension.eq_ignore_ascii_case(format_extension) {
            return Some(format);
        }
    }

    if serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok() {
        return Some("JSON");
    }
    let has_toml_frontmatter = text.trim_start().lines().next() == Some(TOML_FRONTMATTER_DELIMITER);
    // Markdown that has only `# headings` and `[labels]` is also valid TOML.
    let is_toml =
        text.contains('=') && text.parse::<toml::Table>().is_ok_and(|table| !table.is_empty());
    (has_toml_frontmatter || is_toml).then_some("TOML")
}
