//! Determines the name and aliases of an agent file without validating it.
//!
//! An invalid file must still occupy its name, so that the agent it overrides never runs instead.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::dialect::{Dialect, strip_copilot_suffix};
use crate::discovery::is_toml_path;
use crate::frontmatter::field::Field;
use crate::frontmatter::key::FieldKey;
use crate::frontmatter::misplaced::{MisplacedFrontmatter, find_misplaced_frontmatter};
use crate::frontmatter::scanner::scan_frontmatter;
use crate::frontmatter::value::{parse_line, parse_list};
use crate::text_file::{MAX_CONFIG_BYTES, read_file, read_text_file};

/// Most frontmatter ends within this many bytes.
const PREFIX_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct AgentIdentity {
    pub name: String,
    pub aliases: Vec<String>,
    /// Whether text precedes the frontmatter. Users also do that to disable a file.
    pub has_misplaced_frontmatter: bool,
}

/// Returns the name of the agent in `path`, valid or not. `None` for another file, such as a README.
pub fn read_agent_name(path: &Path) -> Option<String> {
    Some(AgentIdentity::from_file(path)?.name)
}

impl AgentIdentity {
    /// Returns `None` if `path` is not an agent file.
    pub fn from_file(path: &Path) -> Option<Self> {
        if is_toml_path(path) {
            let text = read_text_file(path, MAX_CONFIG_BYTES).unwrap_or_default();
            return Some(Self::from_codex_text(&text, Some(path)));
        }

        // Every launch by name calls this for every file, so try a single small read first.
        let mut prefix = [0; PREFIX_BYTES];
        let length = File::open(path).and_then(|mut file| file.read(&mut prefix)).unwrap_or(0);
        if let Ok(prefix) = str::from_utf8(&prefix[..length])
            && let Some(frontmatter) = scan_frontmatter(prefix)
            // Without a body, the closing delimiter may be only the start of a longer line.
            && frontmatter.body.is_ok_and(|body| !body.is_empty())
        {
            return Self::from_agent_fields(&frontmatter.fields, Some(path));
        }

        let Ok(bytes) = read_file(path, MAX_CONFIG_BYTES) else {
            return Self::from_unreadable_file(path);
        };
        match str::from_utf8(&bytes) {
            Ok(text) => Self::from_text(text, Some(path)),
            Err(_) => Self::from_text(&String::from_utf8_lossy(&bytes), Some(path))
                .or_else(|| Self::from_unreadable_file(path)),
        }
    }

    /// Returns `None` if `text` is not an agent file.
    pub fn from_text(text: &str, path: Option<&Path>) -> Option<Self> {
        if let Some(frontmatter) = scan_frontmatter(text) {
            return Self::from_agent_fields(&frontmatter.fields, path);
        }
        find_misplaced_frontmatter(text)
            .iter()
            .find_map(|misplaced| Self::from_misplaced_frontmatter(misplaced, path))
    }

    /// The stem of `path` is an alias, or the name if the file has none.
    pub fn from_codex_text(text: &str, path: Option<&Path>) -> Self {
        // An invalid file keeps the name that precedes its error.
        let (table, _errors) = toml::de::DeTable::parse_recoverable(text);
        let name = table.get_ref().get("name").and_then(|value| value.get_ref().as_str());
        let stem = get_file_stem(path);
        match name.map(str::trim) {
            Some(name) if !name.is_empty() => Self::from_names(name.to_owned(), stem),
            _ => Self::from_names(stem.clone(), stem),
        }
    }

    fn from_names(name: String, alias: String) -> Self {
        let aliases = if alias.eq_ignore_ascii_case(&name) { Vec::new() } else { vec![alias] };
        Self { name, aliases, has_misplaced_frontmatter: false }
    }

    /// Returns `None` if `misplaced` is an example, or text between two horizontal rules.
    pub fn from_misplaced_frontmatter(
        misplaced: &MisplacedFrontmatter,
        path: Option<&Path>,
    ) -> Option<Self> {
        let fields = &misplaced.frontmatter.fields;
        let has_agent_key = fields
            .iter()
            .any(|field| field.key.is_some() && field.name.starts_with(char::is_lowercase));
        let file_stem = get_file_stem(path);
        if !has_agent_key || is_readme(&file_stem) {
            return None;
        }

        let identity = Self::from_fields(fields, path);
        if !misplaced.follows_only_headings && !identity.name.eq_ignore_ascii_case(&file_stem) {
            return None;
        }
        Some(Self { has_misplaced_frontmatter: true, ..identity })
    }

    /// The name defaults to the stem of `path`.
    pub fn from_fields(fields: &[Field], path: Option<&Path>) -> Self {
        let mut name =
            find_last_value(fields, FieldKey::Name).unwrap_or_else(|| get_file_stem(path));

        let mut aliases = Vec::new();
        // Copilot identifies an agent by its file name, and only displays `name`.
        if path.and_then(Dialect::from_path) == Some(Dialect::Copilot) {
            let identity = Self::from_names(get_file_stem(path), name);
            name = identity.name;
            aliases = identity.aliases;
        }
        for field in fields.iter().filter(|field| field.key == Some(FieldKey::Aliases)) {
            aliases.extend(parse_list(&field.parse_value()).unwrap_or_default());
        }

        if let Some(package) = find_last_value(fields, FieldKey::Package) {
            aliases.push(name.clone());
            name = format!("{package}.{name}");
        }
        Self { name, aliases, has_misplaced_frontmatter: false }
    }

    /// Returns `None` for a README, and for other Markdown, whose frontmatter has no agent key.
    fn from_agent_fields(fields: &[Field], path: Option<&Path>) -> Option<Self> {
        if !fields.is_empty() && fields.iter().all(|field| field.key.is_none()) {
            return None;
        }
        let identity = Self::from_fields(fields, path);
        (!is_readme(&identity.name)).then_some(identity)
    }

    fn from_unreadable_file(path: &Path) -> Option<Self> {
        Self::from_agent_fields(&[], Some(path))
    }
}

/// Returns the non-empty value of the last field with `key`. Its first line is tried first, so that
/// malformed continuation lines do not change the name.
fn find_last_value(fields: &[Field], key: FieldKey) -> Option<String> {
    let field = fields.iter().rfind(|field| field.key == Some(key))?;
    let first_line_field = Field { raw_value: field.raw_value.lines().next()?, ..*field };

    for candidate in [&first_line_field, field] {
        if let Ok(text) = parse_line(&candidate.parse_value())
            && !text.is_empty()
        {
            return Some(text);
        }
    }
    None
}

fn get_file_stem(path: Option<&Path>) -> String {
    let stem = path.and_then(Path::file_stem).unwrap_or_default().to_string_lossy();
    strip_copilot_suffix(&stem).to_owned()
}

fn is_readme(name: &str) -> bool {
    name.eq_ignore_ascii_case("readme")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_text_names_only_agent_files() {
        for (text, expected) in [
            ("---\nname: lint\npackage: acme\n---\n", Some("acme.lint")),
            ("---\nname: lint\nunterminated text\n", Some("lint")),
            ("---\ntools: ls\n---\n", Some("stem")),
            ("# Title\n---\nname: lint\n---\n", Some("lint")),
            ("For example:\n---\nname: lint\n---\n", None),
            ("---\ntitle: Notes\n---\n", None),
        ] {
            let identity = AgentIdentity::from_text(text, Some(Path::new("stem.md")));
            assert_eq!(identity.map(|identity| identity.name).as_deref(), expected, "{text:?}");
        }
    }
}
