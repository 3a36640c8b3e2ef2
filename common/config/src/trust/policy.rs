//! The rule for which settings of a project's agent file need trust.

use std::fmt;
use std::path::{Path, PathBuf};

use sa_model::pacing::retry::DEFAULT_RETRY_MAX_TIME;

use crate::agent::builtin::BUILTIN_PREFIX;
use crate::agent::definition::{AgentDefinition, AgentRunner, DEFAULT_AGENT_TIMEOUT};
use crate::discovery::{build_walk, find_project_root, get_companion_path, list_user_directories};
use crate::tool_names::{READ_TOOLS, strip_scope};

/// The depth of the files of a skill, if the agent names a directory of skills.
const MAX_SKILL_FILE_DEPTH: usize = 2;

/// Why an agent file needs trust. Displays as a predicate of the agent, such as `uses bash`.
#[derive(Clone, Debug, PartialEq)]
pub enum TrustReason {
    OverridesBuiltinAgent {
        name: String,
    },
    OverridesUserAgent {
        name: String,
    },
    ExternalCommand {
        command: String,
    },
    ExternalJob {
        provider: String,
    },
    /// `tools` are the listed tools that are not in `READ_TOOLS`.
    PrivilegedTools {
        tools: Vec<String>,
    },
    Extensions,
    SkillOutsideProject,
    Launcher,
    OutputFile,
    WorktreeCache,
    LongerTimeout,
}

impl fmt::Display for TrustReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OverridesBuiltinAgent { name } => {
                write!(formatter, "replaces {BUILTIN_PREFIX}{name}")
            }
            Self::OverridesUserAgent { name } => write!(formatter, "replaces your own `{name}`"),
            Self::ExternalCommand { command } => write!(formatter, "runs `{command}`"),
            Self::ExternalJob { provider } => write!(formatter, "submits jobs to `{provider}`"),
            Self::PrivilegedTools { tools } => write!(formatter, "uses {}", tools.join(", ")),
            Self::Extensions => formatter.write_str("loads extensions"),
            Self::SkillOutsideProject => {
                formatter.write_str("loads a skill from outside its project")
            }
            Self::Launcher => formatter.write_str("uses a launcher"),
            Self::OutputFile => formatter.write_str("writes an output file"),
            Self::WorktreeCache => formatter.write_str("passes a directory from run to run"),
            Self::LongerTimeout => formatter.write_str("raises the time limit"),
        }
    }
}

/// Returns the first setting that makes `agent` more than a read-only agent with the default limits.
pub fn find_trust_reason(agent: &AgentDefinition) -> Option<TrustReason> {
    // No `..`, so that a new field does not compile until it is checked or listed as safe.
    let AgentDefinition {
        runner,
        tools,
        extensions,
        skills,
        path,
        launcher,
        output_path,
        cache_directories,
        timeout,
        retry_max_time,
        // The catalog checks whether these override another agent.
        name: _,
        aliases: _,
        // These only affect what is sent to a model that the user has configured.
        prompt: _,
        prompt_mode: _,
        project_context: _,
        default_context: _,
        model: _,
        fallback_models: _,
        preferred_models: _,
        thinking: _,
        schema: _,
        // These grant no access that a launch without the file would lack.
        denied_tools: _,
        required_tools: _,
        max_turns: _,
        max_depth: _,
        isolation: _,
        protected_paths: _,
        requires_changes: _,
        requires_sandbox: _,
        is_manual: _,
        // These are only displayed.
        description: _,
        warnings: _,
        ignored_keys: _,
    } = agent;

    match runner {
        Some(AgentRunner::ExternalCli { command, args: _ }) => {
            return Some(TrustReason::ExternalCommand { command: command.clone() });
        }
        Some(AgentRunner::ExternalJob { provider, options: _ }) => {
            return Some(TrustReason::ExternalJob { provider: provider.clone() });
        }
        Some(AgentRunner::Named(_)) | None => {}
    }

    let mut privileged_tools = tools.clone().unwrap_or_default();
    privileged_tools.retain(|tool| !READ_TOOLS.contains(&strip_scope(tool)));
    if !privileged_tools.is_empty() {
        return Some(TrustReason::PrivilegedTools { tools: privileged_tools });
    }
    if !extensions.is_empty() {
        return Some(TrustReason::Extensions);
    }
    if has_skill_outside_project(skills.as_deref().unwrap_or_default(), path.as_deref()) {
        return Some(TrustReason::SkillOutsideProject);
    }
    if launcher.is_some() {
        return Some(TrustReason::Launcher);
    }
    if output_path.is_some() {
        return Some(TrustReason::OutputFile);
    }
    if !cache_directories.is_empty() {
        return Some(TrustReason::WorktreeCache);
    }
    // The timeout pauses during a retry wait.
    if timeout.is_some_and(|timeout| timeout.is_zero() || timeout > DEFAULT_AGENT_TIMEOUT)
        || retry_max_time.is_some_and(|time| time > DEFAULT_RETRY_MAX_TIME)
    {
        return Some(TrustReason::LongerTimeout);
    }
    None
}

/// Returns whether one of `skills` is outside the project of `agent_path` and was not installed by
/// the user. Any file can be named as a skill, and its content is then sent to the model.
fn has_skill_outside_project(skills: &[PathBuf], agent_path: Option<&Path>) -> bool {
    if skills.is_empty() {
        return false;
    }
    let Some(Ok(project_root)) = agent_path.and_then(find_project_root).map(Path::canonicalize)
    else {
        return true;
    };

    skills.iter().any(|skill| !is_user_skill(skill) && resolves_outside(skill, &project_root))
}

fn is_user_skill(skill: &Path) -> bool {
    list_user_directories().iter().any(|agent_directory| {
        skill.parent() == Some(&get_companion_path(agent_directory, "skills"))
    })
}

/// Returns whether `skill` or a file in it is outside `project_root` once symlinks are resolved.
fn resolves_outside(skill: &Path, project_root: &Path) -> bool {
    for entry in build_walk(skill).max_depth(MAX_SKILL_FILE_DEPTH).into_iter().flatten() {
        if entry.path().canonicalize().is_ok_and(|path| !path.starts_with(project_root)) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_tools_outside_read_tools_need_trust() {
        let tools = ["Read(src/**)", "web_fetch", "ls"].map(String::from).to_vec();
        let agent = AgentDefinition { tools: Some(tools), ..AgentDefinition::default() };
        let expected = TrustReason::PrivilegedTools { tools: vec!["web_fetch".to_owned()] };
        assert_eq!(find_trust_reason(&agent), Some(expected));
    }

    #[test]
    fn timeout_needs_trust_when_unlimited_or_above_default() {
        for (minutes, expected) in [(0, true), (30, false), (31, true)] {
            let timeout = Some(Duration::from_mins(minutes));
            let agent = AgentDefinition { timeout, ..AgentDefinition::default() };
            assert_eq!(find_trust_reason(&agent).is_some(), expected, "{minutes} minutes");
        }
    }

    #[test]
    fn skill_needs_trust_when_agent_has_no_project() {
        let agent =
            AgentDefinition { skills: Some(vec!["skill".into()]), ..AgentDefinition::default() };
        assert_eq!(find_trust_reason(&agent), Some(TrustReason::SkillOutsideProject));
    }
}
