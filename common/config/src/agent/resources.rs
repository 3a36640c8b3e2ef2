//! Resolves the skills and extensions that an agent file names to paths.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::builtin::BUILTIN_PREFIX;
use super::error::DefinitionError;
use crate::directories::{get_pi_agent_directory, resolve_path};
use crate::discovery::{find_project_root, get_companion_path};
use crate::frontmatter::value::{ValueError, parse_bool, parse_list};
use crate::skill::{SKILL_FILE_NAME, list_skill_directories};
use crate::tool_names::has_only_name_characters;

const EXTENSION_SUFFIXES: [&str; 3] = [".ts", ".js", ".mjs"];

/// Skill and extension names as the file spells them.
#[derive(Default)]
pub struct ResourceNames {
    /// With `None`, the runner discovers skills itself.
    pub skills: Option<Vec<String>>,
    pub skill_directories: Vec<String>,
    pub extensions: Vec<String>,
    pub excluded_extensions: Vec<String>,
    /// Disables all skills and extensions.
    pub is_isolated: bool,
}

impl ResourceNames {
    /// Applies a `skills` key. `true` changes nothing, and `false` is an empty list.
    pub fn add_skills(&mut self, value: &Value) -> Result<(), ValueError> {
        let names = match parse_bool(value) {
            Ok(true) => return Ok(()),
            Ok(false) => Vec::new(),
            Err(_) => parse_list(value)?,
        };
        self.skills.get_or_insert_default().extend(names);
        Ok(())
    }

    /// Resolves `skills` for a file in `file_directory`. A missing skill is omitted with a warning.
    pub fn resolve_skills(
        &self,
        file_directory: &Path,
        working_directory: &Path,
        warnings: &mut Vec<String>,
    ) -> Option<Vec<PathBuf>> {
        if self.is_isolated {
            return Some(Vec::new());
        }
        let names = self.skills.as_ref()?;
        let search_path = self.build_skill_search_path(file_directory, working_directory);

        let mut paths = Vec::new();
        for name in names {
            match find_skill(name, file_directory, &search_path) {
                Some(path) => paths.push(path),
                None => {
                    warnings.push(format!("skill `{name}` is omitted, because it is not installed"))
                }
            }
        }
        Some(paths)
    }

    /// Resolves `extensions` for a file in `file_directory`. A missing extension is an error,
    /// because it may enforce a restriction.
    pub fn resolve_extensions(
        &self,
        file_directory: &Path,
    ) -> Result<Vec<PathBuf>, DefinitionError> {
        let mut paths = Vec::new();
        if self.is_isolated {
            return Ok(paths);
        }

        for name in self.extensions.iter().filter(|name| !self.is_excluded(name)) {
            let Some(path) = find_extension(name, file_directory) else {
                return Err(DefinitionError::ExtensionNotFound {
                    name: name.clone(),
                    directory: file_directory.to_owned(),
                });
            };
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    /// Lists `skill_directories`, the file's own companion, the user's directories and last the
    /// project's, which are not trusted.
    fn build_skill_search_path(
        &self,
        file_directory: &Path,
        working_directory: &Path,
    ) -> Vec<PathBuf> {
        let mut search_path = Vec::new();
        for directory in &self.skill_directories {
            search_path.push(resolve_path(directory.as_ref(), file_directory));
        }
        search_path.extend(find_own_companion(file_directory, "skills"));

        for directory in list_skill_directories(working_directory).into_iter().rev() {
            search_path.push(directory.path);
        }
        search_path
    }

    fn is_excluded(&self, extension: &str) -> bool {
        let stem = Path::new(extension).file_stem().unwrap_or_default();
        self.excluded_extensions
            .iter()
            .any(|excluded| excluded == extension || stem.eq_ignore_ascii_case(excluded))
    }
}

/// Returns whether an item of `tools` is the path of an extension, which pi-subagents allows.
pub fn is_extension_path(tool: &str) -> bool {
    !tool.contains(['(', ':']) && EXTENSION_SUFFIXES.iter().any(|suffix| tool.ends_with(suffix))
}

/// Returns whether `extension` is not a path but the name of an extension in pi, such as `builtin:llama.cpp`.
pub fn is_builtin_extension(extension: &Path) -> bool {
    let name = extension.to_str().and_then(|text| text.strip_prefix(BUILTIN_PREFIX));
    name.is_some_and(|name| !name.is_empty() && has_only_name_characters(name, "._-"))
}

/// Returns the companion `name` of the agent directory that contains `file_directory`.
fn find_own_companion(file_directory: &Path, name: &str) -> Option<PathBuf> {
    let agent_directory = file_directory
        .ancestors()
        .find(|ancestor| ancestor.ends_with("agents") || ancestor.ends_with(".agents"))?;
    Some(get_companion_path(agent_directory, name))
}

fn find_skill(name: &str, file_directory: &Path, search_path: &[PathBuf]) -> Option<PathBuf> {
    if name.contains('/') {
        let path = resolve_path(name.as_ref(), file_directory);
        return path.exists().then_some(path);
    }

    let mut candidates = Vec::new();
    for directory in search_path {
        candidates.push(directory.join(name));
        candidates.push(directory.join(format!("{name}.md")));
        // A `skillPath` item may be the skill itself.
        if directory.ends_with(name) {
            candidates.push(directory.clone());
        }
    }
    candidates.into_iter().find(|path| path.is_file() || path.join(SKILL_FILE_NAME).is_file())
}

fn find_extension(name: &str, file_directory: &Path) -> Option<PathBuf> {
    if is_builtin_extension(name.as_ref()) {
        return Some(name.into());
    }

    let mut candidates = vec![resolve_path(name.as_ref(), file_directory)];

    if name.contains('/') {
        // pi-subagents resolves a path against the working directory. Only the root of the file's
        // own project is used here, so that a checkout cannot supply code to a user's agent.
        if let Some(project_root) = find_project_root(file_directory) {
            candidates.push(resolve_path(name.as_ref(), project_root));
        }
    } else {
        let own_directory = find_own_companion(file_directory, "extensions");
        let pi_directory = get_pi_agent_directory().map(|directory| directory.join("extensions"));
        for directory in own_directory.into_iter().chain(pi_directory) {
            candidates.push(directory.join(name));
            candidates
                .extend(EXTENSION_SUFFIXES.map(|suffix| directory.join(format!("{name}{suffix}"))));
        }
    }
    candidates.into_iter().find(|path| path.exists())
}
