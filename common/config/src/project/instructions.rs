//! Loads a project's AGENTS.md and CLAUDE.md files, its rules, and the files that they import.

use std::collections::HashSet;
use std::mem;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobMatcher};
use sa_os::checkout::find_checkout_root;
use sa_os::fs::canonicalize_or_keep;
use serde_json::Value;
use walkdir::WalkDir;

use super::file::{MAX_FILE_BYTES, ProjectFileError, resolve_inside_project, to_prompt_path};
use super::imports::list_import_paths;
use crate::directories::resolve_path;
use crate::discovery::is_markdown_path;
use crate::frontmatter::scanner::scan_frontmatter;
use crate::text_file::read_text_file_lossy;

/// Replaces the other files of its directory.
const OVERRIDE_FILE_NAME: &str = "AGENTS.override.md";
const FILE_NAMES: [&str; 6] =
    ["AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD", ".claude/CLAUDE.md", "CLAUDE.local.md"];
const RULES_DIRECTORY: &str = ".claude/rules";
const MAX_IMPORT_DEPTH: usize = 5;

/// The result of one [`InstructionLoader::load_for_path`].
#[derive(Default)]
pub struct LoadedInstructions {
    /// The text of each file, under a heading with its path.
    pub sections: Vec<String>,
    /// Why each of the other files was skipped.
    pub errors: Vec<ProjectFileError>,
}

/// A rule that applies only to the files that match its `paths` key.
struct ScopedRule {
    path: PathBuf,
    /// The directory that `globs` are relative to.
    base_directory: PathBuf,
    globs: Vec<GlobMatcher>,
}

/// Returns each instruction file of a project once, when the agent first reaches a path that it applies to.
pub struct InstructionLoader {
    project_root: PathBuf,
    working_directory: PathBuf,
    visited_directories: HashSet<PathBuf>,
    /// CLAUDE.md is often a symlink to AGENTS.md, a copy of it, or an import of it.
    loaded_texts: HashSet<String>,
    pending_rules: Vec<ScopedRule>,
}

impl InstructionLoader {
    pub fn new(working_directory: &Path) -> Self {
        let working_directory = canonicalize_or_keep(working_directory);
        let project_root = find_checkout_root(&working_directory).unwrap_or(&working_directory);
        Self {
            project_root: project_root.to_owned(),
            working_directory,
            visited_directories: HashSet::new(),
            loaded_texts: HashSet::new(),
            pending_rules: Vec::new(),
        }
    }

    /// Loads the files of the directories from the project's root down to the working directory.
    pub fn load_for_working_directory(&mut self) -> LoadedInstructions {
        self.load_for_path(Path::new(""))
    }

    /// Loads the files that apply to `path` and were not loaded before. `path` may be relative to the working
    /// directory.
    pub fn load_for_path(&mut self, path: &Path) -> LoadedInstructions {
        let path = canonicalize_or_keep(&self.working_directory.join(path));
        let mut directories: Vec<&Path> = path
            .ancestors()
            .take_while(|ancestor| ancestor.starts_with(&self.project_root))
            .collect();
        directories.reverse();

        let mut loaded = LoadedInstructions::default();
        for directory in directories {
            if directory.is_dir() && self.visited_directories.insert(directory.to_owned()) {
                self.load_directory(directory, &mut loaded);
            }
        }
        for rule in mem::take(&mut self.pending_rules) {
            if rule.matches_path(&path) {
                self.load_file(&rule.path, 0, &mut loaded);
            } else {
                self.pending_rules.push(rule);
            }
        }
        loaded
    }

    fn load_directory(&mut self, directory: &Path, loaded: &mut LoadedInstructions) {
        let has_override = directory.join(OVERRIDE_FILE_NAME).is_file();
        let file_names = if has_override { &[OVERRIDE_FILE_NAME][..] } else { &FILE_NAMES };
        for file_name in file_names {
            self.load_file(&directory.join(file_name), 0, loaded);
        }

        for path in self.list_rule_files(directory) {
            let globs = self.read_file(&path).map_or_default(|text| parse_path_globs(&text));
            if globs.is_empty() {
                self.load_file(&path, 0, loaded);
            } else {
                self.pending_rules.push(ScopedRule {
                    path,
                    base_directory: directory.into(),
                    globs,
                });
            }
        }
    }

    fn list_rule_files(&self, directory: &Path) -> Vec<PathBuf> {
        let Ok(rules_directory) =
            resolve_inside_project(&directory.join(RULES_DIRECTORY), &self.project_root)
        else {
            return Vec::new();
        };
        let entries = WalkDir::new(rules_directory).max_open(1).into_iter().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.into_path()).collect();
        paths.retain(|path| is_markdown_path(path));
        paths.sort_unstable();
        paths
    }

    /// Adds the file at `path` and its imports to `loaded`. A missing file is no error: `@name` may be a mention.
    fn load_file(&mut self, path: &Path, import_depth: usize, loaded: &mut LoadedInstructions) {
        if !path.is_file() {
            return;
        }
        let text = match self.read_file(path) {
            Ok(text) => text,
            Err(error) => return loaded.errors.push(error),
        };
        if text.trim().is_empty() || !self.loaded_texts.insert(text.clone()) {
            return;
        }

        let prompt_path = to_prompt_path(path, &self.working_directory, &self.project_root);
        loaded.sections.push(format!(
            "# Instructions from {}\n\n{}",
            prompt_path.display(),
            text.trim()
        ));

        if import_depth < MAX_IMPORT_DEPTH
            && let Some(directory) = path.parent()
        {
            for import_path in list_import_paths(&text) {
                let import_path =
                    canonicalize_or_keep(&resolve_path(import_path.as_ref(), directory));
                self.load_file(&import_path, import_depth + 1, loaded);
            }
        }
    }

    fn read_file(&self, path: &Path) -> Result<String, ProjectFileError> {
        let canonical_path = resolve_inside_project(path, &self.project_root)?;
        if !canonical_path.is_file() {
            // Reading a FIFO would block.
            return Ok(String::new());
        }
        Ok(read_text_file_lossy(&canonical_path, MAX_FILE_BYTES)?)
    }
}

impl ScopedRule {
    fn matches_path(&self, path: &Path) -> bool {
        let Ok(relative_path) = path.strip_prefix(&self.base_directory) else { return false };
        // As in .gitignore, a glob that matches a directory applies to its files.
        let is_match = |path: &Path| self.globs.iter().any(|glob| glob.is_match(path));
        relative_path.ancestors().any(is_match)
    }
}

/// Returns the globs in the `paths` key of a rule. A rule without a valid glob applies to every file.
fn parse_path_globs(text: &str) -> Vec<GlobMatcher> {
    let Some(frontmatter) = scan_frontmatter(text) else { return Vec::new() };
    let Some(field) = frontmatter.fields.iter().find(|field| field.name == "paths") else {
        return Vec::new();
    };
    let patterns = match field.parse_value() {
        Value::Array(patterns) => patterns,
        pattern => vec![pattern],
    };

    let mut globs = Vec::new();
    for pattern in patterns.iter().filter_map(Value::as_str) {
        // The braces turn a comma-separated list into alternatives.
        let alternatives = pattern.replace(", ", ",");
        if let Ok(glob) = Glob::new(&format!("{{{}}}", alternatives.trim_end_matches('/'))) {
            globs.push(glob.compile_matcher());
        }
    }
    globs
}
