//! Builds the part of the system prompt that a CLI cannot load safely: the project's instructions and the skills.

use std::fs;

use sa_config::project::{InstructionLoader, ProjectFileError, SkillCatalog, SkillScope};
use sa_config::skill::find_skill_files;
use sa_store::{AgentRequest, StoreError};

use crate::process::ProcessContext;

/// The source of the project's instructions, for a CLI that can load those files but follows any symlink.
pub enum InstructionSource {
    Cli,
    /// The CLI must load none. These sections, if any, go into the appended prompt.
    Sections(Vec<String>),
}

impl InstructionSource {
    pub fn from_context(context: &ProcessContext) -> Self {
        if !context.agent.project_context {
            return Self::Sections(Vec::new());
        }
        let loaded = InstructionLoader::new(context.working_directory).load_for_working_directory();
        if loaded.errors.iter().any(ProjectFileError::is_outside_project) {
            return Self::Sections(loaded.sections);
        }
        Self::Cli
    }
}

/// Loads the installed skills that the agent is offered. It gets none if it names its own or cannot read files.
pub fn load_offered_skills(context: &ProcessContext) -> SkillCatalog {
    let scope = if context.agent.skills.is_some() || !context.get_granted_tools().has_tool("read") {
        SkillScope::None
    } else if context.agent.project_context {
        SkillScope::UserAndProject
    } else {
        SkillScope::User
    };
    SkillCatalog::load_installed(context.working_directory, scope)
}

/// Returns the full text of each skill that `agent` names, for the CLIs that have no flag to load one.
pub fn read_named_skills(agent: &AgentRequest) -> sa_store::Result<Vec<String>> {
    let mut sections = Vec::new();
    for skill_path in agent.skills.iter().flatten() {
        let mut paths = find_skill_files(skill_path);
        if paths.is_empty() {
            // The skill was deleted after the launch. Reading its path reports that as an error.
            paths.push(skill_path.clone());
        }
        for path in paths {
            let content = match fs::read(&path) {
                Ok(content) => String::from_utf8_lossy_owned(content),
                Err(source) => return Err(StoreError::Io { operation: "read", path, source }),
            };
            sections.push(format!("A skill, from {}:\n\n{content}", path.display()));
        }
    }
    Ok(sections)
}
