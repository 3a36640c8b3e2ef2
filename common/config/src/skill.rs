//! Finds installed skills and reads their metadata.

use std::path::{Path, PathBuf};

use crate::discovery::{
    Scope, SearchDirectory, get_companion_path, list_project_directories,
    list_project_root_candidates, list_user_directories,
};
use crate::frontmatter::key::FieldKey;
use crate::frontmatter::scanner::scan_frontmatter;

pub(crate) const SKILL_FILE_NAME: &str = "SKILL.md";

/// Lists the skill directories of `working_directory`, its ancestors and the user, lowest precedence first. The
/// project's come first, because they are not trusted.
pub fn list_skill_directories(working_directory: &Path) -> Vec<SearchDirectory> {
    let to_skill_directory = |agent_directory: PathBuf, scope| SearchDirectory {
        path: get_companion_path(&agent_directory, "skills"),
        scope,
    };

    let mut directories = Vec::new();
    for root in list_project_root_candidates(working_directory).iter().rev() {
        for agent_directory in list_project_directories(root) {
            directories.push(to_skill_directory(agent_directory, Scope::Project));
        }
    }
    for agent_directory in list_user_directories() {
        directories.push(to_skill_directory(agent_directory, Scope::User));
    }
    directories
}

/// Returns the file of each skill at `path`: a file, a skill's directory, or a directory of skills.
pub fn find_skill_files(path: &Path) -> Vec<PathBuf> {
    for file in [path.to_owned(), path.join(SKILL_FILE_NAME)] {
        if file.is_file() {
            return vec![file];
        }
    }
    list_nested_skill_files(path)
}

/// Lists the files that match `directory/*/SKILL.md`, sorted by path.
fn list_nested_skill_files(directory: &Path) -> Vec<PathBuf> {
    let Ok(entries) = directory.read_dir() else { return Vec::new() };

    let mut files = Vec::new();
    for entry in entries.flatten() {
        let file = entry.path().join(SKILL_FILE_NAME);
        if file.is_file() {
            files.push(file);
        }
    }
    files.sort_unstable();
    files
}

/// The frontmatter of a skill's file, which has the same syntax as that of an agent file.
#[derive(Default)]
pub struct SkillMetadata {
    pub name: Option<String>,
    pub description: Option<String>,
    /// Whether only a user may invoke the skill, so that it is not offered to a model.
    pub is_manual: bool,
}

impl SkillMetadata {
    pub fn from_text(text: &str) -> Self {
        let mut metadata = Self::default();
        let Some(frontmatter) = scan_frontmatter(text) else { return metadata };

        for field in &frontmatter.fields {
            let parse_nonempty_text =
                || Some(field.parse_free_text()).filter(|text| !text.is_empty());
            match field.key {
                Some(FieldKey::Name) => metadata.name = parse_nonempty_text(),
                Some(FieldKey::Description) => metadata.description = parse_nonempty_text(),
                _ if field.name == "disable-model-invocation" => {
                    metadata.is_manual = field.parse_value() == true;
                }
                _ => {}
            }
        }
        metadata
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_treats_empty_field_as_absent() {
        let text = "---\nname:\ndescription: Use when: #1\ndisable-model-invocation: true\n---\n";
        let metadata = SkillMetadata::from_text(text);
        assert_eq!(metadata.name, None);
        assert_eq!(metadata.description.as_deref(), Some("Use when: #1"));
        assert!(metadata.is_manual);
    }
}
