//! The programs whose agent files give a key, a tool or a model another meaning than sa's own files do.

use std::path::Path;

use super::definition::PromptMode;
use crate::frontmatter::field::Field;
use crate::frontmatter::key::FieldKey;
use crate::frontmatter::value::{parse_keyword, parse_list};

const COPILOT_STEM_SUFFIXES: [&str; 2] = [".agent", ".chatmode"];
/// The directory above `agents` or `agent`, in a project or for the user.
const DIALECTS_BY_DIRECTORY: [(&str, Dialect); 5] = [
    (".github", Dialect::Copilot),
    (".copilot", Dialect::Copilot),
    (".gemini", Dialect::Gemini),
    (".opencode", Dialect::OpenCode),
    ("opencode", Dialect::OpenCode),
];
const OPENCODE_MODES: [&str; 3] = ["primary", "subagent", "all"];
/// The tools that identify a file of Gemini CLI in any directory.
const GEMINI_IDENTIFYING_TOOLS: [&str; 4] =
    ["read_file", "list_directory", "grep_search", "run_shell_command"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    /// sa, Claude Code and pi's extensions.
    #[default]
    Standard,
    Copilot,
    Codex,
    Gemini,
    OpenCode,
}

impl Dialect {
    /// Determines the dialect of a Markdown file from its name, else its directory, else its `fields`.
    pub fn from_markdown_file(fields: &[Field], path: Option<&Path>) -> Self {
        if let Some(dialect) = path.and_then(Self::from_path) {
            return dialect;
        }
        // An extension can register a tool of any name.
        if fields.iter().any(|field| field.key == Some(FieldKey::Extensions)) {
            return Self::Standard;
        }
        fields.iter().find_map(Self::from_field).unwrap_or_default()
    }

    pub fn from_path(path: &Path) -> Option<Self> {
        let stem = path.file_stem()?.to_string_lossy();
        if strip_copilot_suffix(&stem) != stem {
            return Some(Self::Copilot);
        }

        let agent_directory = path
            .ancestors()
            .find(|directory| directory.ends_with("agents") || directory.ends_with("agent"))?;
        let program_directory = agent_directory.parent()?;
        let mut dialects = DIALECTS_BY_DIRECTORY.into_iter();
        dialects.find(|(name, _)| program_directory.ends_with(name)).map(|(_, dialect)| dialect)
    }

    fn from_field(field: &Field) -> Option<Self> {
        if field.name == "mode" {
            let mode = parse_keyword(&field.parse_value()).ok()?;
            return OPENCODE_MODES.contains(&mode.as_str()).then_some(Self::OpenCode);
        }
        if field.key == Some(FieldKey::Tools) {
            let tools = parse_list(&field.parse_value()).ok()?;
            let has_gemini_tool =
                tools.iter().any(|tool| GEMINI_IDENTIFYING_TOOLS.contains(&tool.as_str()));
            return has_gemini_tool.then_some(Self::Gemini);
        }
        None
    }

    /// Returns the meaning of `field`, which is `None` for an unknown key.
    pub fn find_key(self, field: &Field) -> Option<FieldKey> {
        match (self, field.name) {
            (Self::Copilot, "agents") => Some(FieldKey::Subagents),
            _ => field.key,
        }
    }

    pub fn get_prompt_mode(self) -> PromptMode {
        match self {
            Self::Copilot | Self::Codex => PromptMode::Append,
            Self::Standard | Self::Gemini | Self::OpenCode => PromptMode::Replace,
        }
    }

    /// Returns the id for `model`, or `None` if it leaves the choice to the program.
    pub fn to_model_id(self, model: &str) -> Option<String> {
        if ["", "auto", "inherit"].iter().any(|name| name.eq_ignore_ascii_case(model)) {
            return None;
        }
        if self != Self::Copilot || model.contains('/') {
            return Some(model.to_owned());
        }

        // Copilot uses display names, such as `Claude Sonnet 4.5 (copilot)`.
        let name = model.split('(').next().unwrap_or_default().to_lowercase();
        let mut id = Vec::from_iter(name.split_whitespace()).join("-");
        if id.starts_with("claude") {
            id = id.replace('.', "-");
        }
        Self::Standard.to_model_id(&id)
    }
}

/// Returns `review` for the file stem `review.agent`.
pub fn strip_copilot_suffix(stem: &str) -> &str {
    COPILOT_STEM_SUFFIXES.iter().find_map(|suffix| stem.strip_suffix(suffix)).unwrap_or(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dialect_comes_from_suffix_or_nearest_agent_directory() {
        for (path, expected) in [
            ("/p/docs/a.agent.md", Some(Dialect::Copilot)),
            ("/p/.github/agents/team/a.md", Some(Dialect::Copilot)),
            ("/home/.config/opencode/agent/a.md", Some(Dialect::OpenCode)),
            ("/src/opencode/.claude/agents/a.md", None),
            ("/p/.github/a.md", None),
        ] {
            assert_eq!(Dialect::from_path(Path::new(path)), expected, "{path}");
        }
    }

    #[test]
    fn copilot_display_name_becomes_model_id() {
        for (name, expected) in [
            ("Claude Sonnet 4.5 (copilot)", Some("claude-sonnet-4-5")),
            ("GPT-5.4 mini (Preview) (copilot)", Some("gpt-5.4-mini")),
            ("openrouter/Vendor/Model", Some("openrouter/Vendor/Model")),
            ("Auto (copilot)", None),
        ] {
            assert_eq!(Dialect::Copilot.to_model_id(name).as_deref(), expected);
        }
    }
}
