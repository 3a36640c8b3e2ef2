//! Rejects the extensions and skills that a runner cannot load.

use std::path::PathBuf;

use sa_config::RunnerName;
use sa_config::skill::find_skill_files;
use sa_store::AgentRequest;

#[derive(Debug, thiserror::Error)]
pub enum ValidationError {
    #[error("the pi extension {} does not exist", path.display())]
    MissingExtension { path: PathBuf },
    #[error("the {runner} runner cannot load pi extensions; use --runner pi")]
    ExtensionsUnsupported { runner: RunnerName },
    #[error(
        "the {runner} runner finds no skill in {}; name a SKILL.md or its directory",
        path.display()
    )]
    SkillNotFound { runner: RunnerName, path: PathBuf },
}

/// Rejects what only pi can load: extensions, and skills that are nested deeper in a skill directory.
pub(crate) fn reject_pi_features(
    runner: RunnerName,
    agent: &AgentRequest,
) -> Result<(), ValidationError> {
    if !agent.extensions.is_empty() {
        return Err(ValidationError::ExtensionsUnsupported { runner });
    }
    for path in agent.skills.iter().flatten() {
        if find_skill_files(path).is_empty() {
            return Err(ValidationError::SkillNotFound { runner, path: path.clone() });
        }
    }
    Ok(())
}
