//! sa-agents: lists, checks, creates and trusts agent files, and checks the runners' installations.

mod args;
mod check;
mod create;
mod doctor;
mod list;
mod show;
mod summary;
mod trust;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use sa_cli::{Error, Exit, Result};

use crate::args::{Args, Command, ListArgs};

fn main() -> ExitCode {
    sa_cli::run_main(run_command)
}

fn run_command(args: Args) -> Result<Exit> {
    let working_directory = resolve_directory(args.cwd.as_deref().unwrap_or(Path::new(".")))?;

    match args.command.unwrap_or(Command::List(ListArgs::default())) {
        Command::List(args) => list::list_agents(&args, &working_directory),
        Command::Show(args) => show::show_agent(&args, &working_directory),
        Command::Check(args) => check::check_files(&args, &working_directory),
        Command::New(args) => create::create_from_template(&args, &working_directory),
        Command::Eject(args) => create::eject_builtin(&args, &working_directory),
        Command::Trust(args) => trust::update_trust(&args, &working_directory),
        Command::Doctor(args) => doctor::run_checks(&args, &working_directory),
    }
}

fn resolve_directory(path: &Path) -> Result<PathBuf> {
    match path.canonicalize() {
        Ok(directory) if directory.is_dir() => Ok(directory),
        _ => Err(Error::new_usage(format!("{} is not a directory", path.display()))
            .with_hint("pass a directory to -C")),
    }
}
