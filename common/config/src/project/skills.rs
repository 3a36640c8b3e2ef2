//! Loads skills: instruction files that the model reads when they are relevant to its task.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sa_os::checkout::find_checkout_root;
use sa_os::fs::canonicalize_or_keep;

use super::file::{
    MAX_FILE_BYTES, ProjectFileError, canonicalize_path, resolve_inside_project, to_prompt_path,
};
use crate::discovery::{Scope, SearchDirectory};
use crate::skill::{SKILL_FILE_NAME, SkillMetadata, find_skill_files, list_skill_directories};
use crate::text_file::read_text_file_lossy;

/// The number of directory levels that may group the skills of a skill directory.
const MAX_GROUP_DEPTH: usize = 4;
const MAX_DESCRIPTION_CHARS: usize = 1024;
const LIST_HEADER: &str = "# Skills\n\nWhen one of these fits the task, read its file first \
    and follow it. Paths in it start from its directory.\n";

pub struct Skill {
    pub name: String,
    pub text: String,
    /// The canonical path of the skill's file.
    pub path: PathBuf,
    /// What the model may read: the directory of a SKILL.md, or else only the file.
    pub readable_root: PathBuf,
    metadata: SkillMetadata,
}

/// The installed skills to load.
#[derive(Clone, Copy, PartialEq)]
pub enum SkillScope {
    None,
    User,
    Project,
    UserAndProject,
}

/// The skills that an agent is offered.
pub struct SkillCatalog {
    working_directory: PathBuf,
    skills_by_name: BTreeMap<String, Skill>,
    /// Why each of the other installed skills was skipped.
    pub errors: Vec<ProjectFileError>,
}

impl SkillCatalog {
    /// Loads the installed skills in `scope`. The user's take precedence over the project's.
    pub fn load_installed(working_directory: &Path, scope: SkillScope) -> Self {
        let mut catalog = Self {
            working_directory: canonicalize_or_keep(working_directory),
            skills_by_name: BTreeMap::new(),
            errors: Vec::new(),
        };
        for directory in list_skill_directories(working_directory) {
            if scope.includes_directory(&directory) && directory.path.is_dir() {
                let project_root = find_enclosing_project(&directory);
                catalog.load_directory(&directory.path, project_root, 0);
            }
        }
        catalog
    }

    /// Adds the skills at `path`, which the user or an agent file named. Fails if there is none.
    pub fn add_skills_at(&mut self, path: &Path) -> Result<(), ProjectFileError> {
        let skill_paths = find_skill_files(path);
        if skill_paths.is_empty() {
            return Err(ProjectFileError::SkillNotFound { path: path.to_owned() });
        }
        for skill_path in skill_paths {
            let skill = load_skill(canonicalize_path(&skill_path)?)?;
            self.skills_by_name.insert(skill.name.clone(), skill);
        }
        Ok(())
    }

    /// Returns the skills, sorted by name.
    pub fn iter_skills(&self) -> impl Iterator<Item = &Skill> {
        self.skills_by_name.values()
    }

    /// Returns the prompt section with the name, path and description of each skill, if there is one.
    pub fn format_list(&self) -> Option<String> {
        if self.skills_by_name.is_empty() {
            return None;
        }

        let directory = &self.working_directory;
        let project_root = find_checkout_root(directory).unwrap_or(directory);
        let mut list = LIST_HEADER.to_owned();
        for skill in self.iter_skills() {
            let path = to_prompt_path(&skill.path, directory, project_root);
            let description = skill.metadata.description.as_deref().unwrap_or_default();
            let description: String = description.chars().take(MAX_DESCRIPTION_CHARS).collect();
            list += &format!("\n- {} ({}): {description}", skill.name, path.display());
        }
        Some(list)
    }

    /// Loads the skill in `directory`, or else those below it. With a `project_root`, no symlink may leave it.
    fn load_directory(&mut self, directory: &Path, project_root: Option<&Path>, depth: usize) {
        let resolve_path = |path: &Path| match project_root {
            Some(project_root) => resolve_inside_project(path, project_root),
            None => canonicalize_path(path),
        };

        let skill_path = directory.join(SKILL_FILE_NAME);
        if depth > 0 && skill_path.is_file() {
            match resolve_path(&skill_path).and_then(load_skill) {
                Ok(skill) if skill.metadata.is_manual || skill.metadata.description.is_none() => {}
                Ok(skill) => {
                    self.skills_by_name.insert(skill.name.clone(), skill);
                }
                Err(error) => self.errors.push(error),
            }
            return;
        }

        if let Err(error) = resolve_path(directory) {
            return self.errors.push(error);
        }
        // Following links between groups could visit a directory an exponential number of times.
        let is_linked_group = depth > 1 && directory.is_symlink();
        if depth <= MAX_GROUP_DEPTH && !is_linked_group {
            for subdirectory in list_subdirectories(directory) {
                self.load_directory(&subdirectory, project_root, depth + 1);
            }
        }
    }
}

impl SkillScope {
    fn includes_directory(self, directory: &SearchDirectory) -> bool {
        match self {
            Self::None => false,
            Self::User => directory.scope == Scope::User,
            Self::Project => directory.scope == Scope::Project,
            Self::UserAndProject => true,
        }
    }
}

/// Returns the directory that the skills in `directory` must be inside, or `None` if they are the user's.
fn find_enclosing_project(directory: &SearchDirectory) -> Option<&Path> {
    if directory.scope == Scope::User {
        return None;
    }
    // A project's skill directory has the form `PACKAGE/.NAME/skills`.
    let package_directory = directory.path.ancestors().nth(2).unwrap_or(&directory.path);
    Some(find_checkout_root(package_directory).unwrap_or(package_directory))
}

fn list_subdirectories(directory: &Path) -> Vec<PathBuf> {
    let mut subdirectories = Vec::new();
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_excluded = name.as_encoded_bytes().starts_with(b".") || name == "node_modules";
        if !is_excluded && entry.path().is_dir() {
            subdirectories.push(entry.path());
        }
    }
    subdirectories.sort_unstable();
    subdirectories
}

fn load_skill(path: PathBuf) -> Result<Skill, ProjectFileError> {
    let text = read_text_file_lossy(&path, MAX_FILE_BYTES)?;
    let metadata = SkillMetadata::from_text(&text);

    let readable_root = match path.parent() {
        Some(directory) if path.ends_with(SKILL_FILE_NAME) => directory.to_owned(),
        _ => path.clone(),
    };
    let name = match &metadata.name {
        Some(name) => name.clone(),
        None => readable_root.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    };
    Ok(Skill { name, text, path, readable_root, metadata })
}
