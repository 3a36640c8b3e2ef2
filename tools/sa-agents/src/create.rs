//! `sa-agents new` and `sa-agents eject`: write a new agent file.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sa_cli::output::Stdout;
use sa_cli::{Error, Exit, Result, print_diagnostic};
use sa_config::directories::get_user_agent_directory;
use sa_config::discovery::{
    PROJECT_AGENT_DIRECTORY, Scope, list_agent_directories, list_agent_files,
    list_project_root_candidates,
};
use sa_config::tool_names::{READ_TOOLS, WRITE_TOOLS};
use sa_config::trust::record_trust;
use sa_config::{BUILTIN_PREFIX, find_catalog_entry, get_builtin_text, read_agent_name};
use sa_os::checkout::is_checkout_root;

use crate::args::{DestinationArgs, EjectArgs, NewArgs};

const MAX_NAME_BYTES: usize = 64;
/// Discovery skips README.md and SKILL.md.
const RESERVED_NAMES: [&str; 2] = ["readme", "skill"];

#[derive(Debug, thiserror::Error)]
enum CreateError {
    #[error(
        "invalid agent name `{name}`; use up to {MAX_NAME_BYTES} letters, digits, `-` and `_`, other than README and SKILL"
    )]
    InvalidName { name: String },
    #[error("agent `{name}` is not built in; see `sa-agents list`")]
    NotBuiltin { name: String },
    #[error("{} already exists; edit it, or move it", path.display())]
    AlreadyExists { path: PathBuf },
    #[error("no home directory; set HOME or XDG_CONFIG_HOME")]
    NoHomeDirectory,
    #[error("the home directory cannot be a project; omit --project")]
    ProjectIsHome,
}

impl From<CreateError> for Error {
    fn from(error: CreateError) -> Self {
        Self::new_usage(error)
    }
}

pub fn create_from_template(args: &NewArgs, working_directory: &Path) -> Result<Exit> {
    if !is_valid_name(&args.name) {
        return Err(CreateError::InvalidName { name: args.name.clone() }.into());
    }

    let mut tools = READ_TOOLS.to_vec();
    if args.write {
        tools.extend(WRITE_TOOLS);
    }
    let text = render_template(&args.name, &tools.join(", "));
    create_agent_file(&args.name, &text, &args.destination, working_directory)
}

pub fn eject_builtin(args: &EjectArgs, working_directory: &Path) -> Result<Exit> {
    let name = args.agent.trim_prefix(BUILTIN_PREFIX);

    // The catalog resolves an alias and ignores letter case.
    if let Ok(entry) = find_catalog_entry(&format!("{BUILTIN_PREFIX}{name}"), working_directory)
        && let Some(text) = get_builtin_text(&entry.name)
    {
        return create_agent_file(&entry.name, text, &args.destination, working_directory);
    }
    Err(CreateError::NotBuiltin { name: name.to_owned() }.into())
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(|character| character.is_alphanumeric() || "-_".contains(character))
        && !RESERVED_NAMES.contains(&name.to_lowercase().as_str())
}

fn render_template(name: &str, tool_list: &str) -> String {
    format!(
        "---
name: {name}
description: Say in one line what this agent is for.
tools: {tool_list}
# See sa-agent(5) for model, thinking, timeout, maxTurns and the other keys.
---
Do the task that you are given. Nobody is there to answer a question, so state any assumption that
you had to make. Your last message is all that is passed on: lead with the result.
"
    )
}

/// Writes `text` to a new file for the agent `name`, and prints the file's path.
fn create_agent_file(
    name: &str,
    text: &str,
    destination: &DestinationArgs,
    working_directory: &Path,
) -> Result<Exit> {
    let directory = if destination.project {
        select_project_directory(working_directory)?
    } else {
        get_user_agent_directory().ok_or(CreateError::NoHomeDirectory)?
    };
    check_name_is_unused(name, &directory)?;

    let path = directory.join(format!("{name}.md"));
    if let Err(error) = write_new_file(&directory, &path, text) {
        // `create_dir_all` reports the same error kind if `directory` is a file.
        if error.kind() == io::ErrorKind::AlreadyExists && directory.is_dir() {
            return Err(CreateError::AlreadyExists { path }.into());
        }
        return Err(Error::from_io(format!("create {}", path.display()), error));
    }

    if destination.project {
        // The content comes from sa itself. Untrusted, an ejected agent could not be launched.
        record_trust(&path).map_err(Error::new_internal)?;
        print_diagnostic("editing the file revokes its trust; run `sa-agents trust` afterwards");
    }
    if let Ok(entry) = find_catalog_entry(name, working_directory)
        && let Some(effective_path) = entry.path
        && effective_path != path
    {
        print_diagnostic(format!(
            "in this project, {} overrides the new file",
            effective_path.display()
        ));
    }

    Stdout::new().write_bytes(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    Ok(Exit::Success)
}

fn check_name_is_unused(name: &str, directory: &Path) -> Result<()> {
    let lowercase_name = name.to_lowercase();
    for path in list_agent_files(directory).map_err(Error::new_usage)? {
        if read_agent_name(&path)
            .is_some_and(|used_name| used_name.to_lowercase() == lowercase_name)
        {
            return Err(CreateError::AlreadyExists { path }.into());
        }
    }
    Ok(())
}

/// Creates `path` in `directory` atomically. Fails if `path` exists.
fn write_new_file(directory: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    // The default mode of a temporary file is 0o600. This one leaves the choice to the umask.
    let permissions = Permissions::from_mode(0o666);
    let mut temp_file = tempfile::Builder::new().permissions(permissions).tempfile_in(directory)?;
    temp_file.write_all(text.as_bytes())?;
    temp_file.persist_noclobber(path)?;
    Ok(())
}

/// Returns the agent directory of the existing project, or else of the repository root, or else of
/// `working_directory`.
fn select_project_directory(working_directory: &Path) -> Result<PathBuf, CreateError> {
    // A new directory below the existing project's root would hide all of that project's agents.
    if let Some(directory) = list_agent_directories(working_directory).pop()
        && directory.scope == Scope::Project
    {
        return Ok(directory.path);
    }

    let roots = list_project_root_candidates(working_directory);
    let repository_root = roots.iter().find(|root| is_checkout_root(root));
    let root = repository_root.or(roots.first()).ok_or(CreateError::ProjectIsHome)?;
    Ok(root.join(PROJECT_AGENT_DIRECTORY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_must_be_discoverable_as_file_stem() {
        assert!(is_valid_name("db-migrator_2"));
        for name in ["", "-a", "a/b", "a.b", "ReadMe", "SKILL", &"a".repeat(MAX_NAME_BYTES + 1)] {
            assert!(!is_valid_name(name), "{name}");
        }
    }
}
