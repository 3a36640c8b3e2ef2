//! The parts of a command line that all runners share.

use std::path::{Path, PathBuf};

use sa_os::command::{CommandSpec, EnvironmentPolicy};
use sa_store::{Run, RunFile};

/// Returns a command for the agent CLI at `program`. Its directory is added to `PATH`, because the CLI may be a
/// script for the `node` that was installed in the same directory, and cron's `PATH` does not contain that.
pub fn create_agent_command(program: &Path) -> CommandSpec {
    create_command_beside(program, program)
}

/// Returns a command for `program` with the `PATH` that the agent CLI at `agent_program` gets.
pub fn create_command_beside(program: &Path, agent_program: &Path) -> CommandSpec {
    let mut command = CommandSpec::new(program, EnvironmentPolicy::Inherit);
    if let Some(directory) = agent_program.parent() {
        command.prepend_search_path(directory);
    }
    command
}

/// Adds `flag PATH` for each of `paths`.
pub fn add_path_args(command: &mut CommandSpec, flag: &str, paths: &[PathBuf]) {
    for path in paths {
        command.add_arg(flag).add_arg(path);
    }
}

/// Writes `text` to `file` in the directory of `run`, and adds `flag PATH`. A system prompt can exceed the size
/// limit of an argument.
pub fn add_file_arg(
    command: &mut CommandSpec,
    flag: &str,
    run: &Run,
    file: RunFile,
    text: &str,
) -> sa_store::Result<()> {
    let path = run.write_file(file, text.as_bytes())?;
    command.add_arg(flag).add_arg(path);
    Ok(())
}
