//! Parses the text of an agent file: its frontmatter, field by field, and its prompt.

use std::path::Path;

use super::builder::DefinitionBuilder;
use super::codex::parse_codex_text;
use super::definition::AgentDefinition;
use super::dialect::Dialect;
use super::error::DefinitionError;
use super::format::{detect_config_format, is_codex_agent};
use super::identity::AgentIdentity;
use crate::frontmatter::field::Field;
use crate::frontmatter::misplaced::find_misplaced_frontmatter;
use crate::frontmatter::scanner::{Frontmatter, scan_frontmatter};

const MAX_FIELD_COUNT: usize = 1000;

/// Parses `text`, the content of the file at `path`. `path` is `None` for a built-in agent.
pub fn parse_agent_text(
    text: &str,
    path: Option<&Path>,
    working_directory: &Path,
) -> Result<AgentDefinition, DefinitionError> {
    if text.trim().is_empty() {
        return Err(DefinitionError::Empty);
    }

    if is_codex_agent(text, path) {
        return parse_codex_text(text, path, working_directory);
    }

    let Frontmatter { fields, body } = match scan_frontmatter(text) {
        Some(frontmatter) => frontmatter,
        None if let Some(format) = detect_config_format(text, path) => {
            return Err(DefinitionError::UnsupportedFormat { format });
        }
        None => {
            reject_misplaced_frontmatter(text, path)?;
            Frontmatter { fields: Vec::new(), body: Ok(text) }
        }
    };
    let body = body?;
    if fields.len() > MAX_FIELD_COUNT {
        return Err(DefinitionError::TooManyFields { max_count: MAX_FIELD_COUNT });
    }

    let identity = AgentIdentity::from_fields(&fields, path);
    let dialect = Dialect::from_markdown_file(&fields, path);
    let mut builder = DefinitionBuilder::new(identity, path, body, dialect);
    for field in &fields {
        builder.apply_field(field).map_err(|cause| DefinitionError::InvalidField {
            line_number: field.line_number,
            key: field.name.to_owned(),
            cause,
        })?;
    }
    builder.build_definition(working_directory)
}

/// Misplaced frontmatter would become part of the prompt, and its settings would be lost. If it has
/// a restriction, it is rejected even if it is probably an example.
fn reject_misplaced_frontmatter(text: &str, path: Option<&Path>) -> Result<(), DefinitionError> {
    for misplaced in find_misplaced_frontmatter(text) {
        if misplaced.frontmatter.fields.iter().any(Field::is_restriction)
            || AgentIdentity::from_misplaced_frontmatter(&misplaced, path).is_some()
        {
            return Err(DefinitionError::MisplacedFrontmatter {
                line_number: misplaced.line_number,
            });
        }
    }
    Ok(())
}
